"""Bayes factors and posteriors for a log-concave likelihood and a truncated Student prior.

Each region of the effect has a Bayes factor against δ = 0, the mean of the likelihood ratio under
the prior cut to that region, and a prior mass. A union of regions averages their Bayes factors by
mass, and two hypotheses are compared by the ratio of theirs. Nothing is ever subtracted.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax, nn
from numpy.polynomial.legendre import leggauss

from evidax.analyses.ttests.kernels.effect_panels import (
    LEGS,
    MOST_STEPS,
    NODES_PER_PANEL,
    Likelihood,
    Panel,
    Posterior,
    Route,
)
from evidax.analyses.ttests.kernels.truncated_prior import TruncatedPrior
from evidax.numerics.elementary import log, log1p

_NODES, _WEIGHTS = leggauss(NODES_PER_PANEL)
_LOG_NO_MASS = -1e300  # finite, so that derivatives stay so
_LARGEST_CANCELLATION = 1e9  # a difference this much smaller than its terms is not good to 1e-6
_LAST_STEP = 1e-4  # in widths: after a step this short, a quantile is within 1e-10 of its level


class StudentPrior(NamedTuple):
    """location + scale × Student's t, with one value of each per row."""

    location: Array
    scale: Array
    df: Array

    def within(self, interval: Array) -> TruncatedPrior:
        return TruncatedPrior(*self, *(jnp.full_like(self.scale, end) for end in interval))


def log_bayes_factor(
    likelihood: Likelihood, prior: StudentPrior, regions: Array, one_prior: Array | None = None
) -> Array:
    """log B10, or NaN where it cannot be had to 1e-6.

    `regions` holds three intervals for all rows. The alternative is the union of the first two,
    and the null is the third, or δ = 0 if that is empty. Where `one_prior` is true, all rows have
    the same prior and the same tangents of it, and its masses are computed once.
    """

    def score(interval: Array) -> tuple[Array, Array]:
        """The region's log Bayes factor against δ = 0, and its log prior mass up to a constant."""
        posterior = Posterior.of(likelihood, prior.within(interval))
        log_mass = _log_mass(posterior.prior, one_prior)
        return _log_integral(posterior) - log_mass, log_mass + posterior.prior.log_anchor_density()

    values, masses = _by_region(score, regions, prior.scale)
    first, second, null = values
    odds = masses[0] - masses[1]
    alternative = jnp.logaddexp(first + nn.log_sigmoid(odds), second + nn.log_sigmoid(-odds))
    value = alternative - null
    return jnp.where(jnp.abs(null) < _LARGEST_CANCELLATION * (1 + jnp.abs(value)), value, jnp.nan)


def probability_positive(likelihood: Likelihood, prior: StudentPrior, interval: Array) -> Array:
    """P(δ > 0 | data) under the prior cut to the interval; a tiny one keeps its digits."""
    sides = jnp.stack([jnp.minimum(interval, 0), jnp.maximum(interval, 0)])
    whole = prior.within(interval)

    def score(side: Array) -> tuple[Array, Array]:
        posterior = Posterior.of(likelihood, prior.within(side))
        return _log_integral(posterior), whole.log_density(posterior.prior.anchor - whole.anchor)

    (negative, positive), (negative_unit, positive_unit) = _by_region(score, sides, prior.scale)
    return nn.sigmoid((positive - negative) + (positive_unit - negative_unit))


def quantiles(likelihood: Likelihood, prior: StudentPrior, interval: Array, levels: Array) -> Array:
    """Posterior quantiles under the prior cut to the interval, with the levels as first axis."""
    posterior = Posterior.of(likelihood, prior.within(interval))
    route = posterior.route()
    zeros = jnp.zeros_like(route.height)

    def add_to_leg(masses: list[Array], panel: Panel) -> list[Array]:
        mass = _mass(posterior, route, panel.start, panel.end)
        return [total + jnp.where(panel.leg == leg, mass, 0) for leg, total in enumerate(masses)]

    legs, completed = posterior.fold(route, add_to_leg, [zeros] * LEGS)
    total = sum(legs)

    def solve(level: Array) -> Array:
        target = level * total
        is_low = target < legs[0] + legs[1]
        rest = target - jnp.where(is_low, legs[0], total - legs[3])
        return _offset_after(
            posterior, route, jnp.where(is_low, route.modes[0], route.modes[1]), rest
        )

    return jnp.where(completed, posterior.origin + lax.map(solve, levels), jnp.nan)


