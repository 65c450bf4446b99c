"""Accuracy, honesty and speed, measured on labelled videos."""
