"""Tails and quantiles of the gamma distribution of unit scale, for shapes from ½ to 1e15.

The tail on the far side of x from a is the density of log x times Mills's ratio M. With the gap
g = |x − a| and L = 2.2·√a, M·(g + L) is smooth in g/(g + L) and 1/(√a + ½) for all x and a at
once. So one Chebyshev interpolant for each side holds it, to a relative 1e-13.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from evidax.numerics import gamma
from evidax.numerics.elementary import log, polynomial
from evidax.numerics.log_concave import Tails

_SPAN, _OFFSET = 2.2, 0.5  # these make the series shortest
_TERMS_IN_GAP, _TERMS_IN_SHAPE = 24, 22
_NEGLIGIBLE_COEFFICIENT = 2e-15  # rounding noise, which the change to powers would magnify
_SMALLEST_X = 1e-280  # keeps x/a within the range of `log`
_NEWTON_STEPS = 6  # from `beyond`, these reach rounding error


class OuterTail(NamedTuple):
    """The probability factor·e^(−fall) on one side of a point, where it is not close to 1."""

    factor: Array
    fall: Array
    is_upper: Array

    def log_tails(self) -> Tails:
        return Tails.from_one(log(self.factor) - self.fall, self.is_upper)


def outer_tail(a: Array) -> Callable[[Array], OuterTail]:
    """The tail beyond any x > 0. The work that depends on a alone is done here, once."""
    root = jnp.sqrt(a)
    y = 2 * (math.sqrt(0.5) + _OFFSET) / (root + _OFFSET) - 1
    powers = jnp.stack([y**power for power in range(_TERMS_IN_SHAPE)])
    series = jnp.tensordot(_table(), powers, 1)
    peak, span, inverse_a = jnp.exp(gamma.log_peak(a)), _SPAN * root, 1 / a
    stretch = 1 + span * inverse_a  # takes x = 0 to the end of the interpolant's range

    def tail(x: Array) -> OuterTail:
        is_upper = x > a
        gap = jnp.where(is_upper, x - a, a - x)
        inverse = 1 / (gap + span)
        place = 2 * gap * inverse * jnp.where(is_upper, 1, stretch) - 1
        terms = [lax.select(is_upper, upper, lower) for lower, upper in series]
        factor = peak * inverse * polynomial(terms, place)
        return OuterTail(factor, gamma.drop(x * inverse_a, a), is_upper)

    return tail


def log_tails(x: Array, a: Array) -> Tails:
    """The logs of the regularised incomplete gamma functions P(a, x) and Q(a, x), for any x."""
    inside = x > _SMALLEST_X
    lower, upper = outer_tail(a)(jnp.where(inside, x, a)).log_tails()
    return Tails(jnp.where(inside, lower, -jnp.inf), jnp.where(inside, upper, 0))


def quantile(p: Array, a: Array, is_upper: Array | bool) -> Array:
    """The x that has probability p above it, or below it: from 1e-307, or 1e-100, to under 1."""
    is_upper, p = (p > 0.5) != is_upper, jnp.where(p > 0.5, 1 - p, p)
    tail, log_p, log_peak = outer_tail(a), log(p), gamma.log_peak(a)

    def newton_step(_: int, x: Array) -> Array:
        """Both log tails are concave in log x, where the method therefore converges."""
        outer = tail(x)
        log_tail = outer.log_tails().swapped(is_upper).lower
        step = (log_tail - log_p) * jnp.exp(log_tail + outer.fall - log_peak)
        return x * jnp.exp(jnp.where(is_upper, step, -step))

    start = lax.stop_gradient(beyond(2 * p, a, is_upper))
    return jnp.asarray(lax.fori_loop(0, _NEWTON_STEPS, newton_step, start))


def beyond(p: Array, a: Array, is_upper: Array | bool) -> Array:
    """An x that has at most probability p above it, or below it, by Chernoff's bound."""
    depth = -log(p) / a
    distance = jnp.sqrt(2 * depth) + depth
    return a * jnp.where(is_upper, 1 + distance, jnp.exp(-distance))


@functools.cache
def _table() -> NDArray[np.float64]:
    """Coefficients by the power of the mapped gap, the side, and the power of the mapped shape."""
    x, y = chebyshev.chebpts1(_TERMS_IN_GAP), chebyshev.chebpts1(_TERMS_IN_SHAPE)
    share = (x[:, None] + 1) / 2
    root = 2 * (math.sqrt(0.5) + _OFFSET) / (y + 1) - _OFFSET
    span, sides = _SPAN * root, []
    for side, room in ((-1, 1 - share + _SPAN / root), (1, 1 - share)):
        gap = span * share / room
        values = (gap + span) * _mills_ratio(gap, root**2 + side * gap, side)
        series = chebyshev.chebfit(x, chebyshev.chebfit(y, values.T, len(y) - 1).T, len(x) - 1)
        series[np.abs(series) < _NEGLIGIBLE_COEFFICIENT] = 0
        sides.append(_to_powers(len(x)) @ series @ _to_powers(len(y)).T)
    return np.stack(sides, 1)


def _to_powers(terms: int) -> NDArray[np.float64]:
    """The matrix that takes a Chebyshev series to a power series."""
    columns = (chebyshev.cheb2poly(unit) for unit in np.eye(terms))
    return np.stack([np.pad(column, (0, terms - len(column))) for column in columns], 1)


def _mills_ratio(
    gap: NDArray[np.float64], x: NDArray[np.float64], side: int
) -> NDArray[np.float64]:
    """∫₀^∞ exp(−gap·u − x·(e^(±u) − 1 ∓ u)) du, by a dense double-exponential rule."""
    step = 0.06
    tau = step * np.arange(-60, 115)[:, None, None]
    u = np.exp(tau - np.exp(-tau)) / (10 * (gap + np.sqrt(x)))
    rise = gap * u + x * (np.expm1(side * u) - side * u)
    return np.asarray(step * (u * (1 + np.exp(-tau)) * np.exp(-rise)).sum(0))
