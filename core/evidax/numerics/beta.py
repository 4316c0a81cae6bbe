"""The beta distribution, as that of s = log(x/(1 − x)), for shapes from 1e-3 to 1e12.

`jax.scipy.special.betainc` is wrong for shapes beyond about 1e6. In s the density is
log-concave, and its log is written here as a drop from the mode, so that no large terms cancel.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from evidax.numerics.derivatives import rowwise
from evidax.numerics.elementary import log, log1p
from evidax.numerics.fusion import once
from evidax.numerics.gamma import stirling_error
from evidax.numerics.log_concave import DEPTH, Tails, expm1, mills_ratio

_LINEAR_FROM = 330.0  # log(1 + x·e^u) is linear here for any x ≥ 1e-120, and e^2u is finite
_EXACT_STEPS, _ROUGH_STEPS = 5, 2  # of Newton's method: to rounding error, and to a few percent


def logit(x: Array) -> Array:
    return log(x / (1 - x))


def mode(a: Array, b: Array) -> Array:
    """The mode of s."""
    return log(a / b)


def drop(offset: Array, a: Array, b: Array) -> Array:
    """How far below its peak the log density of s is, at that offset from the mode."""
    smaller = jnp.where(a > b, b, a)
    return _rise(jnp.where(a > b, -offset, offset), smaller / (a + b), smaller, a + b)


def offsets(depth: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """The negative and the positive offset at which `drop` is `depth`, above 1e-29·ab/(a + b)."""
    smaller, total = jnp.where(a > b, b, a), a + b
    side = jnp.stack([-jnp.ones_like(total), jnp.ones_like(total)])
    left, right = _reach(depth, side, smaller / total, smaller, total, 0, _EXACT_STEPS)
    return jnp.where(a > b, -right, left), jnp.where(a > b, -left, right)


def log_density(s: Array, a: Array, b: Array) -> Array:
    """The log density of s."""
    errors = stirling_error(a + b) - stirling_error(a) - stirling_error(b)
    return log(a * b / (2 * math.pi * (a + b))) / 2 + errors - drop(s - mode(a, b), a, b)


def fall_from(s: Array, a: Array, b: Array) -> Callable[[Array], Array]:
    """By how much the log density is lower at an offset from s, for |s| up to 270."""
    mirrored, x, a, b = _below_half(s, a, b)
    return lambda offset: _rise(jnp.where(mirrored, -offset, offset), x, a, a + b)


def slope_and_log_curvature(s: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """Those of minus the log density, at any s."""
    mirrored, x, a, b = _below_half(s, a, b)
    slope = (a + b) * x - a
    return jnp.where(mirrored, -slope, slope), log((a + b) * (1 - x) ** 2) - jnp.abs(s)


def log_tails(s: Array, a: Array, b: Array) -> Tails:
    """The logs of the regularised incomplete beta function and of its complement."""
    log_ratio, is_upper = _outer_ratio(s, a, b)
    return Tails.from_one(log_density(s, a, b) + log_ratio, is_upper)


def log_mills_ratios(s: Array, a: Array, b: Array) -> Tails:
    """`log_tails` less `log_density`, without their cancellation in the far tail."""
    log_ratio, is_upper = _outer_ratio(s, a, b)
    density = log_density(s, a, b)
    return Tails(log_ratio, log1p(-jnp.exp(density + log_ratio)) - density).swapped(is_upper)


def _below_half(s: Array, a: Array, b: Array) -> tuple[Array, Array, Array, Array]:
    """Whether s is mirrored, so that x is at most ½ and keeps its digits; then x and the shapes."""
    mirrored = s > 0
    odds = jnp.exp(jnp.where(mirrored, -s, s))
    x, a, b = jnp.broadcast_arrays(
        odds / (1 + odds), jnp.where(mirrored, b, a), jnp.where(mirrored, a, b)
    )
    return mirrored, x, a, b


def _outer_ratio(s: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """The log of Mills's ratio on the side away from the mode, and whether that is above."""
    mirrored, x, a, b = _below_half(s, a, b)
    # Computed once: near the mode, a second rounding of it could have the other sign.
    slope = once(lax.stop_gradient((a + b) * x - a))
    return log(_mills_ratio(x, a, b, slope)), (slope > 0) != mirrored


@rowwise
def _mills_ratio(x: Array, a: Array, b: Array, slope: Array) -> Array:
    side = jnp.where(slope > 0, 1.0, -1.0)
    end = _reach(DEPTH, side, *lax.stop_gradient((x, a, a + b, slope)), _ROUGH_STEPS)
    length = 1 / jnp.maximum(jnp.abs(slope) + jnp.sqrt((a + b) * x * (1 - x)), 1)
    return mills_ratio(lambda u: _rise(u, x, a, a + b), end, length, jnp.minimum(a, b))


def _reach(
    depth: Array | float,
    side: Array,
    x: Array,
    a: Array,
    total: Array,
    slope: Array | float,
    steps: int,
) -> Array:
    """The u of that sign at which `_rise`, whose slope at 0 is 0 or of that sign, is `depth`."""
    curvature = total * x * (1 - x)

    def newton_step(_: int, u: Array) -> Array:
        growth = expm1(jnp.minimum(u, _LINEAR_FROM))
        excess, spread = _rise(u, x, a, total) - depth, 1 + x * growth
        return u - excess * spread / (slope * spread + curvature * growth)

    # The rise is convex, so Newton's method converges from anywhere on the right side of 0.
    # It would be slow where the rise grows exponentially, and there this start is nearly exact.
    ratio = depth / jnp.maximum(curvature, 1e-280)
    start = jnp.minimum(log1p(ratio + jnp.sqrt(2 * ratio)), depth / jnp.abs(slope))
    return jnp.asarray(lax.fori_loop(0, steps, newton_step, side * lax.stop_gradient(start)))


def _rise(u: Array, x: Array, a: Array, total: Array) -> Array:
    """The fall in log density from logit(x) to logit(x) + u, accurate for x ≤ ½."""
    # As u − curved, the straight part would cancel a tiny slope in reverse mode.
    curved, straight = jnp.minimum(u, _LINEAR_FROM), jnp.maximum(u - _LINEAR_FROM, 0)
    return total * (log1p(x * expm1(curved)) + straight) - a * u
