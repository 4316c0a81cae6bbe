"""The trapezoid rule on bumps exp(−a·(e^t − 1 − t)), the density of the log of a gamma variate.

A rule that serves one such bump wherever it lies serves any mixture of them as well, however
many modes the mixture has and however far apart they are.
"""

import math

import jax.numpy as jnp
from jax import Array

from evidax.numerics.elementary import log1p

DEPTH = 22.0  # what lies this far below the peak, a factor 3e-10, is left out


def step(a: Array) -> Array:
    """The step in t at which the relative error, 2·|Γ(a + 2πi/step)|/Γ(a), is about 1e-9."""
    return 2 * math.pi / jnp.sqrt(48 * a + 190)


def reach_below(a: Array) -> Array:
    """How far below its peak, in t, the bump has fallen by `DEPTH` or more."""
    return jnp.sqrt(2 * DEPTH / a) + DEPTH / a


def reach_above(a: Array) -> Array:
    """The same above the peak, which is the steep side."""
    return log1p(reach_below(a))


def depth_beyond_reach(a: Array, distance: Array) -> Array:
    """The most that the bump can have fallen at that distance in t beyond either reach."""
    t = reach_above(a) + distance
    return a * (jnp.exp(t) - 1 - t)
