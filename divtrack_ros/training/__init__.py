"""Offline training: data sets, generated clips, objectives and the loop."""
