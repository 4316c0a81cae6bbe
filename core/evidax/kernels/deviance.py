"""The posterior distribution of the deviance D = −2 log LR, and what follows from it.

LR < k is the event D > −2 log k.
"""

from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from evidax.numerics.elementary import log, log1p
from evidax.numerics.log_concave import Tails
from evidax.numerics.roots import increasing_root
from evidax.vocabulary.likelihood_ratio import LARGEST_K, SMALLEST_K

# A JAX array, or a NumPy array on its way into a compiled function.
Rows = Any


class Deviance(Protocol):
    """One distribution per row, as a named tuple of arrays of the rows' shape."""

    def log_tails(self, deviance: Array) -> Tails:
        """log Pr[D ≤ deviance | y] and log Pr[D > deviance | y]."""

    def bounds(self) -> tuple[Array, Array]:
        """Values that enclose all quantiles from level 1e-6 to 1 − 1e-6."""


class PosteriorRatio(NamedTuple):
    """The fields of `evidax.RatioResult`, as JAX arrays. Those not asked for are None."""

    probability_below: Array
    log_probability_above: Array
    mc_error: Array | None = None
    log_lr_quantiles: Array | None = None
    deviance_quantiles: Array | None = None
    deviance_draws: Array | None = None


@jax.jit
def probabilities(distribution: Deviance, k: Array) -> PosteriorRatio:
    """Pr[LR < k | y] and the log of its complement."""
    above, below = distribution.log_tails(-2 * log(k))
    return for_valid_k(PosteriorRatio(jnp.exp(below), above), k)


def for_valid_k(ratio: PosteriorRatio, k: Array) -> PosteriorRatio:
    """NaN where k is out of range, which cannot raise under a trace."""
    valid = (k >= SMALLEST_K) & (k <= LARGEST_K)
    return PosteriorRatio(*jax.tree.map(lambda field: jnp.where(valid, field, jnp.nan), ratio))


@jax.jit
def quantile(distribution: Deviance, level: Array) -> Array:
    """The deviance below which that share of the posterior lies."""
    log_odds = log(level) - log1p(-level)

    def excess(stretched: Array) -> Array:
        lower, upper = distribution.log_tails(jnp.sinh(stretched))
        return lower - upper - log_odds

    # On this scale, bisection finds a root of any magnitude in a few steps.
    lower, upper = (jnp.arcsinh(bound) for bound in distribution.bounds())
    return jnp.sinh(increasing_root(excess, lower, upper))
