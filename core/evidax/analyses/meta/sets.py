"""The sets of studies that get a meta-analysis: whole groups, their beginnings, or all but one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jax import Array

from evidax.analyses.ragged import Studies, classes_of_like_size, ragged
from evidax.kernels.pooled import Pooled, pool
from evidax.numerics.runs import Runs
from evidax.vocabulary.columns import Floats, Indices

# Batch sizes, in tiles. A tile is one set at a few values of τ.
TILE_BATCHES = (64, 2048)
_TABLE_ENTRIES = 2**18  # running totals are built in tables of about this size


class Sets(NamedTuple):
    """`pool(which, tau)` pools set `which[i]` at each τ in `tau[i]`."""

    group: Indices  # whose priors, and whose nodes for τ, each set uses
    pool: Callable[[Indices, Floats], Pooled]

    def take(self, chosen: Indices) -> "Sets":
        return Sets(self.group[chosen], lambda which, tau: self.pool(chosen[which], tau))


def whole_groups(studies: Studies) -> Sets:
    return Sets(np.arange(len(studies.size)), lambda which, tau: _pool(studies.take(which), tau))


def up_to_each_study(studies: Studies) -> Sets:
    group, place = group_and_place(studies.size)
    return Sets(group, lambda which, tau: _running(studies, group[which], place[which], tau))


def without_each_study(studies: Studies) -> Sets:
    """A group's only study has to stay: what is said of that set means nothing."""
    group, place = group_and_place(studies.size)
    from_end = studies.size[group] - 1 - place
    backwards = Studies(
        tuple(column[::-1] for column in studies.columns),
        len(group) - studies.start - studies.size,
        studies.size,
    )

    def pool_others(which: Indices, tau: Floats) -> Pooled:
        before, after = (
            _running(run, group[which], np.maximum(others[which] - 1, 0), tau)
            for run, others in ((studies, place), (backwards, from_end))
        )
        ends = [place[which, None] == 0, from_end[which, None] == 0]
        parts = zip(after, before, before.merge(after, np.log), strict=True)
        return Pooled(*(np.select(ends, [a, b], both) for a, b, both in parts))

    return Sets(group, pool_others)


def group_and_place(size: Indices) -> tuple[Indices, Indices]:
    """For consecutive groups of these sizes, each member's group and its place there."""
    group = np.repeat(np.arange(len(size)), size)
    return group, np.arange(len(group)) - (np.cumsum(size) - size)[group]


@ragged(TILE_BATCHES)
def _pool(studies: Runs, tau: Array) -> Pooled:
    return Pooled(*(part.T for part in pool(studies, tau.T)))


def _running(studies: Studies, group: Indices, last: Indices, tau: Floats) -> Pooled:
    """Pool a group's studies up to place `last`, for each tile.

    The sets of one group share their nodes, so one pass along it serves all that need a tile.
    """
    _, distinct, passes = np.unique(group + 1j * tau[:, 0], return_index=True, return_inverse=True)
    size = studies.size[group[distinct]]
    order = np.argsort(passes, kind="stable")
    bounds = np.searchsorted(passes[order], np.arange(len(distinct) + 1))
    pooled = np.empty((len(Pooled._fields), *tau.shape))
    for chosen in classes_of_like_size(size):
        tables = -(-size[chosen].sum() * tau.shape[1] // _TABLE_ENTRIES)
        for some in np.array_split(chosen, min(tables, len(chosen))):
            row, place = group_and_place(bounds[some + 1] - bounds[some])
            tiles = order[bounds[some][row] + place]
            table = _prefixes(studies.take(group[distinct[some]]), tau[distinct[some]])
            pooled[:, tiles] = [part[row, :, last[tiles]] for part in table]
    return Pooled(*pooled)


def _prefixes(studies: Studies, tau: Floats) -> Pooled:
    """Arrays of (groups, τ, last study). Entries past a group's end mean nothing."""
    places = np.minimum(np.arange(studies.size.max()), studies.size[:, None] - 1)
    effect, se = (column[studies.start[:, None] + places][:, None] for column in studies.columns)
    own = se**2 + tau[:, :, None] ** 2
    variance = 1 / np.cumsum(1 / own, -1)
    estimate = np.cumsum(effect / own, -1) * variance
    so_far = Pooled(estimate[..., :-1], variance[..., :-1], 0)
    steps = so_far.merge(Pooled(effect[..., 1:], own[..., 1:], 0), np.log).log_area
    return Pooled(estimate, variance, np.cumulative_sum(steps, axis=-1, include_initial=True))
