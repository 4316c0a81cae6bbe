"""The standard normal distribution in plain arithmetic, so that loops around it vectorise.

Everything rests on two interpolants, built on first use: one of the scaled tail
Φ(−x)·e^(x²/2), and one of the quantile. Derivatives are the exact ones, not the interpolants'.
"""

import functools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from evidax.numerics.elementary import log, log1p, polynomial

LOG_SQRT_2PI = math.log(2 * math.pi) / 2

_TAIL_PIVOT = 5.0  # (x − pivot)/(x + pivot) maps the half line to where the series is shortest
_TAIL_DEGREE = 22  # reaches rounding error
_TAIL_SLOPE_CANCELS = 300.0  # beyond, a series in the tail keeps its slope to a relative 1e-9
_QUANTILE_DEGREE = 26  # 5e-10; a logarithmic term at infinity makes further digits dear
_LARGEST_ROOT = (2 * math.log(2)) ** -0.25  # (−2 log p)^(−¼) at the median


def log_density(x: Array) -> Array:
    """log φ(x)."""
    return -x * x / 2 - LOG_SQRT_2PI


@jax.custom_jvp
def scaled_tail(x: Array) -> Array:
    """Φ(−x)·e^(x²/2) for x ≥ 0, to a relative 1e-14. It costs a division and a polynomial."""
    inverse = 1 / (x + _TAIL_PIVOT)
    return inverse * polynomial(_tail_coefficients(), 1 - 2 * _TAIL_PIVOT * inverse)


def _scaled_tail_change(dx: Array, tail: Array, x: Array) -> Array:
    peak, squared = math.exp(-LOG_SQRT_2PI), 2 * math.pi * tail * tail
    return dx * jnp.where(x < _TAIL_SLOPE_CANCELS, x * tail - peak, peak * squared * (squared - 1))


scaled_tail.defjvps(_scaled_tail_change)


@jax.custom_jvp
def cdf(x: Array) -> Array:
    """Φ(x), to a relative 3e-13 until it underflows at x = −37."""
    tail = scaled_tail(jnp.abs(x)) * jnp.exp(-x * x / 2)
    return jnp.where(x < 0, tail, 1 - tail)


cdf.defjvps(lambda dx, _, x: dx * jnp.exp(log_density(x)))


@jax.custom_jvp
def log_cdf(x: Array) -> Array:
    """log Φ(x), to a relative 3e-13 in both tails, for |x| up to 1e150."""
    tail = scaled_tail(jnp.abs(x))
    return jnp.where(x < 0, log(tail) - x * x / 2, log1p(-tail * jnp.exp(-x * x / 2)))


log_cdf.defjvps(lambda dx, _, x: dx * density_over_cdf(x))


def density_over_cdf(x: Array) -> Array:
    """φ(x)/Φ(x), the slope of `log_cdf`, without underflow."""
    below = x < 0
    tail, bell = scaled_tail(jnp.where(below, -x, x)), jnp.exp(-x * x / 2)
    ratio = jnp.where(below, 1, bell) / jnp.where(below, tail, 1 - tail * bell)
    return ratio * math.exp(-LOG_SQRT_2PI)


@jax.custom_jvp
def lower_quantile(log_p: Array) -> Array:
    """Φ⁻¹(p) from log p, for p ≤ ½ however small, to 5e-10·max(1, |result|)."""
    distance = jnp.sqrt(-2 * log_p)
    root = lax.rsqrt(distance)
    return -distance * polynomial(_quantile_coefficients(), root * (2 / _LARGEST_ROOT) - 1)


lower_quantile.defjvps(lambda dlog_p, x, _: dlog_p * scaled_tail(-x) * math.exp(LOG_SQRT_2PI))


def quantile(p: Array) -> Array:
    """Φ⁻¹(p) for p from 1e-307 to just below 1, to 5e-10·max(1, |result|)."""
    below = p < 0.5
    lower = lower_quantile(log(jnp.where(below, p, 1 - p)))
    return jnp.where(below, lower, -lower)


@functools.cache
def _tail_coefficients() -> list[float]:
    from scipy.special import erfcx

    def smooth_part(y: NDArray[np.float64]) -> NDArray[np.float64]:
        x = _TAIL_PIVOT * (1 + y) / (1 - y)
        return np.asarray(erfcx(x / math.sqrt(2)) / 2 * (x + _TAIL_PIVOT))

    return _interpolate(smooth_part, _TAIL_DEGREE)


@functools.cache
def _quantile_coefficients() -> list[float]:
    from scipy.special import ndtri_exp

    def smooth_part(y: NDArray[np.float64]) -> NDArray[np.float64]:
        distance = ((y + 1) * _LARGEST_ROOT / 2) ** -2
        return np.asarray(-ndtri_exp(-(distance**2) / 2) / distance)

    return _interpolate(smooth_part, _QUANTILE_DEGREE)


def _interpolate(
    function: Callable[[NDArray[np.float64]], NDArray[np.float64]], degree: int
) -> list[float]:
    """The coefficients, lowest power first, of the Chebyshev interpolant on [−1, 1]."""
    points = chebyshev.chebpts1(degree + 1)
    series = chebyshev.chebfit(points, function(points), degree)
    return [float(coefficient) for coefficient in chebyshev.cheb2poly(series)]
