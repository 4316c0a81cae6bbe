"""The posterior distribution of the deviance D = −2 log LR, and what follows from it.

LR < k is the event D > −2 log k.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array

from evidax.analyses.likelihood_ratios.spec.shared import LARGEST_K, SMALLEST_K
from evidax.numerics.elementary import log, log1p
from evidax.numerics.log_concave import Tails
from evidax.numerics.roots import increasing_root

# A JAX array, or a NumPy array on its way into a compiled function.
Rows = Any


class Deviance(Protocol):
    """One distribution per row, as a named tuple of arrays of the rows' shape."""

    def log_tails(self, deviance: Array) -> Tails:
        """log Pr[D ≤ deviance | y] and log Pr[D > deviance | y]."""

    def quantile(self, level: Array) -> Array:
        """The deviance below which that share of the posterior lies."""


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
    return distribution.quantile(level)


def search_quantile(
    log_tails: Callable[[Array], Tails], level: Array, lower: Array, upper: Array
) -> Array:
    """The point between the bounds whose lower tail has that probability."""
    log_odds = log(level) - log1p(-level)

    def excess(point: Array) -> Array:
        below, above = log_tails(point)
        return below - above - log_odds

    return increasing_root(excess, lower, upper)
