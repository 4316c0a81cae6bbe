"""NumPy in and out."""
