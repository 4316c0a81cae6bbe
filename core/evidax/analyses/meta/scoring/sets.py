"""The sets of studies that get a meta-analysis: whole groups, their beginnings, or all but one.

The dependent estimates of a cluster are first combined into one.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jax import Array

from evidax.analyses.meta.kernels.four_models import Pooled, pool
from evidax.analyses.meta.kernels.groups import group_and_place
from evidax.engine.ragged import RaggedStudies, classes_of_like_size, ragged
from evidax.numerics.runs import Runs
from evidax.spec.columns import NOT_GIVEN, Floats, Indices, number_labels

# Batch sizes, in tiles. A tile is one set at a few values of τ.
TILE_BATCHES = (64, 2048)
_LONGEST_RUN = 128
_TABLE_ENTRIES = 2**15  # running totals are built in tables of about this size, to stay in cache


class StudySets(NamedTuple):
    """`pool(which, tau)` pools set `which[i]` at each τ in `tau[i]`."""

    group: Indices  # whose priors, and whose nodes for τ, each set uses
    pool: Callable[[Indices, Floats], Pooled]

    def take(self, chosen: Indices) -> "StudySets":
        return StudySets(self.group[chosen], lambda which, tau: self.pool(chosen[which], tau))


def whole_groups(studies: RaggedStudies) -> StudySets:
    return StudySets(
        np.arange(len(studies.size)), lambda which, tau: _pool(studies.take(which), tau)
    )


def up_to_each_study(studies: RaggedStudies) -> StudySets:
    group, place = group_and_place(studies.size)
    return StudySets(
        group, lambda which, tau: _running(studies, group[which], tau, place[which] + 1)
    )


def without_each_study(studies: RaggedStudies) -> StudySets:
    """A group's only study has to stay: what is said of that set means nothing."""
    group, place = group_and_place(studies.size)
    before = place + (studies.size[group] == 1)
    return StudySets(
        group,
        lambda which, tau: _running(studies, group[which], tau, before[which], place[which] + 1),
    )


def _pool(studies: RaggedStudies, tau: Floats) -> Pooled:
    """Long runs are halved until they are short, so that a few large groups fill a batch too."""
    long = np.flatnonzero(studies.size > _LONGEST_RUN)
    if not long.size:
        pooled: Pooled = _pool_runs(studies, tau)
        return pooled
    size, second = studies.size.copy(), studies.size[long] // 2
    size[long] -= second
    start = np.append(studies.start, studies.start[long] + size[long])
    halves = _pool(
        RaggedStudies(studies.columns, start, np.append(size, second)), np.r_[tau, tau[long]]
    )
    whole = Pooled(*(part[: len(tau)].copy() for part in halves))
    firsts, seconds = (
        Pooled(*(part[rows] for part in halves)) for rows in (long, np.s_[len(tau) :])
    )
    for part, merged in zip(whole, firsts.merge(seconds), strict=True):
        part[long] = merged
    return whole


@ragged(TILE_BATCHES)
def _pool_runs(studies: Runs, tau: Array) -> Pooled:
    return Pooled(*(part.T for part in pool(studies, tau.T)))


def _running(
    studies: RaggedStudies,
    group: Indices,
    tau: Floats,
    stop: Indices,
    resume: Indices | None = None,
) -> Pooled:
    """For each tile, pool its group's studies before place `stop`, and those from `resume` on.

    The sets of one group share their nodes, so one pass along it serves all that need a tile.
    """
    order = np.lexsort((tau[:, 0], group))
    is_new = (np.diff(group[order]) != 0) | (np.diff(tau[order, 0]) != 0)
    bounds = np.flatnonzero(np.concatenate([[True], is_new, [True]]))
    distinct = order[bounds[:-1]]
    size = studies.size[group[distinct]]
    ends = np.zeros((1 if resume is None else 2, 3, *tau.shape))
    for chosen in classes_of_like_size(size):
        tables = -(-size[chosen].sum() * tau.shape[1] // _TABLE_ENTRIES)
        for some in np.array_split(chosen, min(tables, len(chosen))):
            row, place = group_and_place(bounds[some + 1] - bounds[some])
            tiles = order[bounds[some][row] + place]
            table = _table(studies.take(group[distinct[some]]), tau[distinct[some]])
            ends[0][:, tiles] = _totals(table, stop[tiles], row)
            if resume is not None:
                backwards = [part[::-1] for part in table]
                ends[1][:, tiles] = _totals(backwards, len(table[0]) - resume[tiles], row)

    precision, estimate, misfit = ends[0]
    if resume is not None:
        more, other, its_misfit = ends[1]
        own, theirs = precision / (precision + more), more / (precision + more)
        misfit = misfit + its_misfit + precision * theirs * (estimate - other) ** 2
        precision, estimate = precision + more, own * estimate + theirs * other
    return Pooled(estimate, 1 / precision, -(misfit + np.log(precision)) / 2)


def _table(studies: RaggedStudies, tau: Floats) -> tuple[Floats, Floats, Floats]:
    """Effects, precisions and log variances, as (study, group, τ). Past a group's end, nothing."""
    places = np.arange(studies.size.max())[:, None, None]
    within = places < studies.size[:, None]
    effect, se = (column[studies.start[:, None] + places * within] for column in studies.columns)
    variance = se**2 + tau**2
    return effect, within / variance, within * np.log(variance)


def _totals(table: Sequence[Floats], count: Indices, group: Indices) -> list[Floats]:
    """The precision, estimate and −2·log likelihood there, of groups' first `count` studies."""

    def so_far(terms: Floats) -> Floats:
        return np.cumulative_sum(terms, axis=0, include_initial=True)

    effect, weight, log_variance = table
    precision = so_far(weight)
    variance = 1 / np.maximum(precision, 1e-300)  # where there is no study yet, the estimate is 0
    estimate = so_far(weight * effect) * variance
    surprise = precision[:-1] * variance[1:] * weight * (effect - estimate[:-1]) ** 2
    entries = count * weight.shape[1] + group
    parts = precision, estimate, so_far(surprise + log_variance)
    return [part.reshape(-1, part.shape[-1]).take(entries, 0) for part in parts]


def combine(
    studies: RaggedStudies, labels: Floats, correlation: float
) -> tuple[RaggedStudies, Indices]:
    """An estimate per cluster, in order of first appearance, and each study's cluster.

    A cluster's m estimates are of one true effect, with errors correlated at ρ, so their
    generalised least squares mean holds all that they say. With u = 1/se, its weights are

        u·[ (u − ū)/(1 − ρ) + ū/(1 + (m − 1)ρ) ].
    """
    effect, se = studies.columns
    group, _ = group_and_place(studies.size)
    own = np.where(labels == NOT_GIVEN, -1 - np.arange(len(labels)), labels)
    # Complex numbers serve as pairs: a label joins studies within one group only.
    cluster, distinct = number_labels("cluster", group + 1j * own)
    members = np.bincount(cluster)[cluster]
    u = 1 / se
    mean = np.bincount(cluster, u)[cluster] / members
    weight = u * ((u - mean) / (1 - correlation) + mean / (1 + (members - 1) * correlation))
    precision = np.bincount(cluster, weight)
    estimate = np.bincount(cluster, weight * effect) / precision
    size = np.bincount(distinct.real.astype(np.intp))
    return RaggedStudies.consecutive(size, estimate, 1 / np.sqrt(precision)), cluster
