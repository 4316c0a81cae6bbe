"""A normal linear model with a JZS prior, in the basis where its effects are independent.

The standardised effects are η | g ~ N(0, g·I) with g ~ InverseGamma(½, scale²/2). Effect i is
observed with precision λᵢ, and bᵢ² is its sum of squares over the residual's. With ν = N − 1:

    Q(g) = 1 + Σ bᵢ²/(1 + λᵢg),        B10(g) = Π (1 + λᵢg)^(−½) · (Q(0)/Q(g))^(ν/2)
    ηᵢ | g, s, y ~ N( s·bᵢ·√λᵢ·vᵢ/√Q(g), vᵢ ),        vᵢ = g/(1 + λᵢg),    s ~ χ_ν

Here a model is one study, and g is a vector of nodes.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evidax.numerics.elementary import log1p
from evidax.numerics.linear import total


class LinearModel(NamedTuple):
    precisions: Array  # λ; 0 for an effect that the data say nothing about, and for padding
    effects: Array  # b
    df: Array  # ν


class Contrasts(NamedTuple):
    """Linear functions of η given g, scaled to s·drift + loadings·z with z standard normal."""

    drift: Array  # (contrasts, nodes)
    loadings: Array  # (contrasts, effects, nodes); rows have length 1, or 0 for padding


def log_likelihood(model: LinearModel, g: Array) -> Array:
    """log B10(g) without its factor Q(0)^(ν/2), whose rounding error could swamp the rest."""
    gain = model.precisions[:, None] * g
    return -(model.df * log1p(_shrunk_squares(model, g)) + total(log1p(gain))) / 2


def log_prior(log_g: Array, scale: Array) -> Array:
    """The prior's density of log g."""
    return jnp.log(scale / math.sqrt(2 * math.pi)) - (log_g + scale**2 * jnp.exp(-log_g)) / 2


def contrasts_given(model: LinearModel, rows: Array, g: Array) -> Contrasts:
    """The posterior of rows·η."""
    precisions = model.precisions[:, None]
    variance = g / (1 + precisions * g)
    to_sigma = lax.rsqrt(1 + _shrunk_squares(model, g))
    mean = model.effects[:, None] * jnp.sqrt(precisions) * variance * to_sigma
    loadings = rows[:, :, None] * jnp.sqrt(variance)
    squared_length = total(loadings**2, axis=1)
    to_unit = lax.rsqrt(jnp.where(squared_length > 0, squared_length, 1))
    return Contrasts(total(rows[:, :, None] * mean, axis=1) * to_unit, loadings * to_unit[:, None])


def _shrunk_squares(model: LinearModel, g: Array) -> Array:
    """Q(g) − 1."""
    return total(model.effects[:, None] ** 2 / (1 + model.precisions[:, None] * g))
