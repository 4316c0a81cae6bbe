"""The deviance of a proportion θ with a beta prior.

With shortfall(θ) = log L(θ̂) − log L(θ), D = 2·(shortfall(null) − shortfall(θ)). The shortfall
is convex in logit θ, so D exceeds a value on one interval of θ, whose posterior mass is that
of a beta distribution.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from evidax.analyses.likelihood_ratios.kernels.deviance import Rows, search_quantile
from evidax.analyses.likelihood_ratios.kernels.deviance_sampling import Proposal, propose_beta
from evidax.analyses.likelihood_ratios.kernels.normal_deviance import AsymptoticDeviance
from evidax.numerics import beta
from evidax.numerics.elementary import log, log1p
from evidax.numerics.log_concave import Tails, log_add

# Stands in for a count of 0, so that logit θ̂ is finite. No result changes in any digit.
_NEGLIGIBLE_COUNT = 1e-100
_LEAST_SHORTFALL = 1e-60  # a smaller quantile is lost to rounding beside that of any other null
_MOST_SHORTFALL_PER_TRIAL = 100.0  # −log θ, at the most extreme θ that a prior can support


class BinomialDeviance(NamedTuple):
    """The exact distribution, for a null of at least 1e-30 and prior shapes from 1e-3 to 1e6."""

    successes: Rows
    trials: Rows
    null: Rows
    prior_a: Rows
    prior_b: Rows

    def log_tails(self, deviance: Array) -> Tails:
        return self._log_tails_at(self.null_shortfall - deviance / 2)

    def quantile(self, level: Array) -> Array:
        def log_tails(minus_log_depth: Array) -> Tails:
            return self._log_tails_at(jnp.exp(-minus_log_depth))

        lower = -log(_MOST_SHORTFALL_PER_TRIAL * self.trials)
        upper = jnp.full_like(lower, -math.log(_LEAST_SHORTFALL))
        depth = jnp.exp(-search_quantile(log_tails, level, lower, upper))
        return 2 * (self.null_shortfall - depth)

    def _log_tails_at(self, depth: Array) -> Tails:
        """The tails of D where the shortfall is `depth`."""
        hits, misses = self._counts
        reachable = depth > 1e-29 * hits * misses / self.trials  # else the interval has no width
        offsets = beta.offsets(jnp.where(reachable, depth, 1), hits, misses)
        ends = beta.log_tails(beta.mode(hits, misses) + jnp.stack(offsets), *self._posterior)
        (below_left, below_right), (above_left, above_right) = ends
        outside = log_add(below_left, above_right)
        # As a difference of the two smaller tails, a tiny mass keeps its digits.
        is_right = above_left < below_right
        whole = jnp.where(is_right, above_left, below_right)
        part = jnp.where(is_right, above_right, below_left)
        inside = whole + log1p(-jnp.exp(jnp.minimum(part - whole, -1e-15)))
        tails = Tails.from_one(jnp.where(inside < outside, inside, outside), inside < outside)
        return Tails(
            jnp.where(reachable, tails.lower, 0), jnp.where(reachable, tails.upper, -jnp.inf)
        )

    def propose(self, first: Array, second: Array) -> Proposal:
        logit, chance = propose_beta(first, *self._posterior)
        return Proposal(2 * (self.null_shortfall - self._shortfall(logit)), chance)

    def normal_approximation(self) -> AsymptoticDeviance:
        """D = Z₁² − Z², where Z₁ is the null's distance from θ̂ in standard errors at θ̂."""
        x, n = self.successes, self.trials
        square = (x - self.null * n) ** 2 * n / (x * (n - x))
        return AsymptoticDeviance(square, square.__array_namespace__().ones_like(square))

    def under(self, method: str) -> "BinomialDeviance | AsymptoticDeviance":
        return self.normal_approximation() if method == "normal-approximation" else self

    @property
    def null_shortfall(self) -> Array:
        return self._shortfall(beta.logit(self.null))

    @property
    def _counts(self) -> tuple[Array, Array]:
        misses = self.trials - self.successes
        return jnp.maximum(self.successes, _NEGLIGIBLE_COUNT), jnp.maximum(
            misses, _NEGLIGIBLE_COUNT
        )

    @property
    def _posterior(self) -> tuple[Array, Array]:
        return self.prior_a + self.successes, self.prior_b + (self.trials - self.successes)

    def _shortfall(self, logit: Array) -> Array:
        return beta.drop(logit - beta.mode(*self._counts), *self._counts)
