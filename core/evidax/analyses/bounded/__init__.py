"""What tests of a proportion and of a correlation share."""
