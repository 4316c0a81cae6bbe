"""The convolution of a normal density with a Cauchy one."""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import Chebyshev, Polynomial

from evidax.numerics.elementary import polynomial

_STEP = 0.85  # the trapezoid rule's error is exp(−2π²/step²), or 1e-12
_NODES_A_SIDE = 8  # they reach 7 standard deviations
_FREQUENCY = 2 * math.pi / _STEP
# cos 2πt in powers of t², for |t| ≤ ½. XLA's own cosine is not vectorised.
_COSINE: list[float] = (
    Chebyshev.interpolate(lambda square: np.cos(2 * np.pi * np.sqrt(square)), 10, [0, 0.25])
    .convert(kind=Polynomial)
    .coef.astype(np.float64)
    .tolist()
)


def voigt(x: Array, y: Array) -> Array:
    """∫ exp(−(u − x)²/2)/(u² + y²) du for y > 0, to a relative 1e-9.

    It is the trapezoid rule on u = ±½, ±1½, … steps, which keeps clear of the poles at ±iy,
    plus the residues that make up for poles nearer to the real line than the rule can resolve.
    """
    offset = (x / _STEP - jnp.floor(x / _STEP) - 0.5) * _STEP  # of x from the nearest node
    terms = [
        math.exp(-((j * _STEP) ** 2) / 2) / ((x - offset + j * _STEP) ** 2 + y * y)
        for j in range(-_NODES_A_SIDE, _NODES_A_SIDE + 1)
    ]
    first = jnp.exp(-offset * (offset / 2 + _NODES_A_SIDE * _STEP))
    trapezoid = _STEP * first * polynomial(terms, jnp.exp(offset * _STEP))

    near = jnp.minimum(y, _FREQUENCY)
    turns = x * near / (2 * math.pi)
    cosine = polynomial(_COSINE, (turns - jnp.round(turns)) ** 2)
    residues = 2 * math.pi * cosine * jnp.exp((near * near - x * x) / 2)
    return trapezoid + jnp.where(
        y < _FREQUENCY, residues / (y * (1 + jnp.exp(_FREQUENCY * near))), 0
    )
