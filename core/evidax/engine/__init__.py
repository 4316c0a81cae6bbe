"""What runs every analysis: blocks, row screening, padding and compiled code."""
