"""The deviance under normal likelihoods and flat priors on the coefficients and on log σ.

W = s²/σ² has the posterior χ²_ν/ν, and is independent of the χ² variables below.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evidax.kernels.deviance import Rows
from evidax.kernels.deviance_sampling import Proposal, propose_gamma
from evidax.numerics import gamma, gamma_difference
from evidax.numerics.elementary import log, log1p
from evidax.numerics.log_concave import Tails
from evidax.numerics.roots import increasing_root

_NEGLIGIBLE = 1e-99  # stands in for a statistic of 0, by which the integrals cannot divide
_LARGEST_W = 30.0  # beyond the quantile at 1 − 1e-6, for any ν ≥ 1


class MeanDeviance(NamedTuple):
    """D = t²·W − Z², for one mean against any other."""

    t: Rows
    df: Rows

    def log_tails(self, deviance: Array) -> Tails:
        square = self.t**2 + _NEGLIGIBLE
        return gamma_difference.log_tails_at_half(deviance / 2, square / 2, self.df / 2)

    def bounds(self) -> tuple[Array, Array]:
        return self._as_regression().bounds()

    def propose(self, first: Array, second: Array) -> Proposal:
        return self._as_regression().propose(first, second)

    def _as_regression(self) -> "RegressionDeviance":
        return RegressionDeviance(self.t**2, jnp.ones_like(self.t), self.df)


class RegressionDeviance(NamedTuple):
    """D = q·F·W − χ²_q, for q coefficients to which the others are made orthogonal."""

    f: Rows
    dimension: Rows
    df: Rows

    def log_tails(self, deviance: Array) -> Tails:
        half = self.dimension / 2
        mean = half * (self.f + _NEGLIGIBLE)
        return gamma_difference.log_tails(deviance / 2, mean, self.df / 2, half)

    def bounds(self) -> tuple[Array, Array]:
        return -_largest_chi_square(self.dimension), _LARGEST_W * self.dimension * self.f + 1

    def propose(self, first: Array, second: Array) -> Proposal:
        w, w_chance = propose_gamma(first, self.df / 2)
        mean_square, chance = propose_gamma(second, self.dimension / 2)
        return Proposal(self.dimension * (self.f * w - mean_square), w_chance * chance)


class SpecifiedDeviance(NamedTuple):
    """D = (t₁² − t₂²)·W, for one mean against one other, each with its t statistic."""

    t: Rows
    t_alternative: Rows
    df: Rows

    @property
    def _mean(self) -> Rows:
        return (self.t - self.t_alternative) * (self.t + self.t_alternative)

    def log_tails(self, deviance: Array) -> Tails:
        # Where the two means fit alike D is 0, which is to count as at or below 0.
        mean = jnp.where(jnp.abs(self._mean) > _NEGLIGIBLE, self._mean, -_NEGLIGIBLE)
        return gamma.log_tails(self.df / 2 * (deviance / mean), self.df / 2).swapped(mean < 0)

    def bounds(self) -> tuple[Array, Array]:
        reach = _LARGEST_W * jnp.abs(self._mean)
        return -reach, reach

    def propose(self, first: Array, second: Array) -> Proposal:
        w, chance = propose_gamma(first, self.df / 2)
        return Proposal(self._mean * w, chance)


class AsymptoticDeviance(NamedTuple):
    """D = statistic − χ²_p: Dempster's result, where the variance is as good as known."""

    statistic: Rows
    dimension: Rows

    def log_tails(self, deviance: Array) -> Tails:
        lower, upper = gamma.log_tails((self.statistic - deviance) / 2, self.dimension / 2)
        return Tails(upper, lower)

    def bounds(self) -> tuple[Array, Array]:
        return self.statistic - _largest_chi_square(self.dimension), self.statistic + 1


@jax.jit
def chi_square_statistic(p_value: Array, dimension: Array) -> Array:
    """The value that χ² of that dimension exceeds with probability p, from 1e-307 to 1."""
    certain = p_value == 1
    p_value = jnp.where(certain, 0.5, p_value)
    log_odds = log1p(-p_value) - log(p_value)

    def excess(log_statistic: Array) -> Array:
        lower, upper = gamma.log_tails(jnp.exp(log_statistic) / 2, dimension / 2)
        return lower - upper - log_odds

    smallest, largest = jnp.full_like(p_value, -80), log(2 * dimension + 3000)
    return jnp.where(certain, 0, jnp.exp(increasing_root(excess, smallest, largest)))


def _largest_chi_square(dimension: Array) -> Array:
    """Beyond the quantile at 1 − 1e-6."""
    return 2 * dimension + 50
