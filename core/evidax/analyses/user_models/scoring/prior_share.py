"""The prior probability of restrictions on a user's model: given, counted or simulated."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import jax
import numpy as np
from jax import Array

from evidax.analyses.user_models.kernels.sites import Entry, draw_from_prior, pick
from evidax.analyses.user_models.scoring.user_model import BoundModel
from evidax.analyses.user_models.spec import PRIOR_NOT_CONVERGED, PRIOR_TIES
from evidax.engine.compiling import cautious_jit
from evidax.sampling.chains import Row, stream_seed
from evidax.sampling.counting import Counted
from evidax.sampling.tempering import Tempering, remeasured
from evidax.spec.columns import Floats, Mask
from evidax.spec.hypotheses.parsing import Constraint
from evidax.spec.hypotheses.walls import Region
from evidax.spec.problems import ArgumentError, Cause
from evidax.spec.sampling import SAMPLING_FAILED, SamplerOptions

_ENOUGH_HITS = 40_000  # on each side of each restriction: a relative error of 0.5% at most
_MOST_DRAWS = 2**22
_MOST_TIES = 0.002  # as a share of the rarest event's hits: below its standard error
_LARGEST = 1e300  # a vague prior's draws may overflow, and ∞ − ∞ is on neither side


@dataclass(frozen=True)
class PriorShare:
    """Arrays of shape (rows, events), or with one row for all. Unmeasurable ones are NaN."""

    source: str
    log_probability: Floats
    mc_error: Floats
    faults: dict[Cause, Mask]


def given_prior(each: Floats, with_rest: bool) -> PriorShare:
    """From each hypothesis's probability. The rest is what a single hypothesis leaves."""
    if not ((each > 0) & (each <= 1)).all():
        raise ArgumentError("prior_probability", "must be above 0 and at most 1")
    if with_rest and each.shape[1] > 1:
        message = "can include the complement of several hypotheses only with prior draws"
        raise ArgumentError("rivals", message)
    shares = np.hstack([each] + [1 - each] * (1 + with_rest))
    return PriorShare("as given", np.log(np.where(shares > 0, shares, np.nan)), 0 * shares, {})


def counted_prior(counted: Counted) -> PriorShare:
    failed = counted.faults()[SAMPLING_FAILED]
    faults = {SAMPLING_FAILED: failed, PRIOR_NOT_CONVERGED: ~counted.is_sound}
    source = f"from {counted.draws:,} given draws"
    return PriorShare(source, counted.log_probability, counted.mc_error, faults)


def simulated_prior(
    bound: BoundModel,
    likelihood: Sequence[str] | None,
    entries: list[Entry],
    constraints: Sequence[Constraint],
    events: Callable[[Floats], Sequence[Mask]],
    regions: Sequence[Region],
    options: SamplerOptions,
) -> PriorShare:
    """By independent draws from the model, for each data set, since a prior may depend on it."""
    _require_proper(bound, likelihood, entries)
    seed = bound.seed(options.seed) ^ 1  # not the posterior's stream
    terms = bound.likelihood_terms(likelihood)
    sampler = bound.sampler(lambda sites, _: pick(sites, entries), options, without=terms)
    is_continuous = not any(site.is_discrete for site in bound.sites.values())

    @cautious_jit
    def simulate(row: Row, stream: Array, block: int) -> Array:
        key = jax.random.fold_in(jax.random.wrap_key_data(stream, impl="threefry2x32"), block)
        draw = functools.partial(draw_from_prior, bound.function, row)
        keys = jax.random.split(key, bound.draws_at_once())
        return jax.vmap(lambda key: pick(draw(key), entries))(keys)

    def measure(row: Row) -> tuple[Floats, Floats, np.bool_, bool]:
        stream, hits, ties = stream_seed(row, seed), np.zeros(()), 0
        for block in range(_MOST_DRAWS // bound.draws_at_once()):
            values = np.clip(np.asarray(simulate(row, stream, block)), -_LARGEST, _LARGEST)
            hits = hits + np.sum(events(values), 1) + (np.nan if np.isnan(values).any() else 0)
            ties += np.any([c.side(values) == c.bound for c in constraints], axis=0).sum()
            draws = (block + 1) * len(values)
            if not (hits < _ENOUGH_HITS).any():
                break
        is_tied = is_continuous and ties > _MOST_TIES * hits.min()
        share = np.where((hits > 0) & (not is_tied), hits / draws, np.nan)
        logs, errors = np.log(share), np.sqrt((1 - share) / share / draws)
        if is_continuous and not is_tied:
            tempering = Tempering(sampler, row, replace(options, seed=seed), len(entries))
            logs, errors = remeasured(hits, logs, errors, regions, tempering.log_probability)
        return np.where(np.isinf(logs), np.nan, logs), errors, np.isnan(hits).any(), is_tied

    with jax.enable_x64(True):
        logs, errors, failed, tied = map(np.array, zip(*map(measure, bound.rows()), strict=True))
    return PriorShare("by simulation", logs, errors, {SAMPLING_FAILED: failed, PRIOR_TIES: tied})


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
