"""JONF: Shen, Tian, Tian, Zhang and Liu, "Visual Tracking Jointly With Online and Offline Learning", 2020."""
