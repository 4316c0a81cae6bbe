"""Posterior probabilities from the share of draws in an event, with errors and diagnostics."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from evidax.spec import sampling
from evidax.spec.columns import Floats, Mask
from evidax.spec.problems import Cause

if TYPE_CHECKING:
    from evidax.sampling.sampler import Steps

_CONFIDENCE = 0.95  # of the bound on the probability of an event that no draw fell in


@dataclass(frozen=True, eq=False)
class Counted:
    """Arrays of shape (rows, events), and of shape (rows,) for the diagnostics.

    A probability is NaN where nothing measures it: no draw fell in the event, or the row's draws
    cannot be trusted.
    """

    draws: int
    hits: Floats
    log_probability: Floats
    mc_error: Floats  # of the log probability
    log_bound: Floats  # where the draws are sound and none fell in the event; otherwise NaN
    r_hat: Floats
    effective_draws: Floats
    divergences: Floats

    @property
    def diagnostics(self) -> dict[str, Floats]:
        return {name: getattr(self, name) for name in sampling.Diagnostics.outputs()}

    @property
    def is_sound(self) -> Mask:
        return np.asarray(~np.any(list(self.faults().values()), axis=0))

    def faults(self) -> dict[Cause, Mask]:
        """The rows whose draws cannot be trusted, by cause, gravest first."""
        return _faults(self.draws, self.r_hat, self.effective_draws, self.divergences)


def count(steps: "Steps", events: Sequence[Mask]) -> Counted:
    """One row, from its draws and from a mask of shape (chains, draws) per event."""
    from evidax.sampling.diagnostics import effective_size, mixing

    draws = steps.diverged.size
    hits = np.array([[np.count_nonzero(event) for event in events]], float)
    quantities = np.concatenate([steps.values, steps.watched], -1)
    if np.isnan(quantities).any():
        return Counted(draws, *np.full((4, *hits.shape), np.nan), *np.full((3, 1), np.nan))
    r_hat, size = mixing(quantities)
    diagnostics = np.array([[r_hat], [size], [steps.diverged.sum()]])
    if np.any(list(_faults(draws, *diagnostics).values())):
        return Counted(draws, hits, *np.full((3, *hits.shape), np.nan), *diagnostics)
    sizes = [effective_size(e) if e.any() and not e.all() else min(size, draws) for e in events]
    share = np.where(hits > 0, hits / draws, np.nan)
    bound = -math.expm1(math.log(1 - _CONFIDENCE) / min(size, draws))
    error = np.where(share == 1, bound, np.sqrt((1 - share) / share / sizes))
    log_bound = np.where(hits == 0, math.log(bound), np.nan)
    return Counted(draws, hits, np.log(share), error, log_bound, *diagnostics)


def join(rows: Iterable[Counted]) -> Counted:
    """One or more rows, counted from equal numbers of draws, as one batch."""
    draws, *arrays = zip(*(vars(row).values() for row in rows), strict=True)
    return Counted(draws[0], *map(np.concatenate, arrays))


def _faults(draws: int, r_hat: Floats, size: Floats, divergences: Floats) -> dict[Cause, Mask]:
    is_unmixed = (r_hat > sampling.MAX_R_HAT) | (size < sampling.MIN_EFFECTIVE_DRAWS)
    return {
        sampling.SAMPLING_FAILED: np.isnan(r_hat),
        sampling.NOT_CONVERGED: is_unmixed,
        sampling.DIVERGENT: divergences > sampling.MAX_DIVERGENT_SHARE * draws,
    }
