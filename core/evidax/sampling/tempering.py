"""Probabilities that are too small to count, by herding the chains into the region.

With U(θ) half the sum of the squared distances by which θ is beyond a cell's walls, stage k samples
p(θ)·exp(−λₖU), from λ = 0 up. Bridge sampling gives the ratio of each stage's mass to the one
before, and the last stage has enough draws in the cell, where U = 0, to count them.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from evidax.sampling.chains import Row, sample_rows
from evidax.sampling.counting import Counted, count
from evidax.sampling.diagnostics import effective_size
from evidax.sampling.sampler import Sampler, Steps
from evidax.spec.columns import Floats
from evidax.spec.hypotheses.walls import Region, log_union
from evidax.spec.sampling import SamplerOptions

_FEW_HITS = 100  # with fewer, the log of a count is skewed, and tempering is far more precise
ENOUGH_INSIDE = 0.1  # stiffer walls would cost more in mixing than they gain in hits
# Weights are as even as this when neighbouring stages are 1.4 standard deviations apart. If those
# of the later stage are far less even, it has found mass that the earlier one never saw.
_EVENNESS, _LEAST_EVENNESS = 0.6, 0.1
_MOST_STAGES = 60  # these reach about 1e-300 in a normal tail
_LOG_NEGLIGIBLE = math.log(1e-3)  # a piece with less than this share of the others is left out
_WALLS_AT_ONCE = 16  # walls are padded to a multiple of this, so that few sizes are compiled
_MOST_SHIFT, _MOST_STRETCH = 0.5, 1.5  # between the quartiles of two runs on one posterior

Measure = Callable[[Region], tuple[float, float]]


class _Piece(NamedTuple):
    log_probability: float
    error: float
    draws: Floats | None


class Tempering:
    """The distribution that a sampler gives to its tracked quantities, on one row of data."""

    def __init__(self, sampler: Sampler, row: Row, options: SamplerOptions, width: int) -> None:
        self._sampler, self._row, self._options, self._width = sampler, row, options, width

    def log_probability(self, region: Region) -> tuple[float, float]:
        """With its standard error. Both are NaN if a stage's draws cannot be trusted."""
        if (cells := self._cells(region)) is None:
            return math.nan, math.nan
        log, error = -math.inf, 0.0
        for cell in cells:
            if (piece := self._temper(cell, negligible=log + _LOG_NEGLIGIBLE)) is None:
                return math.nan, math.nan
            pair = np.array([log, piece.log_probability]), np.array([error, piece.error])
            log, error = map(float, log_union(*pair))
        return log, error

    def draws_within(self, region: Region) -> Floats | None:
        """Draws given a region of one cell. Within it, the last stage has the true density."""
        cells = self._cells(region)
        piece = self._temper(cells[0], negligible=-math.inf) if cells else None
        return None if piece is None else piece.draws

    def resembles(self, values: Floats) -> bool:
        """Whether these draws could be of this distribution, by their medians and quartiles."""
        if self._free is None:
            return False
        own, spread = self._free.values, _spread(values)
        shift = np.abs(np.median(own, (0, 1)) - np.median(values, (0, 1)))
        spreads = np.sort([spread, _spread(own)], axis=0)
        return bool(
            np.all((shift <= _MOST_SHIFT * spread) & (spreads[1] <= _MOST_STRETCH * spreads[0]))
        )

    @functools.cached_property
    def _free(self) -> Steps | None:
        """Fresh draws: those that were found to have few hits are a biased choice."""
        return self._stage(np.zeros((1, self._width + 1)))

    def _cells(self, region: Region) -> list[Floats] | None:
        """Its pieces, nearest first, with distances in units of the draws' spread."""
        is_defined = all(np.isfinite(cell).all() for cell in region.cells)
        if not is_defined or self._free is None or (pieces := region.pieces()) is None:
            return None
        values = self._free.values
        with np.errstate(all="ignore"):  # a wall along which nothing varies gives NaN
            cells = [cell / _spread(values @ cell[:, :-1].T)[:, None] for cell in pieces]
            return sorted(cells, key=lambda cell: np.median(_energy(values, cell)))

    def _stage(self, cell: Floats) -> Steps | None:
        walls = np.pad(cell, ((0, -len(cell) % _WALLS_AT_ONCE), (0, 0)))
        row = {"data": self._row, "walls": walls}
        steps = next(sample_rows(self._sampler.walled, [row], self._options))
        return steps if count(steps, []).is_sound[0] else None

    def _temper(self, cell: Floats, negligible: float) -> _Piece | None:
        steps = self._free
        stiffness = step = log_mass = variance = 0.0
        for _ in range(_MOST_STAGES):
            if steps is None or not np.isfinite(energy := _energy(steps.values, cell)).all():
                break
            log_back, back = _normalised(step / 2 * energy)
            if _evenness(back) < _LEAST_EVENNESS:
                break
            log_mass -= log_back
            if log_mass < negligible:
                return _Piece(-math.inf, 0.0, None)
            inside = energy == 0
            if is_last := inside.mean() >= ENOUGH_INSIDE:
                log_on, onward = _normalised(np.where(inside, 0, -np.inf))
            elif step := _next_step(energy):
                log_on, onward = _normalised(-step / 2 * energy)
            else:
                break
            log_mass += log_on
            influence = onward - back  # a stage's draws enter the ratios on both of its sides
            variance += influence.var() / effective_size(influence) if influence.any() else 0
            if is_last:
                return _Piece(log_mass, math.sqrt(variance), steps.values[inside])
            stiffness += step
            steps = self._stage(math.sqrt(stiffness) * cell)
        return None


