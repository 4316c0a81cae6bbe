"""The four equally likely models of a meta-analysis, yᵢ ~ N(d, seᵢ² + τ²), weighed together.

    fixed null: d = 0, τ = 0          random null: d = 0, τ ~ prior
    fixed effect: d ~ prior, τ = 0    random effect: d ~ prior, τ ~ prior

At a given τ, a set of studies' likelihood is e^log_area·N(d; estimate, variance), up to a constant
that depends on the number of studies alone. Sets merge without forming sums of squares, so that
nothing cancels however unequal the standard errors are. All functions take NumPy or JAX arrays.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from evidax.analyses.meta.kernels.normal_mean import best_fit
from evidax.numerics.elementary import log
from evidax.numerics.runs import Runs


class Pooled(NamedTuple):
    """Of NumPy or JAX arrays."""

    estimate: Any
    variance: Any
    log_area: Any  # the log of the likelihood's integral over d: 0 for one study

    def merge(self, other: "Pooled") -> "Pooled":
        """Two sets that share no study, as one."""
        total = self.variance + other.variance
        inverse = 1 / total
        misfit = (self.estimate - other.estimate) ** 2 * inverse + _log(total)
        return Pooled(
            (self.estimate * other.variance + other.estimate * self.variance) * inverse,
            self.variance * other.variance * inverse,
            self.log_area + other.log_area - misfit / 2,
        )

    def log_likelihood(self, effect: Any) -> Any:
        misfit = (effect - self.estimate) ** 2 / self.variance + _log(self.variance)
        return self.log_area - misfit / 2


def pool(studies: Runs, tau: Array) -> Pooled:
    """Pool each run of (effect, se). `tau` has the runs on its last axis."""

    def alone(effect: Array, se: Array) -> Pooled:
        return Pooled(jnp.broadcast_to(effect, tau.shape), se * se + tau * tau, jnp.zeros_like(tau))

    first = alone(*studies.entries(0))
    return studies.fold(lambda so_far, *study: so_far.merge(alone(*study)), first, first=1)


def _log(x: Any) -> Any:
    return np.log(x) if isinstance(x, np.ndarray) else log(x)


# A difference of logs this many times its own size has a rounding error near 1e-7.
_MOST_CANCELLATION = 2e8


class BayesFactors(NamedTuple):
    """The Bayes factors of `evidax.meta_analysis`."""

    log_bf_fixed: Any
    log_bf_random: Any
    log_bf_effect: Any
    log_bf_heterogeneity: Any


class Evidence(NamedTuple):
    """The models' log marginal likelihoods, up to a constant that they share."""

    fixed_null: Any
    fixed_effect: Any
    random_null: Any
    random_effect: Any


class ModelIntegrals(NamedTuple):
    """The logs of the integrals that the four models need. None divides by the prior's mass."""

    fixed_effect: Any  # of `normal_mean.log_integral`, at τ = 0
    random_null: Any
    random_effect: Any
    prior_mass: Any


def log_likelihoods(pooled: Pooled, log_integral: Any, is_positive: bool) -> tuple[Any, Any]:
    """At one τ: without an effect, and with one, given `normal_mean.log_integral` there."""
    at_best = pooled.log_likelihood(best_fit(pooled.estimate, is_positive))
    return pooled.log_likelihood(0.0), at_best + log_integral


def compare(
    fixed: Pooled, integrals: ModelIntegrals, is_positive: bool
) -> tuple[BayesFactors, Evidence]:
    """The Bayes factors are all NaN where rounding leaves any of them in doubt."""
    xp, mass = fixed.estimate.__array_namespace__(), integrals.prior_mass
    fixed_null, fixed_effect = log_likelihoods(fixed, integrals.fixed_effect - mass, is_positive)
    random_null, random_effect = integrals.random_null, integrals.random_effect - mass
    # Studies that disagree put a huge term into both fixed models, which this leaves out.
    best_gain = best_fit(fixed.estimate, is_positive) ** 2 / (2 * fixed.variance)
    log_bf_fixed = best_gain + (integrals.fixed_effect - mass)
    any_fixed = xp.where(
        log_bf_fixed > 0,
        fixed_effect + xp.logaddexp(0, -log_bf_fixed),
        fixed_null + xp.logaddexp(0, log_bf_fixed),
    )
    factors = BayesFactors(
        log_bf_fixed,
        random_effect - random_null,
        xp.logaddexp(fixed_effect, random_effect) - xp.logaddexp(fixed_null, random_null),
        xp.logaddexp(random_null, random_effect) - any_fixed,
    )

    random_terms = abs(xp.maximum(random_null, random_effect))
    # The estimate's last digit is magnified by z, and by how far the studies lie from it.
    z, apart = abs(fixed.estimate) / xp.sqrt(fixed.variance), abs(factors.log_bf_heterogeneity)
    terms = (best_gain, random_terms, random_terms, random_terms + z * xp.sqrt(1 + 2 * apart))
    sound = True
    for size, factor in zip(terms, factors, strict=True):
        sound &= size + abs(mass) <= _MOST_CANCELLATION * xp.maximum(1, abs(factor))
    return (
        BayesFactors(*(xp.where(sound, factor, xp.nan) for factor in factors)),
        Evidence(fixed_null, fixed_effect, random_null, random_effect),
    )


def slopes(factors: BayesFactors, evidence: Evidence, change: ModelIntegrals) -> BayesFactors:
    """The derivatives of `compare`'s Bayes factors in a prior, given those of the integrals."""
    xp = factors.log_bf_fixed.__array_namespace__()
    fixed_effect = change.fixed_effect - change.prior_mass
    random_null, random_effect = change.random_null, change.random_effect - change.prior_mass

    def of_either(first: Any, second: Any, log_odds: Any) -> Any:
        """The slope for two models together, with those odds on the second."""
        on_first, on_second = (xp.exp(-xp.logaddexp(0, x)) for x in (log_odds, -log_odds))
        return on_first * first + on_second * second

    return BayesFactors(
        fixed_effect,
        random_effect - random_null,
        of_either(fixed_effect, random_effect, evidence.random_effect - evidence.fixed_effect)
        - of_either(0, random_null, evidence.random_null - evidence.fixed_null),
        of_either(random_null, random_effect, factors.log_bf_random)
        - of_either(0, fixed_effect, factors.log_bf_fixed),
    )
