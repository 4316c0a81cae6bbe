"""The moment generating function of the chi distribution, for any argument and n ≥ 2.

For s ~ χ_n, write x = z/(2√n), u = asinh x and R = cosh u. Laplace's method in log s gives

    log E[e^(zs)] − z²/2 = (n − ½)·u + n·x·e^(−u) − ½·log R + w·P(w, 1/n)/n,    w = x/R

where the last term, the method's error, is smooth on −1 ≤ w ≤ 1 for all n at once: one
Chebyshev interpolant holds it to 1e-10. Leaving z²/2 out keeps a huge z from cancelling later.
"""

import functools
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from evidax.numerics.elementary import log1p, polynomial

_TERMS_IN_W, _TERMS_IN_N = 40, 13


def log_scaled_mgf(n: Array) -> Callable[[Array], Array]:
    """The function z ↦ log E[e^(zs)] − z²/2. The work that depends on n alone is done once."""
    y = 4 / n - 1
    basis = [1 / n, y / n]
    while len(basis) < _TERMS_IN_N:
        basis.append(2 * y * basis[-1] - basis[-2])
    coefficients = jnp.tensordot(_table(), jnp.stack(basis), 1)
    unit = lax.rsqrt(4 * n)

    def function(z: Array) -> Array:
        x = z * unit
        sign = jnp.where(x < 0, -1.0, 1.0)  # unlike abs, keeps the derivatives at 0
        size, cosh = sign * x, jnp.sqrt(1 + x * x)
        u = sign * log1p(size + x * x / (1 + cosh))
        shrunk = jnp.where(x < 0, x * (cosh + size), x / (cosh + size))
        w = x / cosh
        error = w * polynomial(list(coefficients), w)
        return (n - 0.5) * u + n * shrunk - log1p(x * x) / 4 + error

    return function


def rough_slopes(z: Array, n: Array) -> tuple[Array, Array]:
    """That function's first two derivatives by Laplace's method alone, which needs no logarithm."""
    unit = lax.rsqrt(4 * n)
    x = z * unit
    cosh = jnp.sqrt(1 + x * x)
    decay = 2 * n * jnp.where(x < 0, cosh - x, 1 / (cosh + x))
    w = x / cosh
    correction = (1 + w) / (2 * cosh)
    return unit * (decay - correction), unit**2 * (correction * (2 * w - 1) - decay) / cosh


@functools.cache
def _table() -> NDArray[np.float64]:
    """Row i: the coefficient of w^i in P, as a Chebyshev series in 4/n − 1."""
    w, y = chebyshev.chebpts1(_TERMS_IN_W), chebyshev.chebpts1(_TERMS_IN_N)
    n, column = 4 / (y + 1), w[:, None]
    values = np.log(_over_laplace(column, n) / _over_laplace(0 * column, n)) * n / column
    series = chebyshev.chebfit(w, chebyshev.chebfit(y, values.T, len(y) - 1).T, len(w) - 1)
    return np.transpose([chebyshev.cheb2poly(in_w) for in_w in series.T])


def _over_laplace(w: NDArray[np.float64], n: NDArray[np.float64]) -> NDArray[np.float64]:
    """A constant times the integral over its Laplace approximation, by a trapezoid rule."""
    mode_squared = n * (1 + w) / (1 - w)
    log_ratio = np.arange(-30, 12, 0.15)[:, None, None] / np.sqrt(n + mode_squared)
    excess = np.expm1(log_ratio)
    return np.asarray(np.exp(n * (log_ratio - excess) - mode_squared * excess**2 / 2).sum(0))
