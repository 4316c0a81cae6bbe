"""A normal approximation to contrasts that are all positive, by expectation propagation.

The variables are s ~ χ_ν and the contrasts s·drift + loadings·z. Each factor that is not normal,
s^ν or 1[contrast > 0], is replaced by a site exp(shift·x − precision·x²/2), and each site in turn
is refitted to its factor given all the others. The approximation only steers a sampler: a poor
fit costs draws, and biases nothing.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evidax.kernels.linear_model import Contrasts
from evidax.numerics.linear import total
from evidax.numerics.truncated_normal import excess_moments

_SWEEPS = 3  # more hardly lower the sampler's error


class Approximation(NamedTuple):
    """Arrays of shape (1 + contrasts, nodes), whose first row is about s."""

    mean: Array
    precision: Array
    shift: Array


def approximate(contrasts: Contrasts, df: Array) -> Approximation:
    """The sites, and the means under them, at each node."""
    drift = jnp.concatenate([jnp.ones_like(contrasts.drift[:1]), contrasts.drift])
    # A square root of the covariance keeps its digits when a site is 1e9 times as precise as z.
    root = jnp.concatenate(
        [drift[:, None] / 2**0.5, jnp.pad(contrasts.loadings, ((1, 0), (0, 0), (0, 0)))], axis=1
    )
    place = jnp.arange(len(drift))[:, None]
    on_s = jnp.zeros_like(drift) + (place == 0)
    start = Approximation(drift * jnp.sqrt(df), on_s, on_s * 2 * jnp.sqrt(df))

    def refit(step: Array, state: tuple[Array, Approximation]) -> tuple[Array, Approximation]:
        root, fit = state
        j = (step + 1) % len(drift)
        covariance = total(root * root[j], axis=1)
        is_padding = covariance[j] == 0
        inverse = 1 / jnp.where(is_padding, 1, covariance[j])
        others = jnp.maximum(inverse - fit.precision[j], 1 / (1 + drift[j] ** 2))
        others_shift = fit.mean[j] * inverse - fit.shift[j]
        mean, precision = (
            jnp.where(j == 0, of_s, of_contrast)
            for of_s, of_contrast in zip(
                _times_power(others, others_shift, df), _positive(others, others_shift), strict=True
            )
        )
        narrowing = (jnp.sqrt(inverse / precision) - 1) * inverse
        is_refitted = (place == j) & ~is_padding
        return root + (narrowing * covariance)[:, None] * root[j], Approximation(
            fit.mean + covariance * (inverse * (mean - fit.mean[j])),
            jnp.where(is_refitted, precision - others, fit.precision),
            jnp.where(is_refitted, mean * precision - others_shift, fit.shift),
        )

    fit: Approximation = lax.fori_loop(0, _SWEEPS * len(drift), refit, (root, start))[1]
    return fit


def mode_of_s(precision: Array, shift: Array, df: Array) -> Array:
    """Where s^ν·exp(shift·s − precision·s²/2) peaks."""
    spread = jnp.sqrt(shift**2 + 4 * precision * df)
    return jnp.where(shift > 0, (shift + spread) / (2 * precision), 2 * df / (spread - shift))


def _times_power(precision: Array, shift: Array, df: Array) -> tuple[Array, Array]:
    mode = mode_of_s(precision, shift, df)
    return mode, precision + df / mode**2


def _positive(precision: Array, shift: Array) -> tuple[Array, Array]:
    sd = lax.rsqrt(precision)
    mean, variance = excess_moments(-shift * sd)
    return mean * sd, precision / variance