class _Search(NamedTuple):
    steps: Array
    offset: Array
    rest: Array  # the mass still to pass from there
    lower: Array
    upper: Array
    end: Array  # of the next step, and the answer once done
    done: Array


def _offset_after(posterior: Posterior, route: Route, start: Array, mass: Array) -> Array:
    """The offset that has this much mass between the start and itself; below it if negative.

    Each step would be exact if the log density were linear. It is at most a panel long, and
    where it would leave the bracket that earlier steps have found, it halves that instead.
    """

    def propose(offset: Array, rest: Array, lower: Array, upper: Array) -> tuple[Array, Array]:
        point, log_density = posterior.survey(offset), posterior.log_density(offset)
        flat = rest * jnp.exp(jnp.where(route.coarse, 0, route.height - log_density))
        change = jnp.where(route.coarse, 0, flat * point.slope)
        step = flat * jnp.where(jnp.abs(change) < 1e-12, 1, log1p(change) / change)
        longest = posterior.step(point, jnp.sign(rest))
        step = jnp.where(jnp.abs(step) < longest, step, jnp.sign(rest) * longest)
        # Rounding in the densities can ask for more mass than there is.
        exhausted = (rest * mass > 0) & (log_density < route.floor)
        end = jnp.where(exhausted | (rest == 0), offset, offset + step)
        is_last = (jnp.abs(step) < _LAST_STEP * point.width) | (end == offset)
        inside = (lower < end) & (end < upper)
        end = jnp.where(inside | is_last, jnp.clip(end, lower, upper), (lower + upper) / 2)
        failed = jnp.isnan(step)  # as beyond a table's cells
        return jnp.where(failed, jnp.nan, end), failed | is_last | (end == lower) | (end == upper)

    def advance(state: _Search) -> _Search:
        steps, offset, rest, lower, upper, end, done = state
        rest -= jnp.sign(end - offset) * _mass(posterior, route, offset, end)
        lower, upper = jnp.where(rest > 0, end, lower), jnp.where(rest > 0, upper, end)
        following, is_last = propose(end, rest, lower, upper)
        following = jnp.where(done, end, following)
        return _Search(steps + 1, end, rest, lower, upper, following, done | is_last)

    ends = posterior.ends()
    bracket = jnp.where(mass > 0, start, ends[0]), jnp.where(mass > 0, ends[1], start)
    first = _Search(jnp.int32(0), start, mass, *bracket, *propose(start, mass, *bracket))
    last = lax.while_loop(lambda s: (s.steps < MOST_STEPS) & ~s.done.all(), advance, first)
    return jnp.where(last.done, last.end, jnp.nan)


def _by_region(
    score: Callable[[Array], tuple[Array, Array]], regions: Array, like: Array
) -> tuple[Array, Array]:
    """Each region's two logs, of which the second says that an empty region has no mass."""

    def skip(_: Array) -> tuple[Array, Array]:
        return jnp.zeros_like(like), jnp.full_like(like, _LOG_NO_MASS)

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
    length = end - start

    def add_node(total: Array, node: tuple[Array, Array]) -> tuple[Array, None]:
        place, weight = node
        exponent = posterior.log_density(start, place * length)
        exponent -= jnp.where(route.coarse, lax.stop_gradient(exponent), route.height)
        return total + weight * jnp.exp(exponent), None

    nodes = jnp.asarray((_NODES + 1) / 2), jnp.asarray(_WEIGHTS / 2)
    return jnp.abs(length) * lax.scan(add_node, jnp.zeros_like(length), nodes)[0]
