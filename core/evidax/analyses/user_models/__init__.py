"""Order tests and likelihood ratios for users' own NumPyro models."""
