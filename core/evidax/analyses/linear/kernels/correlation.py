"""Pearson's correlation under a stretched beta prior, (ρ + 1)/2 ~ Beta(a, a) with a = 1/κ.

Given x, the test is a t test of the slope. Its noncentrality is normal with a variance 1/y for
which y ~ BetaPrime(a, M), M = (n − 1)/2, so the exact Bayes factors are mixtures of the same
functions of y as in `g_prior` and the t test. With q = r²/(1 − r²), σ = √(1 + y) and w = y/σ²,

    B10            = (1 + q)^M ∫₀^∞ w^(a+½) (1 + (1 + q)y)^(−M) dy/y / B(a, M)
    B_contradicted = 2 ∫₀^∞ w^(a+½) (1 + y)^(−M) F(|r|/σ, n − 1) dy/y / B(a, M)

with F from `student_tail`. The other side follows from B₊ + B₋ = 2·B10.

Intervals and posteriors are integrated in z = atanh ρ, whose double is a log odds.
With ζ = atanh r, the prior is sech^(2a) z and the exact likelihood is

    sech^½ z · sech^(n − 3/2)(z − ζ) · ₂F₁(½, ½; n − ½; (1 + ρr)/2).

Each power of sech is a beta density in 2z, and the last factor lies between 1 and 1.18.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from evidax.analyses.bounded.kernels import BoundedModel, of_regions
from evidax.analyses.linear.kernels import correlation_quick as pearson_quick
from evidax.analyses.linear.spec.correlation import ANALYSIS, DEFAULT_SCALE, CorrelationOptions
from evidax.engine.tracing import guarded
from evidax.numerics import half_line
from evidax.numerics.beta_products import BetaFactor, Density
from evidax.numerics.derivatives import rowwise
from evidax.numerics.elementary import log, log1p
from evidax.numerics.gamma import stirling_error
from evidax.numerics.shortcut import with_shortcut
from evidax.numerics.student_tail import scaled_tail
from evidax.spec.options import Alternative
from evidax.spec.regions import Interval

_NODES, _DEPTH = 28, 24.0  # together they reach 2e-10 at n = 3, and 1e-11 from n = 4 on
_SATURATED = 40.0  # beyond this log odds ρ is ±1, and its exponential might overflow


def model(r: Array, n: Array, scale: Array) -> BoundedModel:
    a, zeros = 1 / scale, jnp.zeros_like(r)
    near_zero, near_r = a + 0.25, n / 2 - 0.75
    pull = (near_r - near_zero) / (near_r + near_zero)
    mode = _to_log_odds(r) / 2 + jnp.arcsinh(pull * r * lax.rsqrt((1 - r) * (1 + r)))
    factors = BetaFactor(near_zero, near_zero), BetaFactor(near_r, near_r, _to_log_odds(r))
    posterior = Density(factors, mode, _hypergeometric(r, n))
    return BoundedModel(
        Density((BetaFactor(a, a),), zeros), posterior, zeros, _to_log_odds, _from_log_odds
    )


def _to_log_odds(rho: Array) -> Array:
    """XLA's `arctanh` loses two digits near 0.41."""
    return jnp.asarray(log1p(rho) - log1p(-rho))


def _from_log_odds(s: Array) -> Array:
    return jnp.tanh(s / 2)


def _hypergeometric(r: Array, n: Array) -> Callable[[Array], Array]:
    """₂F₁(½, ½; n − ½; x) ∝ ∫₀^∞ sech^(2n − 3) u · (1 + (1 − x)·sinh² u)^(−½) du, by midpoints."""
    power = 2 * n - 3
    step = lax.stop_gradient(jnp.arcsinh(jnp.sqrt(jnp.expm1(2 * _DEPTH / power))) / _NODES)
    squares = jnp.sinh(jnp.stack([(node + 0.5) * step for node in range(_NODES)])) ** 2
    weights = jnp.exp(-power / 2 * jnp.log1p(squares))

    def at(s: Array) -> Array:
        rho = 1 - 2 / (1 + jnp.exp(jnp.minimum(s, _SATURATED)))
        rest = (1 - rho * r) / 2
        terms = (weights[node] * lax.rsqrt(1 + rest * squares[node]) for node in range(_NODES))
        return sum(terms, start=jnp.zeros_like(s))

    return at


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
            return jnp.asarray(of_regions(model, options, r, n, scale))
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
