"""Sensitivity of any Bayes factor to the scale of its prior."""
