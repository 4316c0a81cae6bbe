"""Studies whose rows are their observations or their groups."""
