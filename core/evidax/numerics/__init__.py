"""Quadrature rules and special functions, with no statistics in them."""
