"""Tail areas of log-concave densities, as integrals that neither underflow nor cancel.

The area beyond a point, over the density at that point, is Mills's ratio

    ∫₀^∞ exp(−rise(u)) du,    rise(u) = the fall in log density at distance u from the point.

Away from the mode the integrand lies between a half Gaussian and an exponential, whatever the
parameters, so one short double-exponential rule serves. Continued fractions, in contrast,
need ever more terms as the parameters grow.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evidax.numerics.elementary import log1p, polynomial

# Nodes u = exp(τ − e^(−τ))/10. Lopsided densities need all 350; the rest take every third of
# the first 258, which is 86. Both reach 1e-10.
_STEP, _NODE_COUNT = 0.035, 350
_STRIDE, _USUAL_END = 3, 258
_TAU = -3.0 + _STEP * np.arange(_NODE_COUNT)
_NODES = np.exp(_TAU - np.exp(-_TAU)) / 10
_WEIGHTS = _STEP * _NODES * (1 + np.exp(-_TAU))
_USUAL_WEIGHTS = np.zeros(_NODE_COUNT)
_USUAL_WEIGHTS[:_USUAL_END:_STRIDE] = _STRIDE * _WEIGHTS[:_USUAL_END:_STRIDE]
_SMALLEST_USUAL_SHAPE = 0.5

_SERIES_RADIUS = 0.35  # within this, 13 terms reach rounding error; beyond, e^u − 1 does
_EXPM1_OVER_U = [1 / math.factorial(k + 1) for k in range(13)]


class Tails(NamedTuple):
    """The logs of the probabilities at or below a point, and above it."""

    lower: Array
    upper: Array

    @classmethod
    def from_one(cls, log_tail: Array, is_upper: Array) -> "Tails":
        """Both tails from one of them, which should not be close to 1."""
        other = log1p(-jnp.exp(log_tail))
        return cls(log_tail, other).swapped(is_upper)

    def swapped(self, where: Array) -> "Tails":
        lower, upper = self
        return Tails(jnp.where(where, upper, lower), jnp.where(where, lower, upper))


def mills_ratio(
    rise: Callable[[Array], Array], slope: Array, curvature: Array, shape: Array
) -> Array:
    """∫ exp(−rise(u)) du from 0 outwards, in the direction in which the convex `rise` grows.

    `slope` and `curvature` are its derivatives at 0. `shape`, at least 1e-3, is the smallest
    slope that it approaches at infinity. Reverse mode needs `elementwise`.
    """
    length = lax.stop_gradient(1 / (jnp.abs(slope) + jnp.sqrt(curvature)))
    reach = jnp.where(slope > 0, length, -length)
    lopsided = shape < _SMALLEST_USUAL_SHAPE
    stride = jnp.where(lopsided.any(), 1, _STRIDE)
    end = jnp.where(lopsided.any(), _NODE_COUNT, _USUAL_END)

    def add_node(state: tuple[Array, Array]) -> tuple[Array, Array]:
        index, total = state
        node, fine, usual = (jnp.asarray(t)[index] for t in (_NODES, _WEIGHTS, _USUAL_WEIGHTS))
        weight = jnp.where(lopsided, fine, usual)
        return index + stride, total + weight * jnp.exp(-rise(reach * node))

    initial = (jnp.zeros_like(stride), jnp.zeros_like(length))
    return length * lax.while_loop(lambda state: state[0] < end, add_node, initial)[1]


def expm1(u: Array) -> Array:
    """e^u − 1, in arithmetic that vectorises."""
    near = jnp.abs(u) < _SERIES_RADIUS
    small = jnp.where(near, u, 0)
    return jnp.where(near, small * polynomial(_EXPM1_OVER_U, small), jnp.exp(u) - 1)


def log_add(x: Array, y: Array) -> Array:
    """log(e^x + e^y), in arithmetic that vectorises. One of the two may be −∞."""
    larger, smaller = jnp.where(x > y, x, y), jnp.where(x > y, y, x)
    return larger + log1p(jnp.exp(smaller - larger))
