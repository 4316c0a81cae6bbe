"""NUTS, its diagnostics, and probabilities from its draws."""
