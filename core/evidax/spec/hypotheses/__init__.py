"""Hypotheses such as `a < b < c`: from their text to the regions that they describe."""
