"""One-way designs, regressions and correlations."""
