"""Pearson's correlation under a stretched beta prior, (ρ + 1)/2 ~ Beta(a, a) with a = 1/κ.

Given x, the test is a t test of the slope. Its noncentrality is normal with a variance 1/y for
which y ~ BetaPrime(a, M), M = (n − 1)/2, so the exact Bayes factors are mixtures of the same
functions of y as in `g_prior` and `jzs`. With q = r²/(1 − r²), σ = √(1 + y) and w = y/σ²,

    B10            = (1 + q)^M ∫₀^∞ w^(a+½) (1 + (1 + q)y)^(−M) dy/y / B(a, M)
    B_contradicted = 2 ∫₀^∞ w^(a+½) (1 + y)^(−M) F(|r|/σ, n − 1) dy/y / B(a, M)

with F from `student_tail`. The other side follows from B₊ + B₋ = 2·B10.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evidax.kernels import pearson_posterior, pearson_quick
from evidax.kernels.bounded_parameter import of_regions
from evidax.kernels.inputs import guarded
from evidax.numerics import half_line
from evidax.numerics.derivatives import rowwise
from evidax.numerics.elementary import log, log1p
from evidax.numerics.gamma import stirling_error
from evidax.numerics.shortcut import with_shortcut
from evidax.numerics.student_tail import scaled_tail
from evidax.vocabulary.catalog.correlation import ANALYSIS, DEFAULT_SCALE, CorrelationOptions
from evidax.vocabulary.options import Alternative
from evidax.vocabulary.regions import Interval


def correlation(
    r: ArrayLike,
    n: ArrayLike,
    *,
    alternative: Alternative = "two-sided",
    scale: ArrayLike = DEFAULT_SCALE,
    interval: Interval | None = None,
    null_interval: Interval | None = None,
) -> Array:
    """log BF10 of `evidax.correlation`, differentiable in r and the scale.

    The ends of an interval are plain numbers, not traced ones.
    """
    options = CorrelationOptions(
        alternative=alternative, interval=interval, null_interval=null_interval
    )

    def function(r: Array, n: Array, scale: Array) -> Array:
        if (sign := options.sign) is None:
            return jnp.asarray(of_regions(pearson_posterior.model, options, r, n, scale))
        value: Array = greater(sign * r, n, scale) if sign else _by_either_rule(r, n, scale)
        return value

    return guarded(function, ANALYSIS, options, {"r": r, "n": n, "scale": scale})


@jax.jit
def two_sided(r: Array, n: Array, scale: Array, budget: ArrayLike = math.inf) -> Array:
    """log B10 for valid rows of one shape."""
    a, m, q = 1 / scale, (n - 1) / 2, r * r / ((1 - r) * (1 + r))
    integral: Array = _two_sided(q, m, a + 0.5, jnp.full_like(r, budget))
    return m * log1p(q) + integral - _log_beta(a, m)


_by_either_rule = jax.jit(with_shortcut(two_sided, pearson_quick.two_sided))


@jax.jit
def greater(r: Array, n: Array, scale: Array, budget: ArrayLike = math.inf) -> Array:
    """log B10 for the alternative ρ > 0, for valid rows of one shape."""
    a, m, against = 1 / scale, (n - 1) / 2, r < 0
    magnitude = jnp.where(against, -r, r)  # unlike abs, keeps the slope at r = 0
    integral = _contradicted(magnitude, m, a + 0.5, jnp.full_like(r, budget))
    contradicted = math.log(2) + integral - _log_beta(a, m)
    both = two_sided(r, n, scale, budget)
    return jnp.where(against, contradicted, both + log(2 - jnp.exp(contradicted - both)))


@rowwise
def _two_sided(q: Array, m: Array, shape: Array, budget: Array) -> Array:
    def log_integrand(y: Array, log_y: Array) -> Array:
        return -shape * log1p(1 / y) - m * log1p((1 + q) * y)

    return half_line.log_integral(log_integrand, _rule(q, m, shape).within(budget))


@rowwise
def _contradicted(magnitude: Array, m: Array, shape: Array, budget: Array) -> Array:
    tail = scaled_tail(2 * m)

    def log_integrand(y: Array, log_y: Array) -> Array:
        return log(tail(magnitude, jnp.sqrt(1 + y))) - shape * log1p(1 / y) - (m - 0.5) * log1p(y)

    # F changes too slowly to move the limits that hold at r = 0.
    return half_line.log_integral(log_integrand, _rule(0.0, m, shape).within(budget))


def _rule(q: Array | float, m: Array, shape: Array) -> half_line.Rule:
    def rate(y: Array | float) -> Array:
        return shape / (1 + y) + m * (1 + q) / (1 + (1 + q) * y)

    end = half_line.tightened(half_line.beta_prime_end(shape, m), shape, rate)
    # A narrow prior's peak moves with its shape, and the slope in κ magnifies errors by 1/κ².
    return half_line.rule(shape, rate(0.0), end).following(shape)


def _log_beta(a: Array, b: Array) -> Array:
    """log B(a, b), without the cancellation between three log-gammas."""
    stirling = log(2 * math.pi * (1 / a + 1 / b)) / 2 - a * log1p(b / a) - b * log1p(a / b)
    return stirling + stirling_error(a) + stirling_error(b) - stirling_error(a + b)
