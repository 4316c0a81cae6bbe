"""A standard normal variable given that it exceeds a bound, however far out the bound is."""

import jax.numpy as jnp
from jax import Array

from evidax.numerics import normal
from evidax.numerics.elementary import log

# Beyond this bound the excess over it is taken from a series, good to a relative 1e-5,
# since the direct formulas would subtract nearly equal numbers.
_FAR = 60.0


def draw(bound: Array, uniform: Array) -> tuple[Array, Array]:
    """The value that is exceeded with probability `uniform`, and log Pr[Z > bound]."""
    positive = bound > 0
    tail = normal.scaled_tail(jnp.where(positive, bound, -bound))
    bell = jnp.exp(-bound * bound / 2)
    scaled_mass = jnp.where(positive, tail, 1 - tail * bell)
    exponent = jnp.where(positive, bound * bound / 2, 0)

    beyond = uniform * scaled_mass * jnp.where(positive, bell, 1)
    upper_half, far = beyond < 0.5, bound > _FAR
    logarithm = log(
        jnp.where(far, uniform, jnp.where(upper_half, uniform * scaled_mass, 1 - beyond))
    )
    quantile = normal.lower_quantile(logarithm - jnp.where(upper_half, exponent, 0))
    inverse = 1 / jnp.maximum(bound, _FAR)
    ratio = logarithm * inverse * inverse
    excess = -logarithm * inverse * (1 - inverse * inverse + ratio * (1 + ratio) / 2)
    value = jnp.where(far, bound + excess, jnp.where(upper_half, -quantile, quantile))
    return value, log(scaled_mass) - exponent


def excess_moments(bound: Array) -> tuple[Array, Array]:
    """The mean and the variance of Z − bound."""
    hazard = normal.density_over_cdf(-bound)
    inverse = 1 / jnp.maximum(bound, _FAR)
    small = inverse * inverse
    mean = jnp.where(bound > _FAR, inverse * (1 - small * (2 - 10 * small)), hazard - bound)
    variance = jnp.where(bound > _FAR, small * (1 - small * (6 - 50 * small)), 1 - hazard * mean)
    return mean, variance
