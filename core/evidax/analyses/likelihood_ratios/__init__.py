"""Posterior likelihood ratios, alone and beside p values and Bayes factors."""
