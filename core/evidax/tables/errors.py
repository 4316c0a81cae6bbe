"""The error for a table that cannot be read without guessing."""


class TableError(ValueError):
    """A fault or an ambiguity in a table as a whole. The message says how to settle it."""
