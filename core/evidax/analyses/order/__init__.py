"""Orders, equalities and other restrictions."""
