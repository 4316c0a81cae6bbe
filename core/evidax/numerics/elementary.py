"""Logarithms and polynomials in plain arithmetic.

On CPU, XLA's float64 `log` and `log1p` call the C library one element at a time, which
keeps the loop around them from being vectorised. These are good to 1e-15 and vectorise.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import Chebyshev, Polynomial

_MANTISSA_BITS = 52
_ONE_BITS = int(np.float64(1.0).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# log(1 + f)/f to rounding error. A rational form is shorter, but XLA ends a fused loop at a
# division whose result is used twice.
_LOG1P_OVER_F: list[float] = (
    Chebyshev.interpolate(lambda f: np.log1p(f) / f, 19, [math.sqrt(0.5) - 1, math.sqrt(2) - 1])
    .convert(kind=Polynomial)
    .coef.astype(np.float64)
    .tolist()
)


def polynomial(coefficients: Sequence[Array | float], x: Array) -> Array:
    """Σ coefficients[k]·x^k, for two or more coefficients.

    Estrin's scheme pairs the terms, so that they need not wait for each other as in Horner's.
    """
    terms: list[Any] = list(coefficients)
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    total: Array = terms[0]
    return total


@jax.custom_jvp
def log(x: Array) -> Array:
    """log x, for x from 1e-307 to 1e307; NaN elsewhere."""
    return _log_shifted(x, 0.0)


@jax.custom_jvp
def log1p(x: Array) -> Array:
    """log(1 + x), for x above −1 and up to 1e307; NaN elsewhere."""
    return _log_shifted(x, 1.0)


log.defjvps(lambda dx, _, x: dx / x)
log1p.defjvps(lambda dx, _, x: dx / (1 + x))


def _log_shifted(x: Array, shift: float) -> Array:
    """log(shift + x) = k·log 2 + log(1 + f), with 1 + f between √½ and √2."""
    argument = x + shift
    k = (lax.bitcast_convert_type(argument, jnp.int64) - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    halving = lax.bitcast_convert_type(_ONE_BITS - (k << _MANTISSA_BITS), jnp.float64)
    f = x * halving + (shift * halving - 1)  # exact at k = 0, so a tiny x keeps its digits
    value = k.astype(jnp.int32).astype(jnp.float64) * math.log(2) + f * polynomial(_LOG1P_OVER_F, f)
    return jnp.where((argument >= 1e-307) & (argument <= 1e307), value, jnp.nan)
