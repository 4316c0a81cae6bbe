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


def inner(left: Array, right: Array, axis: int = 0) -> Array:
    """`total(left * right, axis)`, without storing the products. Both need that axis in full."""
    pairs = zip(jnp.unstack(left, axis=axis), jnp.unstack(right, axis=axis), strict=True)
    return functools.reduce(jnp.add, (a * b for a, b in pairs))


def largest(terms: Array, axis: int = 0) -> Array:
    """The maximum over one axis."""
    return functools.reduce(jnp.maximum, jnp.unstack(terms, axis=axis))
