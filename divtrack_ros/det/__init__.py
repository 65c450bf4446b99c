"""DET: Wang, Zhou and Li, "Learning Diverse Models for End-to-End Ensemble Tracking", IEEE TIP 2021."""
