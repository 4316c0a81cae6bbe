"""The JZS t test for typical studies, in a few hundred multiplications and additions.

The notation is that of `jzs` and `g_prior`. With w = y/(1 + y),

    B10 = (1 + q)^(n/2) · √(h/π) · m₀,    m_k = ∫₀¹ w^k e^(−hy) (1 − w)^(−3/2) (1 + qw)^(−n/2) dw.

Integrating the derivative of w^k (1 − w)² (1 + qw) times that weight ties four moments together:

    k·m_{k−1} + [k = 0] = (A + k(2 − q))·m_k + (B + k(2q − 1))·m_{k+1} + (C − kq)·m_{k+2}

The moments are the solution that decays fastest, so running this downwards from any start
converges to them (Miller's method), and the equation at k = 0 fixes their scale.

For both integrals, d log B / d scale = (1 − 2·E[hy]) / scale.
"""

import math

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from numpy.polynomial.laguerre import laggauss

from evidax.analyses.ttests.kernels.noncentral import design
from evidax.numerics.elementary import log, log1p
from evidax.numerics.student_tail import scaled_tail

# Both rules converge like exp(−4·√(h·terms)). Together these give 1e-10.
_TERMS = 32
_SMALLEST_H = 1.25
# From q = 1 on, a solution (−1/q)^k competes with the moments, unless A/q is large.
_LARGEST_SAFE_Q, _SMALLEST_A_OVER_Q = 0.8, 30.0
# Each step multiplies by up to A, so these keep the recurrence within float64.
_START, _LARGEST_A = 1e-200, 1e14
# The Gauss-Laguerre nodes whose weight counts: 18 of the 32.
_LAGUERRE = [(float(x), float(w)) for x, w in zip(*laggauss(_TERMS), strict=True) if w > 1e-11]


def log_bayes_factor(
    t: Array, n1: Array, n2: Array, scale: Array, sign: ArrayLike | None
) -> tuple[Array, Array]:
    """log B10 and its derivative in the scale. The first is NaN where this rule does not hold."""
    size, df = design(n1, n2)
    q, n, h = t * t / df, df + 1, size * scale**2 / 2
    value, elasticity = _two_sided(q, n, h)
    if sign is not None:
        contradicted, change = _contradicted(jnp.sqrt(q / (1 + q)), n, h)
        against = sign * t < 0
        reciprocal = jnp.exp(-value)
        factor = jnp.where(against, contradicted, 2 - contradicted * reciprocal)
        elasticity = jnp.where(against, change, 2 * elasticity - change * reciprocal) / factor
        value = jnp.where(against, 0, value) + log(factor)
    a = h + n * q / 2
    converges = (q <= _LARGEST_SAFE_Q) | (a >= _SMALLEST_A_OVER_Q * q)
    holds = (h >= _SMALLEST_H) & converges & (a <= _LARGEST_A)
    return jnp.where(holds, value, jnp.nan), elasticity / scale


def _two_sided(q: Array, n: Array, h: Array) -> tuple[Array, Array]:
    """log B10 and its derivative in the log of the scale."""
    e = q * (n / 2 - 1)
    a, b, c = h + e + 0.5, h * q - 2 * e - (1 - q) / 2, e - q / 2
    a_step, b_step = 2 - q, 2 * q - 1
    m0, m1, m2 = jnp.full_like(q, _START), jnp.zeros_like(q), jnp.zeros_like(q)
    for k in range(_TERMS, 0, -1):
        later = (b * (1 / k) + b_step) * m1 + (c * (1 / k) - q) * m2
        m0, m1, m2 = (a * (1 / k) + a_step) * m0 + later, m0, m1
    value = n / 2 * log1p(q) + log(m0 * jnp.sqrt(h / math.pi)) - log(a * m0 + b * m1 + c * m2)
    # Integrating the derivative of w(1 − w)(1 + qw) times the weight gives E[hy].
    mean = (m0 + (h * q - e + q - 0.5) * m1 + c * m2) / ((1 + q) * m0)
    return value, 1 - 2 * mean


def _contradicted(a: Array, n: Array, h: Array) -> tuple[Array, Array]:
    """The contradicted side's Bayes factor and its derivative in the log of the scale."""
    tail, inverse = scaled_tail(n), 1 / h
    terms = [(x, w * tail(a, jnp.sqrt(1 + x * inverse))) for x, w in _LAGUERRE]
    constant = jnp.sqrt(inverse * (4 / math.pi))
    return (
        constant * sum(term for _, term in terms),
        constant * sum((1 - 2 * x) * term for x, term in terms),
    )
