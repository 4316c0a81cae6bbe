"""The gamma density of unit scale, for shapes from 1e-3 to 1e15.

In log x its density is log-concave: √(a/2π) · exp(−drop − stirling_error(a)), where the drop
from the mode is a·(x/a − 1 − log(x/a)). No term of that form is larger than the result.
"""

import math

import jax.numpy as jnp
from jax import Array, lax

from evidax.numerics.elementary import log, polynomial

_SHIFT = 10  # from here on, Stirling's series below reaches rounding error
_STIRLING = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156]
# log Γ(x + ½) − log Γ(x) − log √x, in odd powers of 1/x. It is good to 4e-14 from `_SHIFT` on.
_HALF_RATIO = [-1 / 8, 1 / 192, -1 / 640, 17 / 14336, -31 / 18432]


def stirling_error(a: Array) -> Array:
    """log Γ(a) − (a − ½)·log a + a − log √(2π), for a > 0."""
    is_small = a < _SHIFT
    small = jnp.where(is_small, a, 1)
    rising = math.prod((small + j for j in range(1, _SHIFT)), start=small)
    shifted = (small + (_SHIFT - 0.5)) * log(small + _SHIFT) - (small - 0.5) * log(small)
    inverse = 1 / jnp.where(is_small, a + _SHIFT, a)
    series = inverse * polynomial(_STIRLING, inverse * inverse)
    return series + jnp.where(is_small, shifted - _SHIFT - log(rising), 0)


def half_ratio(x: Array) -> tuple[Array, Array]:
    """Γ(x + ½)/Γ(x), without a logarithm: the first of these times e to the second."""
    root = lax.rsqrt(x + _SHIFT)
    over = math.prod((x + j for j in range(1, _SHIFT)), start=x)
    under = math.prod((x + (j + 0.5) for j in range(_SHIFT)), start=root)
    return over / under, root**2 * polynomial(_HALF_RATIO, root**4)


def log_peak(a: Array) -> Array:
    """The log of the largest density of log x."""
    return log(a / (2 * math.pi)) / 2 - stirling_error(a)


def drop(ratio: Array, a: Array) -> Array:
    """How far below its peak the log density of log x is at x = ratio·a."""
    return a * (ratio - 1 - log(ratio))
