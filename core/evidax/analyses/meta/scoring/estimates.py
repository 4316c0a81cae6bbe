"""Posterior estimates from fitted models: quantiles of d and τ, predictions, shrunken effects."""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import expit, ndtri, sici

from evidax.analyses.meta.kernels import normal_mean, prediction
from evidax.analyses.meta.kernels.groups import group_and_place
from evidax.analyses.meta.kernels.heterogeneity import Lattice
from evidax.analyses.meta.kernels.normal_mean import Form
from evidax.analyses.meta.scoring.models import FittedModels, fit
from evidax.analyses.meta.scoring.nodes import TILE, MetaModel, evaluate
from evidax.analyses.meta.scoring.sets import StudySets
from evidax.engine.batching import batched
from evidax.engine.ragged import RaggedStudies, ragged
from evidax.engine.slopes import Sloped, slope_of, value_of
from evidax.numerics.moments import Moments
from evidax.numerics.quantiles import Distribution, quantiles
from evidax.numerics.runs import Runs
from evidax.numerics.truncated_normal import excess_moments
from evidax.spec.columns import Floats, Indices

_NODE_BATCHES = (512, 4096)
_NEGLIGIBLE_SHARE = 1e-11
_DEEPER = 1e5  # see `for_new_study`; what is left unresolved has a probability of about 1e-8
_LOWEST_LOG_RATIO = -120.0  # no quantile of a positive d is further below its mean


class Mixture(NamedTuple):
    """Each set's posterior of d, as a mixture over τ. Components come set after set."""

    form: Form
    owner: Indices
    share: Floats
    tau: Floats
    given: Floats  # a row per component: the estimate, its variance, the log integral, the prior
    weight: Floats  # of `normal_mean.fold_posterior`: 1 within the rules' errors
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, model: MetaModel, sets: StudySets, fitted: FittedModels) -> "Mixture":
        """With both the fixed and the random effect model, whose shares each sum to 1."""
        nodes, every = fitted.nodes, np.arange(len(sets.group))
        tile, cell = np.nonzero(~(fitted.shares <= _NEGLIGIBLE_SHARE))  # a NaN stays
        owner = np.append(every, nodes.owner[tile])
        order = np.argsort(owner, kind="stable")

        def joined(fixed: Floats, random: Floats) -> Floats:
            return np.append(fixed, random[tile, cell])[order]

        tau, *given = (
            joined(getattr(nodes.fixed, name), getattr(nodes.terms, name))
            for name in ("tau", "estimate", "variance", "log_integral")
        )
        table = np.column_stack([*given, model.effect_prior.take(sets.group[owner[order]], 0)])
        share = joined(np.ones(len(every)), fitted.shares)
        return cls(model.form, owner[order], share, tau, table, *_moments(table, form=model.form))

    def with_fixed_share(self, fixed_share: Floats) -> "Mixture":
        """The two models, mixed in that proportion for each set."""
        of_fixed = fixed_share[self.owner]
        share = self.share * np.where(self.tau == 0, of_fixed, 1 - of_fixed)
        kept = np.flatnonzero(~(share <= _NEGLIGIBLE_SHARE))
        _, *parts = self._replace(share=share)
        return Mixture(self.form, *(np.take(part, kept, 0) for part in parts))


def fixed_share(fitted: FittedModels) -> Floats:
    """The fixed effect model's posterior probability, given that there is an effect."""
    return np.asarray(expit(fitted.evidence.fixed_effect - fitted.evidence.random_effect))


def for_new_study(model: MetaModel, sets: StudySets, gradient: bool) -> Mixture:
    """The random effect model's posterior, on nodes that stay even in log τ much nearer to zero.

    A new study's distribution changes with τ on the scale of d's posterior, or of its edge at a
    cut. That can be far finer than the standard errors, which are all that the fit allows for.
    """
    lattice = Lattice(*model.lattice.T)
    added = np.ceil(np.log(2 * _DEEPER) / lattice.step)
    deeper = lattice._replace(unit=lattice.unit / _DEEPER, length=lattice.length + added)
    model = model._replace(lattice=np.stack(deeper, 1))
    posterior = Mixture.of(model, sets, fit(model, sets, gradient))
    return posterior.with_fixed_share(np.zeros(len(sets.group)))


def effect_quantiles(
    posterior: Mixture, levels: Sequence[float], *, of_new_study: bool = False
) -> Floats:
    """Quantiles of d, or of a new study's true effect: an array of (levels, sets)."""
    form, owner, share = posterior[:3]
    sizes, weight = np.bincount(owner), share / posterior.weight
    starts, tau = sizes.cumsum() - sizes, posterior.tau * of_new_study
    mean = np.add.reduceat(share * posterior.mean, starts)
    squares = posterior.variance + tau**2 + (posterior.mean - mean[owner]) ** 2
    spread = np.add.reduceat(share * np.sqrt(squares), starts)
    # Only where d is cut does a new study need a kernel of its own.
    is_cut_sum = of_new_study and form.is_positive

    def of_effect(x: Floats, sets: Indices) -> tuple[Floats, Floats]:
        row, parts = _parts_of(sets, sizes)
        given = posterior.given.take(parts, 0)
        both = _tail(x[row], tau[parts], given, form=form, is_cut_sum=is_cut_sum)
        firsts = sizes[sets].cumsum() - sizes[sets]
        tail, slope = (
            np.add.reduceat(of(both) * weight[parts], firsts) for of in (value_of, slope_of)
        )
        return 1 - tail, -slope

    # By Markov's inequality, a quantile is within this many spreads, or if positive, means.
    reach = 2 / min(min(levels), 1 - max(levels))
    if of_new_study or not form.is_positive:
        return _at_levels(
            of_effect, levels, mean, spread, mean - reach * spread, mean + reach * spread
        )

    def of_log_ratio(y: Floats, sets: Indices) -> tuple[Floats, Floats]:
        x = mean[sets] * np.exp(y)
        probability, density = of_effect(x, sets)
        return probability, density * x

    # The guess is from the lognormal distribution with that mean and spread.
    sd = np.sqrt(np.log1p((spread / mean) ** 2))
    found = _at_levels(of_log_ratio, levels, -sd * sd / 2, sd, _LOWEST_LOG_RATIO, np.log(reach))
    return np.asarray(mean * np.exp(found))


