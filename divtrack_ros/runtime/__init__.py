"""Devices, precision and compiled execution."""
