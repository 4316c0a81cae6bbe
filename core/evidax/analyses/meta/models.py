"""Fit the four models to sets of studies.

The nodes for τ are those of `kernels.heterogeneity`, but only those that count are visited. A
coarse node stands for a cell of the lattice. A cell is dropped if the integrand there is so low
that no mode can hide in it, and is otherwise split, until the cells are single nodes.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evidax.analyses.batching import batched
from evidax.analyses.meta.sets import TILE_BATCHES, Sets, group_and_place
from evidax.analyses.ragged import Studies
from evidax.kernels import heterogeneity, normal_mean, random_effects
from evidax.kernels.normal_mean import Form
from evidax.kernels.pooled import Pooled
from evidax.kernels.random_effects import Integrals
from evidax.numerics import gamma_bumps
from evidax.numerics.derivatives import value_and_slope
from evidax.vocabulary.columns import Floats, Indices, Mask
from evidax.vocabulary.meta_priors import HeterogeneityFamily
from evidax.vocabulary.meta_result import FACTORS, MODELS

TILE = 4  # a cell splits into this many, which are evaluated together
_FIRST_TILES = 32  # the search starts from at most this many; below that, it would save nothing
_MOST_TILES = 4096  # a set that needs more is NaN
_SET_BATCHES = (256,)
# These bound the memory of one fit: its sets, and the nodes that they could need at worst.
_SETS_AT_ONCE, _NODES_AT_ONCE = 4096, 2**22


@dataclass(frozen=True)
class Model:
    """Each group's priors and nodes. Tables have a row per group, and a column per field."""

    form: Form
    family: HeterogeneityFamily
    effect_prior: Floats
    tau_prior: Floats
    lattice: Floats

    @classmethod
    def of(
        cls,
        studies: Studies,
        fewest: Indices,
        form: Form,
        family: HeterogeneityFamily,
        effect_prior: Floats,
        tau_prior: Floats,
    ) -> "Model":
        """With nodes that serve any `fewest` or more of a group's studies."""
        effect, se = studies.columns
        scale, location, _ = effect_prior.T
        lowest, highest = (f.reduceat(effect, studies.start) for f in (np.minimum, np.maximum))
        extent = heterogeneity.Extent(
            fewest,
            studies.size,
            np.minimum.reduceat(se, studies.start),
            np.add.reduceat(effect**2 + se**2, studies.start),
            np.ptp([lowest, highest, location, np.zeros_like(location)], axis=0),
            scale,
            location,
        )
        lattice = _lattice(np.stack(extent, 1), tau_prior, family=family)
        return cls(form, family, effect_prior, tau_prior, lattice)

    def portions(self, sets: Sets) -> list[Sets]:
        """The sets in order, in parts that are small enough to fit at once."""
        length = heterogeneity.Lattice(*self.lattice[sets.group].T).length
        nodes = np.clip(length, _NODES_AT_ONCE / _SETS_AT_ONCE, TILE * _MOST_TILES)
        portion = (np.cumsum(nodes) - nodes) // _NODES_AT_ONCE
        cuts = np.flatnonzero(np.diff(portion)) + 1
        return [sets.take(some) for some in np.split(np.arange(len(nodes)), cuts)]

    def with_half_the_step(self) -> "Model":
        lattice = heterogeneity.Lattice(*self.lattice.T)
        finer = lattice._replace(step=lattice.step / 2, length=lattice.length * 2)
        return replace(self, lattice=np.stack(finer, 1))


class Nodes(NamedTuple):
    """Tiles of nodes for τ, set after set. All but `owner` have the shape (tiles, TILE)."""

    owner: Indices  # each set has at least one tile
    place: Floats  # in the lattice
    tau: Floats
    pooled: Pooled
    log_null: Floats  # the terms of the two random models' integrals
    log_effect: Floats
    # With gradient, the terms' slopes in the effect's scale (only `log_effect`'s) and in τ's.
    slopes: tuple[Floats, ...]

    @property
    def starts(self) -> Indices:
        """Each set's first tile."""
        return np.flatnonzero(np.diff(self.owner, prepend=-1))

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values.ravel(), self.starts * TILE)

    def max(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values.ravel(), self.starts * TILE)

    def log_sum_and_shares(self, terms: Floats) -> tuple[Floats, Floats]:
        peak = self.max(terms)
        scaled = np.exp(terms - peak[self.owner, None])
        total = self.sum(scaled)
        return peak + np.log(total), scaled / total[self.owner, None]


