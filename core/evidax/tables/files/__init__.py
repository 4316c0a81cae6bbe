"""Study tables from files and to files, a batch of rows at a time."""
