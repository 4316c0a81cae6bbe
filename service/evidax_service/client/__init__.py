"""Clients with the library's names, arguments and results. They never import JAX."""