class Fit(NamedTuple):
    values: dict[str, Floats]  # fields of the result
    fixed: Pooled
    nodes: Nodes


def fit(model: Model, sets: Sets, gradient: bool = False) -> Fit:
    """The Bayes factors and the models' probabilities for each set."""
    nodes = nodes_that_count(model, sets, gradient)
    random_null, null_shares = nodes.log_sum_and_shares(nodes.log_null)
    random_effect, effect_shares = nodes.log_sum_and_shares(nodes.log_effect)

    prior = model.effect_prior[sets.group]
    fixed = sets.pool(np.arange(len(prior)), np.zeros((len(prior), TILE)))
    fixed_effect, *_, fixed_slope = _given_tau(*fixed, prior, form=model.form, gradient=gradient)
    fixed = Pooled(*(part[:, 0] for part in fixed))
    mass, mass_slope = _prior_mass(prior, is_positive=model.form.is_positive)
    integrals = Integrals(fixed_effect[:, 0], random_null, random_effect, mass)

    zero = np.zeros(len(prior))
    directions = {"": Integrals(zero, zero, zero, zero)}
    if gradient:
        in_scale, in_tau = nodes.slopes
        directions = {
            "scale": Integrals(
                fixed_slope[:, 0], zero, nodes.sum(effect_shares * in_scale), mass_slope
            ),
            "heterogeneity_scale": Integrals(
                zero, nodes.sum(null_shares * in_tau), nodes.sum(effect_shares * in_tau), zero
            ),
        }
    values: dict[str, Floats] = {}
    for scale, direction in directions.items():
        tables = (np.stack(parts, 1) for parts in (fixed, integrals, direction))
        factors, probabilities, slopes = _compare(*tables, is_positive=model.form.is_positive)
        if gradient:
            values |= {f"d{name}_d{scale}": s for name, s in zip(FACTORS, slopes, strict=True)}
    values |= dict(zip(FACTORS, factors, strict=True))
    values |= {f"probability_{name}": p for name, p in zip(MODELS, probabilities.T, strict=True)}
    return Fit(values, fixed, nodes)


def nodes_that_count(model: Model, sets: Sets, gradient: bool = False) -> Nodes:
    """All nodes that add to either random model's integral, and some of their neighbours."""
    lattice = heterogeneity.Lattice(*model.lattice[sets.group].T)
    splits = np.ceil(np.log2(lattice.length / (_FIRST_TILES * TILE)) / np.log2(TILE))
    width = TILE ** np.maximum(splits, 0)  # of each set's cells, in nodes
    owner, tile = group_and_place(np.ceil(lattice.length / (TILE * width)).astype(np.intp))
    start = tile * TILE * width[owner]
    lost = np.zeros(len(width), bool)

    # Sets whose first cells are narrow wait, so that all reach single nodes in the same round.
    while (widest := width.max()) > 1:
        active = width[owner] == widest
        coarse = _evaluate(model, sets, owner[active], start[active], widest, gradient=False)
        kept = np.zeros((len(owner), TILE), bool)
        kept[:, 0] = True  # a waiting tile goes on as it is
        kept[active] = _may_count(coarse, lattice, widest)
        lost[coarse.owner[np.isnan(coarse.log_effect).any(1)]] = True
        lost |= np.bincount(owner, kept.sum(1)) > _MOST_TILES
        kept[lost[owner]] = False
        kept[np.searchsorted(owner, np.flatnonzero(lost)), 0] = True  # to carry the NaN
        tile, cell = np.nonzero(kept)
        owner, start = owner[tile], start[tile] + cell * widest
        width[width == widest] /= TILE

    nodes = _evaluate(model, sets, owner, start, 1.0, gradient)
    nodes.log_effect[lost[owner]] = np.nan
    return nodes


