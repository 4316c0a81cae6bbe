"""Posterior probabilities from the share of draws in an event, with errors and diagnostics."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evidax.analyses.screening import first_causes
from evidax.vocabulary import sampling
from evidax.vocabulary.columns import Floats, Indices, Mask
from evidax.vocabulary.problems import Cause

if TYPE_CHECKING:
    from evidax.models.sampler import Steps

_CONFIDENCE = 0.95  # of the bound on the probability of an event that no draw fell in


@dataclass(frozen=True, eq=False)
class Counted:
    """Arrays of shape (rows, events), and of shape (rows,) for the diagnostics.

    Where no draw fell in an event, its probability is an upper confidence bound, with an infinite
    error on the log scale; likewise for its complement. A row whose sampling failed has NaN.
    """

    draws: int
    hits: Floats
    sizes: Floats  # each event's effective sample size
    r_hat: Floats
    effective_draws: Floats
    divergences: Floats

    @property
    def no_hits(self) -> Mask:
        return np.asarray(self.hits == 0)

    @property
    def all_hits(self) -> Mask:
        return np.asarray(self.hits == self.draws)

    @property
    def bound(self) -> Floats:
        """The probability at which seeing no hits would be rare."""
        return -np.expm1(math.log(1 - _CONFIDENCE) / self.sizes)

    @property
    def standard_error(self) -> Floats:
        """Of the probability and of its complement. Where either is a bound, that bound."""
        share = self.hits / self.draws
        error = np.sqrt(share * (1 - share) / self.sizes)
        return np.where(self.no_hits | self.all_hits, self.bound, error)

    @property
    def log_probability(self) -> Floats:
        return self._log_share(self.hits)

    @property
    def log_complement(self) -> Floats:
        return self._log_share(self.draws - self.hits)

    @property
    def mc_error(self) -> Floats:
        """The standard error of `log_probability`."""
        return self._relative_error(self.hits)

    @property
    def complement_mc_error(self) -> Floats:
        return self._relative_error(self.draws - self.hits)

    @property
    def diagnostics(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in sampling.Diagnostics.outputs()}

    def faults(self, complement: bool = True) -> dict[Cause, Mask]:
        """The rows that each cause applies to, gravest first. All hits bound the `complement`."""
        return {
            sampling.SAMPLING_FAILED: np.isnan(self.r_hat),
            sampling.NOT_CONVERGED: (self.r_hat > sampling.MAX_R_HAT)
            | (self.effective_draws < sampling.MIN_EFFECTIVE_DRAWS),
            sampling.DIVERGENT: self.divergences > sampling.MAX_DIVERGENT_SHARE * self.draws,
            sampling.NO_HITS: np.asarray(self.no_hits.any(1)),
            sampling.ALL_HITS: np.asarray(self.all_hits.any(1) & complement),
        }

    def problems(self, complement: bool = True) -> dict[Cause, Indices]:
        return first_causes(self.faults(complement))

    def _log_share(self, hits: Floats) -> Floats:
        return np.log(np.where(hits == 0, self.bound, hits / self.draws))

    def _relative_error(self, hits: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return self.standard_error * self.draws / hits


def count(steps: "Steps", events: Sequence[Mask]) -> Counted:
    """One row, from its draws and from a mask of shape (chains, draws) per event."""
    from evidax.models.diagnostics import effective_size, mixing

    draws = steps.diverged.size
    hits = np.array([np.count_nonzero(event) for event in events], float)
    quantities = np.concatenate([steps.values, steps.watched], -1)
    if np.isnan(quantities).any():
        return Counted(draws, *np.full((2, 1, len(hits)), np.nan), *np.full((3, 1), np.nan))
    r_hat, size = mixing(quantities)
    sizes = [effective_size(e) if e.any() and not e.all() else min(size, draws) for e in events]
    diagnostics = np.array([[r_hat], [size], [steps.diverged.sum()]])
    return Counted(draws, hits[None], np.array([sizes]), *diagnostics)


def join(rows: Iterable[Counted]) -> Counted:
    """One or more rows, counted from equal numbers of draws, as one batch."""
    draws, *arrays = zip(*(vars(row).values() for row in rows), strict=True)
    return Counted(draws[0], *map(np.concatenate, arrays))