def tau_quantiles(
    model: MetaModel, sets: StudySets, fitted: FittedModels, levels: Sequence[float], gradient: bool
) -> Floats:
    """Quantiles of τ under the random-effects model: an array of (levels, sets).

    At half the step that integrates the density, sinc functions interpolate it as closely.
    `gradient` is that of the fit, whose compiled kernel then serves here too.
    """
    counts = ~(fitted.shares <= _NEGLIGIBLE_SHARE).all(1)
    start = (fitted.nodes.place[counts, :1] - 0.5 + [0, TILE / 2]).ravel()
    nodes = evaluate(model, sets, fitted.nodes.owner[counts].repeat(2), start, 0.5, gradient)
    share, sizes = nodes.log_sum_and_shares(nodes.terms.log_effect)[1], np.bincount(nodes.owner)

    def of_place(place: Floats, which: Indices) -> tuple[Floats, Floats]:
        row, tiles = _parts_of(which, sizes)
        # The density is even about the lattice's start, or else negligible there.
        phases = [2 * np.pi * (place[row, None] + sign * nodes.place[tiles]) for sign in (-1, 1)]
        steps, bumps = sum(sici(p)[0] for p in phases), sum(np.sinc(p / np.pi) for p in phases)
        below, density = (np.bincount(row, np.vecdot(share[tiles], f)) for f in (steps, bumps))
        return below / np.pi, np.multiply(2, density)

    mean = nodes.sum(share * nodes.place)
    sd = np.sqrt(nodes.sum(share * (nodes.place - mean[nodes.owner, None]) ** 2))
    place = _at_levels(of_place, levels, mean, sd, 0.0, nodes.max(nodes.place) + 1)
    return np.asarray(model.lattice_of(sets.group).tau(place))


def _at_levels(
    distribution: Distribution,
    levels: Sequence[float],
    centre: Floats,
    sd: Floats,
    lower: Floats | float,
    upper: Floats | float,
) -> Floats:
    """Each set's quantiles between the bounds, starting from those of a normal distribution."""
    level = np.array(levels)[:, None]
    guess = centre + sd * ndtri(level)
    guess = np.where((guess > lower) & (guess < upper), guess, centre)
    searches = (a.ravel() for a in np.broadcast_arrays(level, guess, lower, upper))
    found = quantiles(lambda x, which: distribution(x, which % len(centre)), *searches)
    return found.reshape(guess.shape)


def _parts_of(sets: Indices, sizes: Indices) -> tuple[Indices, Indices]:
    """For each part of these sets: where its set is among them, and where it is among all parts."""
    row, place = group_and_place(sizes[sets])
    return row, (sizes.cumsum() - sizes)[sets][row] + place


def shrunken_effects(posterior: Mixture, studies: RaggedStudies) -> tuple[Floats, Floats]:
    """The posterior mean and sd of the true effect of each study, set after set."""
    columns = posterior.share, posterior.tau, posterior.mean, posterior.variance
    components = RaggedStudies.consecutive(np.bincount(posterior.owner), *columns)
    group, place = group_and_place(studies.size)
    own = (column[studies.start[group] + place] for column in studies.columns)
    _, mean, variance = _shrink(components.take(group), *own)
    return mean, np.sqrt(variance)


@batched(_NODE_BATCHES)
def _tail(x: Array, tau: Array, given: Array, *, form: Form, is_cut_sum: bool) -> Sloped:
    """Pr[d + τe > x], and its slope in x."""

    def add(total: Sloped, weight: Array, z: Array, sd: Array) -> Sloped:
        per_sd = 1 / sd
        if not form.is_positive:
            tail, density = prediction.uncut(x * per_sd, z, tau * per_sd)
        elif is_cut_sum:
            tail, density = prediction.cut_sum(x * per_sd, z, tau * per_sd)
        else:
            tail, density = prediction.cut(x * per_sd, z)
        return total + Sloped.of(weight * tail, -weight * density * per_sd)

    return normal_mean.fold_posterior(
        add, Sloped.of(*jnp.zeros((2, *x.shape))), *given.T, form=form
    )


@batched(_NODE_BATCHES)
def _moments(given: Array, *, form: Form) -> Moments:
    """Of d at one τ."""

    def add(moments: Moments, weight: Array, z: Array, sd: Array) -> Moments:
        mean, variance = excess_moments(-z) if form.is_positive else (z, 1.0)
        return moments.merge(Moments(weight, sd * mean, sd * sd * variance))

    return normal_mean.fold_posterior(add, Moments.nothing(given[:, 0]), *given.T, form=form)


@ragged(_NODE_BATCHES)
def _shrink(components: Runs, effect: Array, se: Array) -> Moments:
    """Given d and τ, a true effect is N(B·d + (1 − B)·y, B·τ²), with B = se²/(se² + τ²)."""

    def add(moments: Moments, share: Array, tau: Array, mean: Array, variance: Array) -> Moments:
        inverse = 1 / (se * se + tau * tau)
        pull = se * se * inverse
        centre = pull * mean + tau * tau * inverse * effect
        return moments.merge(Moments(share, centre, pull * (tau * tau + pull * variance)))

    return components.fold(add, Moments.nothing(effect))
