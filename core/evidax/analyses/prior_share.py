"""The prior probability of restrictions on a user's model: given, counted or simulated."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jax import Array

from evidax.analyses.chains import Row, stream_seed
from evidax.analyses.counting import Counted
from evidax.analyses.user_model import BoundModel
from evidax.models.compiling import cautious_jit
from evidax.models.user import Entry, draw_from_prior, pick
from evidax.vocabulary.columns import Floats, Mask
from evidax.vocabulary.hypotheses import Constraint
from evidax.vocabulary.model_results import NO_PRIOR_HITS, PRIOR_NOT_CONVERGED, PRIOR_TIES
from evidax.vocabulary.problems import ArgumentError, Cause
from evidax.vocabulary.sampling import NOT_CONVERGED, SAMPLING_FAILED

_ENOUGH_HITS = 40_000  # on each side of each restriction: a relative error of 0.5% at most
_MOST_DRAWS = 2**22
_MOST_TIES = 0.002  # as a share of the rarest event's hits: below its standard error
_LARGEST = 1e300  # a vague prior's draws may overflow, and ∞ − ∞ is on neither side


@dataclass(frozen=True)
class PriorShare:
    """Arrays of shape (rows, events), or with one row for all. Unmeasurable ones are NaN."""

    source: str
    log_probability: Floats
    log_complement: Floats
    mc_error: Floats
    complement_mc_error: Floats
    faults: dict[Cause, Mask]


def given_prior(probabilities: Floats) -> PriorShare:
    if not ((probabilities > 0) & (probabilities <= 1)).all():
        raise ArgumentError("prior_probability", "must be above 0 and at most 1")
    return _share("as given", probabilities, np.zeros_like(probabilities), {})


def counted_prior(counted: Counted) -> PriorShare:
    found = counted.faults()
    faults = {SAMPLING_FAILED: found[SAMPLING_FAILED], PRIOR_NOT_CONVERGED: found[NOT_CONVERGED]}
    source = f"from {counted.draws:,} given draws"
    return _share(source, counted.hits / counted.draws, counted.standard_error, faults)


def simulated_prior(
    bound: BoundModel,
    likelihood: Sequence[str] | None,
    entries: list[Entry],
    constraints: Sequence[Constraint],
    events: Callable[[Floats], Sequence[Mask]],
    seed: int,
) -> PriorShare:
    """By independent draws from the model, for each data set, since a prior may depend on it."""
    _require_proper(bound, likelihood, entries)
    seed = bound.seed(seed) ^ 1  # not the posterior's stream

    @cautious_jit
    def simulate(row: Row, stream: Array, block: int) -> Array:
        key = jax.random.fold_in(jax.random.wrap_key_data(stream, impl="threefry2x32"), block)
        draw = functools.partial(draw_from_prior, bound.function, row)
        keys = jax.random.split(key, bound.draws_at_once)
        return jax.vmap(lambda key: pick(draw(key), entries))(keys)

    def measure(row: Row) -> tuple[Floats, Floats, bool]:
        stream, hits, ties = stream_seed(row, seed), np.zeros(()), 0
        for block in range(_MOST_DRAWS // bound.draws_at_once):
            values = np.clip(np.asarray(simulate(row, stream, block)), -_LARGEST, _LARGEST)
            hits = hits + np.sum(events(values), 1) + (np.nan if np.isnan(values).any() else 0)
            ties += np.any([c.side(values) == c.bound for c in constraints], axis=0).sum()
            draws = (block + 1) * len(values)
            if not (np.minimum(hits, draws - hits) < _ENOUGH_HITS).any():
                break
        share = hits / draws
        return share, np.sqrt(share * (1 - share) / draws), ties > _MOST_TIES * hits.min()

    with jax.enable_x64(True):
        shares, errors, tied = map(np.array, zip(*map(measure, bound.rows()), strict=True))
    is_continuous = not any(site.is_discrete for site in bound.sites.values())
    faults = {SAMPLING_FAILED: np.isnan(shares[:, 0]), PRIOR_TIES: tied & is_continuous}
    return _share("by simulation", shares, errors, faults)


def _require_proper(
    bound: BoundModel, likelihood: Sequence[str] | None, entries: list[Entry]
) -> None:
    reasons = [
        f"the prior on {name!r} is improper, masked or weighted"
        for name, site in bound.with_role("latent").items()
        if not site.is_proper
    ]
    terms = [] if reasons else bound.likelihood_terms(likelihood)
    reasons += [
        f"{name!r} is part of the prior, which therefore cannot be simulated"
        for name in bound.with_role("observed", "factor")
        if name not in terms
    ]
    reasons += [
        f"the model has no site {entry.site!r}"
        for entry in entries
        if entry.site not in bound.sites
    ]
    if reasons:
        raise ArgumentError("prior_probability", f"is needed, since {reasons[0]}")


def _share(source: str, share: Floats, error: Floats, faults: dict[Cause, Mask]) -> PriorShare:
    inside, outside = np.where(share > 0, share, np.nan), np.where(share < 1, 1 - share, np.nan)
    faults = {**faults, NO_PRIOR_HITS: np.asarray((share == 0).any(1))}
    logs, errors = (np.log(inside), np.log(outside)), (error / inside, error / outside)
    return PriorShare(source, *logs, *errors, faults)
