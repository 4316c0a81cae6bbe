"""The beta distribution, as that of s = log(x/(1 − x)), for shapes from 1e-3 to 1e12.

`jax.scipy.special.betainc` is wrong for shapes beyond about 1e6. In s the density is
log-concave, and its log is written here as a drop from the mode, so that no large terms cancel.
"""

import math

import jax.numpy as jnp
from jax import Array, lax

from evidax.numerics.derivatives import elementwise
from evidax.numerics.elementary import log, log1p
from evidax.numerics.gamma import stirling_error
from evidax.numerics.log_concave import Tails, expm1, mills_ratio

_LINEAR_FROM = 330.0  # log(1 + x·e^u) is linear here for any x ≥ 1e-120, and e^2u is finite
_NEWTON_STEPS = 5  # from `offsets`' start, these reach rounding error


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
    share = smaller / total
    variance = smaller * (1 - share)

    def newton_step(_: int, u: Array) -> Array:
        growth = expm1(jnp.minimum(u, _LINEAR_FROM))
        excess = _rise(u, share, smaller, total) - depth
        return u - excess * (1 + share * growth) / (variance * growth)

    # The drop is convex, so Newton's method converges from anywhere on the right side of 0.
    # It would be slow where the drop grows exponentially, and there this start is nearly exact.
    start = log1p(depth / variance + jnp.sqrt(2 * depth / variance))
    left, right = lax.fori_loop(0, _NEWTON_STEPS, newton_step, jnp.stack([-start, start]))
    return jnp.where(a > b, -right, left), jnp.where(a > b, -left, right)


def log_density(s: Array, a: Array, b: Array) -> Array:
    """The log density of s."""
    errors = stirling_error(a + b) - stirling_error(a) - stirling_error(b)
    return log(a * b / (2 * math.pi * (a + b))) / 2 + errors - drop(s - mode(a, b), a, b)


def log_tails(s: Array, a: Array, b: Array) -> Tails:
    """The logs of the regularised incomplete beta function and of its complement."""
    log_ratio, is_upper = _outer_ratio(s, a, b)
    return Tails.from_one(log_density(s, a, b) + log_ratio, is_upper)


def log_mills_ratios(s: Array, a: Array, b: Array) -> Tails:
    """`log_tails` less `log_density`, without their cancellation in the far tail."""
    log_ratio, is_upper = _outer_ratio(s, a, b)
    density = log_density(s, a, b)
    return Tails(log_ratio, log1p(-jnp.exp(density + log_ratio)) - density).swapped(is_upper)


def _outer_ratio(s: Array, a: Array, b: Array) -> tuple[Array, Array]:
    """The log of Mills's ratio on the side away from the mode, and whether that is above."""
    mirrored = s > 0
    odds = jnp.exp(jnp.where(mirrored, -s, s))
    x, a, b = jnp.broadcast_arrays(
        odds / (1 + odds), jnp.where(mirrored, b, a), jnp.where(mirrored, a, b)
    )
    # Computed once: near the mode, a second rounding of it could have the other sign.
    slope = lax.optimization_barrier(lax.stop_gradient((a + b) * x - a))
    return log(_mills_ratio(x, a, b, slope)), (slope > 0) != mirrored


@elementwise
def _mills_ratio(x: Array, a: Array, b: Array, slope: Array) -> Array:
    curvature = (a + b) * x * (1 - x)
    return mills_ratio(lambda u: _rise(u, x, a, a + b), slope, curvature, jnp.minimum(a, b))


def _rise(u: Array, x: Array, a: Array, total: Array) -> Array:
    """The fall in log density from logit(x) to logit(x) + u, accurate for x ≤ ½."""
    curved = jnp.minimum(u, _LINEAR_FROM)
    return total * (log1p(x * expm1(curved)) + (u - curved)) - a * u