def _may_count(cells: Nodes, lattice: heterogeneity.Lattice, width: float) -> Mask:
    """Which cells may hold a node that adds to either integral."""
    tiles = np.diff(cells.starts, append=len(cells.owner))
    sets = cells.owner[cells.starts]
    # From a cell's middle to its edge, log τ² changes by no more than `step · width`.
    depth = _depth(lattice.sharpness[sets], lattice.step[sets] * width)
    kept = np.zeros(cells.tau.shape, bool)
    for terms in (cells.log_null, cells.log_effect):
        kept |= terms >= np.repeat(cells.max(terms) - depth, tiles)[:, None]
    return kept


def _evaluate(
    model: Model, sets: Sets, owner: Indices, start: Floats, width: float, gradient: bool
) -> Nodes:
    """The middles of the cells of tiles that begin at `start`."""
    group = sets.group[owner]
    place = start[:, None] + width * (np.arange(TILE) + 0.5)
    lattice, tau_prior, effect_prior = (
        table.take(group, 0) for table in (model.lattice, model.tau_prior, model.effect_prior)
    )
    tau, log_weight, in_tau = _weights(place, lattice, tau_prior, family=model.family)
    pooled = sets.pool(owner, tau)
    _, null, effect, in_scale = _given_tau(
        *pooled, effect_prior, form=model.form, gradient=gradient
    )
    slopes = (in_scale, in_tau) if gradient else ()
    return Nodes(owner, place, tau, pooled, null + log_weight, effect + log_weight, slopes)


_depth = batched(_SET_BATCHES)(gamma_bumps.depth_beyond_reach)


@batched(_SET_BATCHES)
def _lattice(extent: Array, prior: Array, *, family: HeterogeneityFamily) -> Array:
    arguments = heterogeneity.Extent(*extent.T), heterogeneity.Prior(*prior.T)
    return jnp.stack(heterogeneity.lattice(*arguments, family), 1)


@batched(TILE_BATCHES)
def _weights(
    place: Array, lattice: Array, prior: Array, *, family: HeterogeneityFamily
) -> tuple[Array, Array, Array]:
    """τ, the log of its weight under the prior, and the slope of that in the prior's scale."""
    tau, log_weight = heterogeneity.Lattice(*lattice.T).nodes(place.T)
    scale, shape = prior.T
    log_density, slope = value_and_slope(
        lambda scale: heterogeneity.log_density(tau, heterogeneity.Prior(scale, shape), family),
        scale,
    )
    return tau.T, (log_weight + log_density).T, slope.T


@batched(TILE_BATCHES)
def _given_tau(
    estimate: Array, variance: Array, log_area: Array, prior: Array, *, form: Form, gradient: bool
) -> tuple[Array | None, ...]:
    """The integral over d, both log likelihoods, and with gradient the integral's slope."""
    pooled, (scale, *others) = Pooled(estimate.T, variance.T, log_area.T), prior.T

    def of_scale(scale: Array) -> Array:
        prior = normal_mean.Prior(scale, *others)
        return normal_mean.log_integral(pooled.estimate, pooled.variance, prior, form)

    integral, slope = value_and_slope(of_scale, scale) if gradient else (of_scale(scale), None)
    null, effect = random_effects.log_likelihoods(pooled, integral, form.is_positive)
    return integral.T, null.T, effect.T, None if slope is None else slope.T


@batched(_SET_BATCHES, shared=("is_positive",))
def _prior_mass(prior: Array, *, is_positive: Array) -> tuple[Array, Array]:
    scale, *others = prior.T
    return value_and_slope(
        lambda scale: normal_mean.log_prior_mass(normal_mean.Prior(scale, *others), is_positive),
        scale,
    )


@batched(_SET_BATCHES, shared=("is_positive",))
def _compare(fixed: Array, integrals: Array, slopes: Array, *, is_positive: Array) -> Any:
    """Bayes factors, probabilities, and the factors' slopes given those of the integrals."""
    factors, changes, probabilities = jax.jvp(
        lambda integrals: random_effects.compare(
            Pooled(*fixed.T), Integrals(*integrals.T), is_positive
        ),
        (integrals,),
        (slopes,),
        has_aux=True,
    )
    return factors, probabilities, changes
