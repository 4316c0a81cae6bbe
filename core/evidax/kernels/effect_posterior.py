"""Bayes factors and posteriors for a log-concave likelihood and a truncated Student prior.

Each region of the effect has a Bayes factor against δ = 0, the mean of the likelihood ratio under
the prior cut to that region, and a prior mass. A union of regions averages their Bayes factors by
mass, and two hypotheses are compared by the ratio of theirs. Nothing is ever subtracted.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax, nn
from numpy.polynomial.legendre import leggauss

from evidax.kernels.effect_panels import LEGS, NODES_PER_PANEL, Likelihood, Panel, Posterior, Route
from evidax.kernels.truncated_prior import TruncatedPrior
from evidax.numerics.elementary import log
from evidax.numerics.roots import increasing_root

_NODES, _WEIGHTS = leggauss(NODES_PER_PANEL)
_LOG_NO_MASS = -1e300  # finite, so that derivatives stay so
_LARGEST_CANCELLATION = 1e9  # a difference this much smaller than its terms is not good to 1e-6


class Prior(NamedTuple):
    """location + scale × Student's t, with one value of each per row."""

    location: Array
    scale: Array
    df: Array

    def within(self, interval: Array) -> TruncatedPrior:
        return TruncatedPrior(*self, *(jnp.full_like(self.scale, end) for end in interval))


def log_bayes_factor(
    likelihood: Likelihood, prior: Prior, regions: Array, one_prior: Array | None = None
) -> Array:
    """log B10, or NaN where it cannot be had to 1e-6.

    `regions` holds three intervals for all rows. The alternative is the union of the first two,
    and the null is the third, or δ = 0 if that is empty. Where `one_prior` is true, all rows have
    the same prior and the same tangents of it, and its masses are computed once.
    """
    values, masses = _by_region(likelihood, prior, regions, one_prior)
    first, second, null = values
    odds = masses[0] - masses[1]
    alternative = jnp.logaddexp(first + nn.log_sigmoid(odds), second + nn.log_sigmoid(-odds))
    value = alternative - null
    return jnp.where(jnp.abs(null) < _LARGEST_CANCELLATION * (1 + jnp.abs(value)), value, jnp.nan)


def probability_positive(likelihood: Likelihood, prior: Prior, interval: Array) -> Array:
    """P(δ > 0 | data) under the prior cut to the interval; a tiny one keeps its digits."""
    sides = jnp.stack([jnp.minimum(interval, 0), jnp.maximum(interval, 0)])
    (negative, positive), (negative_mass, positive_mass) = _by_region(likelihood, prior, sides)
    return nn.sigmoid((positive - negative) + (positive_mass - negative_mass))


def quantiles(likelihood: Likelihood, prior: Prior, interval: Array, levels: Array) -> Array:
    """Posterior quantiles under the prior cut to the interval, with the levels as first axis."""
    posterior = Posterior(likelihood, prior.within(interval))
    route = posterior.route()
    zeros = jnp.zeros_like(route.height)

    def add_to_leg(masses: list[Array], panel: Panel) -> list[Array]:
        mass = _mass(posterior, route, panel.start, panel.end)
        return [total + jnp.where(panel.leg == leg, mass, 0) for leg, total in enumerate(masses)]

    legs, completed = posterior.fold(route, add_to_leg, [zeros] * LEGS)
    total = sum(legs)
    targets = levels.reshape(-1, *[1] * zeros.ndim) * total
    below_modes = legs[0], total - legs[3]

    def keep_last_below(state: tuple[Array, ...], panel: Panel) -> tuple[Array, ...]:
        """For each target, the ends of the highest panel that starts below it, and the rest."""
        leg, walked, *kept = state
        lower, upper = jnp.minimum(panel.start, panel.end), jnp.maximum(panel.start, panel.end)
        before = jnp.where(panel.leg == leg, walked, 0)
        after = before + _mass(posterior, route, lower, upper)
        from_mode = jnp.where(panel.leg % 2 == 0, -after, before)
        rest = targets - jnp.where(panel.leg < 2, *below_modes) - from_mode
        better = (rest >= 0) & (lower > kept[0]) & (upper > lower)
        found = zip((lower, upper, rest), kept, strict=True)
        return panel.leg, after, *(jnp.where(better, new, old) for new, old in found)

    none = jnp.full_like(targets, -jnp.inf)
    initial: tuple[Array, ...] = (zeros.astype(jnp.int32), zeros, none, none, none)
    (_, _, *panels), _ = posterior.fold(route, keep_last_below, initial)

    def solve(panel: list[Array]) -> Array:
        lower, upper, rest = panel
        return increasing_root(
            lambda end: (_mass(posterior, route, lower, end) - rest) / total, lower, upper
        )

    return jnp.where(completed, posterior.prior.anchor + lax.map(solve, panels), jnp.nan)


def _by_region(
    likelihood: Likelihood, prior: Prior, regions: Array, one_prior: Array | None = None
) -> tuple[Array, Array]:
    """Each region's log Bayes factor against δ = 0, and its log prior mass up to a constant."""

    def score(interval: Array) -> tuple[Array, Array]:
        posterior = Posterior(likelihood, prior.within(interval))
        log_mass = _log_mass(posterior.prior, one_prior)
        return _log_integral(posterior) - log_mass, log_mass + posterior.prior.log_anchor_density()

    def skip(_: Array) -> tuple[Array, Array]:
        return jnp.zeros_like(prior.scale), jnp.full_like(prior.scale, _LOG_NO_MASS)

    scores: tuple[Array, Array] = lax.map(
        lambda interval: lax.cond(interval[0] < interval[1], score, skip, interval), regions
    )
    return scores


def _log_mass(prior: TruncatedPrior, one_prior: Array | None) -> Array:
    if one_prior is None:
        return prior.log_mass()
    first = TruncatedPrior(*(field[:1] for field in prior))
    log_mass: Array = lax.cond(
        one_prior, lambda: jnp.broadcast_to(first.log_mass(), prior.scale.shape), prior.log_mass
    )
    return log_mass


def _log_integral(posterior: Posterior) -> Array:
    route = posterior.route()
    total, completed = posterior.fold(
        route,
        lambda total, panel: total + _mass(posterior, route, panel.start, panel.end),
        jnp.zeros_like(route.height),
    )
    return jnp.where(completed, route.height + log(total), jnp.nan)


def _mass(posterior: Posterior, route: Route, start: Array, end: Array) -> Array:
    """The integral between two offsets within one panel, relative to the route's height."""
    likelihood, prior = posterior
    length, first_effect = end - start, prior.anchor + start

    def add_node(total: Array, node: tuple[Array, Array]) -> tuple[Array, None]:
        place, weight = node
        along = place * length
        exponent = likelihood.log_ratio(first_effect + along) + prior.log_density(start + along)
        exponent -= jnp.where(route.coarse, lax.stop_gradient(exponent), route.height)
        return total + weight * jnp.exp(exponent), None

    nodes = jnp.asarray((_NODES + 1) / 2), jnp.asarray(_WEIGHTS / 2)
    return jnp.abs(length) * lax.scan(add_node, jnp.zeros_like(length), nodes)[0]
