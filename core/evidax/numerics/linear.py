"""Sums over a short axis, written out term by term.

They fuse with the arithmetic around them, and avoid the reduction of a broadcast, which
jax 0.10.2 can miscompile on CPU.
"""

import functools

import jax.numpy as jnp
from jax import Array


def total(terms: Array, axis: int = 0) -> Array:
    """The sum over one axis."""
    return functools.reduce(jnp.add, jnp.unstack(terms, axis=axis))


def largest(terms: Array, axis: int = 0) -> Array:
    """The maximum over one axis."""
    return functools.reduce(jnp.maximum, jnp.unstack(terms, axis=axis))
