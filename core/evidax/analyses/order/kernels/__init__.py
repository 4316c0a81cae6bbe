"""Pure JAX."""
