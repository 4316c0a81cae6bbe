"""Student's t tail, scaled so that it neither underflows nor cancels.

    F(u, n) = (1 − u²)^(−n/2) · T_n(−u·√n / √(1 − u²))  ∝  ∫₀^∞ (1 + 2uy + y²)^(−(n+1)/2) dy

for 0 ≤ u ≤ 1 and n ≥ 2, where T_n is the distribution function and F(0, n) = ½.
With ε = 3/(√n + 3) and D = u + ε(1 − u), F·D/ε is smooth in (u/D, ε) for all n at once,
so one Chebyshev interpolant holds it to a relative 1e-10.
"""

import functools
import math
from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from evidax.numerics.elementary import polynomial

_LARGEST_EPSILON = 3 / (math.sqrt(2) + 3)
_TERMS_IN_U, _TERMS_IN_EPSILON = 15, 22
_NEGLIGIBLE_COEFFICIENT = 2e-12  # dropping these saves a third of the table


def scaled_tail(n: Array) -> Callable[[Array, Array], Array]:
    """The function (a, σ) ↦ F(a/σ, n)/σ.

    The work that depends on n alone is done here, once; a call then costs one division
    and one polynomial.
    """
    epsilon = 3 / (jnp.sqrt(n) + 3)
    y = epsilon * (2 / _LARGEST_EPSILON) - 1
    basis = [jnp.ones_like(y), y]
    while len(basis) < _TERMS_IN_EPSILON:
        basis.append(2 * y * basis[-1] - basis[-2])
    coefficients = [sum(c * b for c, b in zip(row, basis, strict=False)) for row in _table()]

    def tail(a: Array, sigma: Array) -> Array:
        inverse = 1 / (a * (1 - epsilon) + epsilon * sigma)
        return epsilon * inverse * polynomial(coefficients, 2 * a * inverse - 1)

    return tail


@functools.cache
def _table() -> list[list[float]]:
    """Row i: the coefficient of (2u/D − 1)^i, as a Chebyshev series in ε."""
    x, y = chebyshev.chebpts1(_TERMS_IN_U), chebyshev.chebpts1(_TERMS_IN_EPSILON)
    values = _smooth_part((x[:, None] + 1) / 2, (y[None, :] + 1) / 2 * _LARGEST_EPSILON)
    series = chebyshev.chebfit(x, chebyshev.chebfit(y, values.T, len(y) - 1).T, len(x) - 1)
    series[np.abs(series) < _NEGLIGIBLE_COEFFICIENT] = 0
    powers = np.zeros_like(series)
    for j, column in enumerate(series.T):
        converted = chebyshev.cheb2poly(column)
        powers[: len(converted), j] = converted
    return [np.trim_zeros(row, "b").tolist() for row in powers]


def _smooth_part(ratio: NDArray[np.float64], epsilon: NDArray[np.float64]) -> NDArray[np.float64]:
    """F·D/ε at u/D = ratio, by a dense trapezoid rule in log y."""
    n = (3 / epsilon - 3) ** 2
    u = ratio * epsilon / (1 - ratio + ratio * epsilon)
    y = np.exp(np.arange(-38, 20, 0.14))[:, None, None] / np.sqrt(n)
    at_u, at_zero = (
        (y * np.exp(-(n + 1) / 2 * np.log1p(2 * point * y + y * y))).sum(0) for point in (u, 0.0)
    )
    return np.asarray(at_u / (2 * at_zero) * (u + epsilon * (1 - u)) / epsilon)
