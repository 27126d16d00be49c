"""Checks of the data before learning: copies, target leakage and outliers."""
