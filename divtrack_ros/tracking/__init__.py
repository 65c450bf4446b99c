"""A target's life: search region, state, confidence and re-detection."""
