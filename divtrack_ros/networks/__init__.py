"""Networks that every tracker shares: backbones, region pooling, the box estimator and weight files."""