def with_rare(counted: Counted, regions: Sequence[Region], measure: Measure) -> Counted:
    """One row's count of the regions, with those that had few hits measured afresh."""
    if not counted.is_sound[0]:
        return counted
    found = counted.hits[0], counted.log_probability[0], counted.mc_error[0]
    logs, errors = remeasured(*found, regions, measure)
    bounds = np.where(np.isnan(logs), counted.log_bound, np.nan)
    return replace(counted, log_probability=logs[None], mc_error=errors[None], log_bound=bounds)


def remeasured(
    hits: Floats, logs: Floats, errors: Floats, regions: Sequence[Region], measure: Measure
) -> tuple[Floats, Floats]:
    """Log probabilities and their errors, with a count of few hits replaced where it can be."""
    logs, errors = logs.copy(), errors.copy()
    for index in np.flatnonzero(hits < _FEW_HITS).tolist():
        log, error = measure(regions[index])
        if not math.isnan(log):
            logs[index], errors[index] = log, error
    return logs, errors


def _energy(values: Floats, cell: Floats) -> Floats:
    return np.asarray((np.minimum(values @ cell[:, :-1].T + cell[:, -1], 0) ** 2).sum(-1) / 2)


def _spread(values: Floats) -> Floats:
    """The interquartile range of each quantity, which exists under heavy tails too."""
    return np.asarray(np.ptp(np.quantile(values, [0.25, 0.75], axis=(0, 1)), axis=0))


def _normalised(log_weights: Floats) -> tuple[float, Floats]:
    """The log of the weights' mean, and the weights over it."""
    weights = np.exp(log_weights - log_weights.max())
    return math.log(weights.mean()) + log_weights.max(), weights / weights.mean()


def _evenness(weights: Floats) -> float:
    return float(1 / np.mean(weights**2))


def _next_step(energy: Floats) -> float:
    """The rise in λ that leaves the weights even enough; 0 if the draws show no way in."""

    def excess(log_step: float) -> float:
        return _evenness(_normalised(-math.exp(log_step) / 2 * energy)[1]) - _EVENNESS

    typical = -math.log(np.median(energy))
    lower, upper = typical - 10, typical + 20
    return math.exp(brentq(excess, lower, upper, xtol=0.01)) if excess(upper) < 0 else 0.0
