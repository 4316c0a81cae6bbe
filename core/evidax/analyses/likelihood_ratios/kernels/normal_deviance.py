"""The deviance under normal likelihoods and flat priors on the coefficients and on log σ.

W = s²/σ² has the posterior χ²_ν/ν, and is independent of the χ² variables below.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from evidax.analyses.likelihood_ratios.kernels.deviance import Rows, search_quantile
from evidax.analyses.likelihood_ratios.kernels.deviance_sampling import Proposal, propose_gamma
from evidax.numerics import gamma_difference, gamma_tails
from evidax.numerics.log_concave import Tails

_NEGLIGIBLE = 1e-99  # stands in for a statistic of 0, by which the integrals cannot divide
_SMALLEST_MEAN = 1e-280  # by which any deviance times any df can be divided


class MeanDeviance(NamedTuple):
    """D = t²·W − Z², for one mean against any other."""

    t: Rows
    df: Rows

    def log_tails(self, deviance: Array) -> Tails:
        square = self.t**2 + _NEGLIGIBLE
        return gamma_difference.log_tails_at_half(deviance / 2, square / 2, self.df / 2)

    def quantile(self, level: Array) -> Array:
        return _quantile(self.log_tails, level, *self._as_regression())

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

    def quantile(self, level: Array) -> Array:
        return _quantile(self.log_tails, level, *self)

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
        size = jnp.maximum(jnp.abs(self._mean), _SMALLEST_MEAN)
        # Not the mean's sign, which underflows. A tie makes D = 0, which is at or below 0.
        t, other = jnp.abs(self.t), jnp.abs(self.t_alternative)
        w = jnp.where(t > other, deviance, -deviance) / size
        lower, upper = gamma_tails.log_tails(self.df / 2 * w, self.df / 2).swapped(t <= other)
        return Tails(jnp.where((t == other) & (deviance < 0), -jnp.inf, lower), upper)

    def quantile(self, level: Array) -> Array:
        half = self.df / 2
        return jnp.asarray(self._mean * gamma_tails.quantile(level, half, self._mean < 0) / half)

    def propose(self, first: Array, second: Array) -> Proposal:
        w, chance = propose_gamma(first, self.df / 2)
        return Proposal(self._mean * w, chance)


class AsymptoticDeviance(NamedTuple):
    """D = statistic − χ²_p: Dempster's result, where the variance is as good as known."""

    statistic: Rows
    dimension: Rows

    def log_tails(self, deviance: Array) -> Tails:
        lower, upper = gamma_tails.log_tails((self.statistic - deviance) / 2, self.dimension / 2)
        return Tails(upper, lower)

    def quantile(self, level: Array) -> Array:
        return jnp.asarray(self.statistic - chi_square_statistic(level, self.dimension))


@jax.jit
def chi_square_statistic(p_value: Array, dimension: Array) -> Array:
    """The value that χ² of that dimension exceeds with probability p, from 1e-307 to 1."""
    certain = p_value == 1
    half = gamma_tails.quantile(jnp.where(certain, 0.5, p_value), dimension / 2, is_upper=True)
    return jnp.where(certain, 0, 2 * half)


def _quantile(
    log_tails: Callable[[Array], Tails], level: Array, f: Array, dimension: Array, df: Array
) -> Array:
    bounds = gamma_difference.bounds(level, dimension / 2 * f, df / 2, dimension / 2)
    # On this scale, bisection finds a root of any magnitude in a few steps.
    lower, upper = (jnp.arcsinh(2 * bound) for bound in bounds)
    return jnp.sinh(search_quantile(lambda x: log_tails(jnp.sinh(x)), level, lower, upper))
