"""Tail areas of log-concave densities, as integrals that neither underflow nor cancel.

The area beyond a point, over the density at that point, is Mills's ratio

    ∫₀^∞ exp(−rise(u)) du,    rise(u) = the fall in log density at distance u from the point.

Away from the mode the integrand lies between a half Gaussian and an exponential, whatever the
parameters, so one short Gauss rule up to where it dies serves. Continued fractions, in
contrast, need ever more terms as the parameters grow.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import legendre
from numpy.typing import NDArray

from evidax.numerics.elementary import log1p, polynomial
from evidax.numerics.fusion import once

DEPTH = 28.0  # the integral ends at this rise, which leaves out 7e-13 of it
_USUAL_NODES, _LOPSIDED_NODES = 24, 96  # both reach 1e-11
_EVEN_LENGTHS = 3.0  # the nodes spread out exponentially beyond this many lengths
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
        log_tail = once(log_tail)
        other = once(log1p(-jnp.exp(log_tail)))
        return cls(log_tail, other).swapped(is_upper)

    def swapped(self, where: Array) -> "Tails":
        lower, upper = self
        return Tails(jnp.where(where, upper, lower), jnp.where(where, lower, upper))


def mills_ratio(rise: Callable[[Array], Array], end: Array, length: Array, shape: Array) -> Array:
    """∫ exp(−rise(u)) du from 0 to `end`, on either side, where the convex `rise` is near `DEPTH`.

    Within `length` of 0, `rise` changes little. `shape`, at least 1e-3, is the smallest slope
    that it approaches at infinity. Reverse mode needs `rowwise`.
    """
    scale = lax.stop_gradient(_EVEN_LENGTHS * jnp.where(end > 0, length, -length))
    stretch = lax.stop_gradient(log1p(end / scale))
    lopsided = shape < _SMALLEST_USUAL_SHAPE

    def add_node(index: Array, total: Array) -> Array:
        usual, fine = jnp.asarray(_rules())[index]
        node, weight = (jnp.where(lopsided, fine[part], usual[part]) for part in (0, 1))
        growth = jnp.exp(stretch * node)
        return total + weight * growth * jnp.exp(-rise(scale * (growth - 1)))

    count = jnp.where(lopsided.any(), _LOPSIDED_NODES, _USUAL_NODES)
    total: Array = lax.fori_loop(0, count, add_node, jnp.zeros_like(scale))
    return jnp.abs(scale) * stretch * total


@functools.cache
def _rules() -> NDArray[np.float64]:
    """Gauss-Legendre rules on [0, 1], by node, rule and (place, weight). Zeros pad the shorter."""
    rules = np.zeros((_LOPSIDED_NODES, 2, 2))
    for rule, count in enumerate((_USUAL_NODES, _LOPSIDED_NODES)):
        nodes, weights = legendre.leggauss(count)
        rules[:count, rule] = np.stack([nodes + 1, weights], 1) / 2
    return rules


def expm1(u: Array) -> Array:
    """e^u − 1, in arithmetic that vectorises."""
    near = jnp.abs(u) < _SERIES_RADIUS
    small = jnp.where(near, u, 0)
    return jnp.where(near, small * polynomial(_EXPM1_OVER_U, small), jnp.exp(u) - 1)


def log_add(x: Array, y: Array) -> Array:
    """log(e^x + e^y), in arithmetic that vectorises. One of the two may be −∞."""
    larger, smaller = jnp.where(x > y, x, y), jnp.where(x > y, y, x)
    return larger + log1p(jnp.exp(smaller - larger))
