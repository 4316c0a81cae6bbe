"""Posterior estimates from fitted models: quantiles of d and τ, predictions, shrunken effects."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import elementwise
from scipy.special import expit, ndtri, sici

from evidax.analyses.batching import batched
from evidax.analyses.meta.models import TILE, Fit, Model, nodes_that_count
from evidax.analyses.meta.sets import Sets, group_and_place
from evidax.analyses.ragged import Studies, ragged
from evidax.kernels import heterogeneity, normal_mean, prediction
from evidax.kernels.normal_mean import Form
from evidax.numerics.runs import Runs
from evidax.numerics.truncated_normal import excess_moments
from evidax.vocabulary.columns import Floats, Indices

_NODE_BATCHES = (256, 4096)
_NEGLIGIBLE_SHARE = 1e-11
# Quantiles are sought among the nodes with this share or more, and this many sds around them.
_BRACKETING_SHARE, _BRACKETING_SDS = 1e-9, 8.0
_PROBIT_TOLERANCE = 1e-8  # a quantile is found to about this many posterior sds


class Mixture(NamedTuple):
    """Each set's posterior of d, as a mixture over τ. Components come set after set."""

    owner: Indices
    share: Floats
    tau: Floats
    estimate: Floats
    variance: Floats
    prior: Floats

    def take(self, chosen: Indices) -> "Mixture":
        return Mixture(*(part[chosen] for part in self))  # type: ignore[arg-type]

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.owner)


def mixture(model: Model, sets: Sets, fit: Fit, fixed_share: Floats | float | None) -> Mixture:
    """The fixed and random models' posteriors, mixed; by default, by their probabilities."""
    nodes, every = fit.nodes, np.arange(len(sets.group))
    if fixed_share is None:
        log_bf = {
            name: fit.values[f"log_bf_{name}"] for name in ("fixed", "random", "heterogeneity")
        }
        # Each family's share of its own evidence that lies with its effect model, as a log.
        fixed, random = (-np.logaddexp(0, -log_bf[name]) for name in ("fixed", "random"))
        fixed_share = expit(fixed - random - log_bf["heterogeneity"])
    of_fixed = np.broadcast_to(fixed_share, every.shape)
    of_random = nodes.log_sum_and_shares(nodes.log_effect)[1] * (1 - of_fixed)[nodes.owner, None]
    owner = np.append(every, np.repeat(nodes.owner, TILE))
    share = np.append(of_fixed, of_random)
    kept = np.flatnonzero((share > _NEGLIGIBLE_SHARE) | np.isnan(share))
    whole = Mixture(
        owner,
        share,
        np.append(np.zeros(len(every)), nodes.tau),
        np.append(fit.fixed.estimate, nodes.pooled.estimate),
        np.append(fit.fixed.variance, nodes.pooled.variance),
        model.effect_prior[sets.group[owner]],
    )
    return whole.take(kept[np.argsort(owner[kept], kind="stable")])


def effect_quantiles(
    posterior: Mixture, form: Form, levels: Sequence[float], *, of_new_study: bool = False
) -> Floats:
    """Quantiles of d, or of a new study's true effect: an array of (levels, sets)."""
    sizes = posterior.sizes
    starts = np.cumsum(sizes) - sizes
    reach = _BRACKETING_SDS * (np.sqrt(posterior.variance) + of_new_study * posterior.tau)
    reach[posterior.share < _BRACKETING_SHARE] = 0
    # The posterior lies between the data, the prior's centre and the cut, give or take the reach.
    centres = [posterior.estimate, posterior.prior[:, 1], np.zeros_like(reach)]
    lower = np.minimum.reduceat(np.min(centres, 0) - reach, starts)
    upper = np.maximum.reduceat(np.max(centres, 0) + reach, starts)
    if form.is_positive and not of_new_study:
        lower = np.zeros_like(lower)

    def below(x: Floats, which: Indices) -> Floats:
        row, place = group_and_place(sizes[which])
        _, share, *columns = posterior.take(starts[which][row] + place)
        above = _exceeds(x[row], *columns, form=form, of_new_study=of_new_study)
        return np.asarray(1 - np.bincount(row, share * above))

    return _invert(below, lower, upper, levels)


