"""From the quantities that a table reports to the columns that an analysis takes."""
