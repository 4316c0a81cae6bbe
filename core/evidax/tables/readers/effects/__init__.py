"""The effects of a meta-analysis and their standard errors."""