def tau_quantiles(model: Model, sets: Sets, levels: Sequence[float]) -> Floats:
    """Quantiles of τ under the random-effects model: an array of (levels, sets).

    At half the step that integrates the density, sinc functions interpolate it as closely.
    """
    model = model.with_half_the_step()
    nodes = nodes_that_count(model, sets)
    share = nodes.log_sum_and_shares(nodes.log_effect)[1]
    starts, sizes = nodes.starts, np.bincount(nodes.owner)

    def below(place: Floats, which: Indices) -> Floats:
        row, within = group_and_place(sizes[which])
        tiles = starts[which][row] + within
        # The density is even about the lattice's start, or else negligible there.
        to_node, to_image = (
            sici(np.pi * (place[row, None] - sign * nodes.place[tiles]))[0] for sign in (1, -1)
        )
        return np.bincount(row, (share[tiles] * (to_node + to_image)).sum(1)) / np.pi

    place = _invert(below, np.zeros(len(sizes)), nodes.max(nodes.place) + 1, levels)
    lattice = heterogeneity.Lattice(*model.lattice[sets.group].T)
    return np.asarray(lattice.unit * np.sinh(lattice.first + lattice.step * place))


def _invert(
    below: Callable[[Floats, Indices], Floats],
    lower: Floats,
    upper: Floats,
    levels: Sequence[float],
) -> Floats:
    """Where each set's distribution function, `below(x, sets)`, reaches each level."""

    def miss(x: Floats, which: Floats, probit: Floats) -> Floats:
        # On the probit scale, a posterior that is nearly normal is nearly a straight line.
        probability = below(x.ravel(), which.ravel().astype(np.intp)).reshape(x.shape)
        return np.asarray(ndtri(np.clip(probability, 1e-12, 1 - 1e-12)) - probit)

    arguments = (np.arange(len(lower)), ndtri(levels)[:, None])
    tolerances = {"fatol": _PROBIT_TOLERANCE}
    root = elementwise.find_root(miss, (lower, upper), args=arguments, tolerances=tolerances)
    return np.where(root.success, root.x, np.nan)


def shrunken_effects(posterior: Mixture, form: Form, studies: Studies) -> tuple[Floats, Floats]:
    """The posterior mean and sd of the true effect of each study, set after set."""
    moments = _moments(posterior.estimate, posterior.variance, posterior.prior, form=form)
    components = Studies.consecutive(posterior.sizes, posterior.share, posterior.tau, *moments)
    group, place = group_and_place(studies.size)
    own = (column[studies.start[group] + place] for column in studies.columns)
    mean, sd = _shrink(components.take(group), *own)
    return mean, sd


@batched(_NODE_BATCHES)
def _exceeds(
    x: Array,
    tau: Array,
    estimate: Array,
    variance: Array,
    prior: Array,
    *,
    form: Form,
    of_new_study: bool,
) -> Array:
    def tail(z: Array, sd: Array) -> tuple[Array]:
        spread = tau / sd if of_new_study else None
        return (prediction.exceeds(x / sd, z, spread, is_positive=form.is_positive),)

    return normal_mean.posterior_means(estimate, variance, normal_mean.Prior(*prior.T), form, tail)[
        0
    ]


@batched(_NODE_BATCHES)
def _moments(estimate: Array, variance: Array, prior: Array, *, form: Form) -> tuple[Array, Array]:
    """The posterior mean and variance of d at one τ."""

    def about(centre: Array) -> tuple[Array, ...]:
        def powers(z: Array, sd: Array) -> tuple[Array, Array]:
            mean, spread = excess_moments(-z) if form.is_positive else (z, 1.0)
            return sd * mean, (sd * mean - centre) ** 2 + sd * sd * spread

        return normal_mean.posterior_means(
            estimate, variance, normal_mean.Prior(*prior.T), form, powers
        )

    mean, _ = about(estimate)
    return mean, about(mean)[1]


@ragged(_NODE_BATCHES)
def _shrink(components: Runs, effect: Array, se: Array) -> tuple[Array, Array]:
    """Given d and τ, a true effect is N(B·d + (1 − B)·y, B·τ²), with B = se²/(se² + τ²)."""

    def given(tau: Array, mean: Array, variance: Array) -> tuple[Array, Array]:
        inverse = 1 / (se * se + tau * tau)
        pull = se * se * inverse
        return pull * mean + tau * tau * inverse * effect, pull * (tau * tau + pull * variance)

    def squared_deviation(share: Array, *component: Array) -> Array:
        centre, variance = given(*component)
        return share * (variance + jnp.square(centre - mean))

    total: Array = components.sum(lambda share, *_: share)
    mean = components.sum(lambda share, *component: share * given(*component)[0]) / total
    return mean, jnp.sqrt(components.sum(squared_deviation))
