"""From a design and its hypotheses to the fields of an order test's result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from evidax.analyses.order.kernels.designs import LinearDesign
from evidax.analyses.order.kernels.factors import OrderStudies, is_within
from evidax.analyses.order.kernels.probability import Probability
from evidax.analyses.order.scoring.integrals import INTEGRALS
from evidax.analyses.order.scoring.sampled import Events
from evidax.analyses.order.spec.shared import IMPRECISE, OrderOptions, OrderResult
from evidax.engine.screening import first_causes
from evidax.engine.slopes import slope_of, value_of
from evidax.sampling.counting import Counted
from evidax.spec import sampling
from evidax.spec.columns import Floats, Mask
from evidax.spec.hypotheses.restrictions import Restriction, Restrictions, Subspace
from evidax.spec.hypotheses.walls import Region, cell_of, contested, log_union
from evidax.spec.jobs import Scores
from evidax.spec.problems import NOT_COMPUTABLE, Cause

# Samples the model of a subspace with NUTS, and counts the events.
Counter = Callable[[OrderStudies, Subspace, Events], Counted]


class _Posterior(NamedTuple):
    """The probability of each hypothesis, and the log probability that none holds."""

    each: list[Probability]
    log_complement: Floats | None
    diagnostics: dict[str, Floats]
    faults: dict[Cause, Mask]


def score_restrictions(
    design: LinearDesign,
    scale: Floats,
    restrictions: Restrictions,
    options: OrderOptions,
    count: Counter,
    void: Mapping[Cause, Mask],
) -> Scores:
    """The scores, with NaN in the rows that are `void`."""
    studies = OrderStudies(design, scale, options.tolerance, INTEGRALS)
    models = options.model_set(restrictions)
    pieces = restrictions.complement if models and "complement" in models.rivals else ()
    if options.method == "nuts":
        posterior = _counted(studies, restrictions, bool(pieces), count)
    else:
        posterior = _integrated(studies, restrictions, pieces)
    each = [
        studies.fields(restriction, restrictions.encompassing, probability)
        for restriction, probability in zip(restrictions.each, posterior.each, strict=True)
    ]
    fields = {name: np.stack([value_of(one[name]) for one in each], -1) for name in each[0]}
    faults = {**void, **posterior.faults}
    is_void = np.any([np.zeros(len(scale), bool), *void.values()], axis=0)
    if options.method == "integrate":
        failed = ~np.isfinite(fields["log_bf_r0"] + fields["log_bf_rc"]).all(-1)
        is_void |= failed
        imprecise = ~is_within(fields, options.tolerance).all(-1) | faults.get(IMPRECISE, False)
        faults = {**void, NOT_COMPUTABLE: failed, IMPRECISE: imprecise}

    values = dict(fields)
    for name in fields if options.gradient else ():
        if (slope := f"d{name}_dscale") in OrderResult.outputs():
            values[slope] = np.stack([slope_of(one[name]) for one in each], -1)
    if len(each) == 1:
        values = {name: array[:, 0] for name, array in values.items()}
    if models:
        log_bf_ce = _log_bf_ce(studies, pieces, posterior.log_complement)
        values["model_probabilities"] = models.probabilities(
            fields["log_bf_re"], fields["log_bf_e0"][:, 0], log_bf_ce
        )
    values = {name: np.where(is_void, np.nan, array.T).T for name, array in values.items()}
    return Scores(values | posterior.diagnostics, first_causes(faults))


def _integrated(
    studies: OrderStudies, restrictions: Restrictions, pieces: Sequence[Restriction]
) -> _Posterior:
    each = [studies.posterior(restriction) for restriction in restrictions.each]
    if not pieces:
        return _Posterior(each, None, {}, {})
    log_complement, error = _union([studies.posterior(piece) for piece in pieces])
    return _Posterior(each, log_complement, {}, {IMPRECISE: ~(error <= studies.tolerance)})


def _counted(
    studies: OrderStudies, restrictions: Restrictions, with_complement: bool, count: Counter
) -> _Posterior:
    """One run of NUTS for the encompassing model, and one for each other model with an order."""
    found: dict[Restriction, Probability] = {}
    runs, log_complement = [], None
    ordered = [restriction for restriction in restrictions.each if len(restriction.rows)]
    for subspace in dict.fromkeys([restrictions.encompassing, *(r.subspace for r in ordered)]):
        own = [restriction for restriction in ordered if restriction.subspace is subspace]
        with_rest = subspace is restrictions.encompassing and with_complement
        counted = count(studies, subspace, _events(own, with_rest))
        for index, restriction in enumerate(own):
            sides = [index, len(own) + index]
            logs, errors = counted.log_probability[:, sides], counted.mc_error[:, sides]
            found[restriction] = Probability(*logs.T, *errors.T)
        if with_rest:
            log_complement = counted.log_probability[:, -1] if own else np.zeros_like(studies.scale)
        runs.append(counted)
    each = [found[r] if r in found else studies.posterior(r) for r in restrictions.each]
    faults = {cause: np.any([run.faults()[cause] for run in runs], 0) for cause in runs[0].faults()}
    inside = [value_of(probability.log_inside) for probability in each]
    inside += [] if log_complement is None else [log_complement]
    faults[sampling.NO_HITS] = np.isnan(inside).any(0)
    faults[sampling.ALL_HITS] = np.isnan([value_of(one.log_outside) for one in each]).any(0)
    worst = {"r_hat": np.max, "effective_draws": np.min, "divergences": np.sum}
    diagnostics = {
        name: worst[name]([run.diagnostics[name] for run in runs], axis=0)  # type: ignore[operator]
        for name in sampling.Diagnostics.outputs()
    }
    return _Posterior(each, log_complement, diagnostics, faults)


def _events(restrictions: Sequence[Restriction], with_rest: bool) -> Events:
    def events(to_parameters: Floats, study: int) -> list[Region]:
        return contested([cell_of(r.rows @ to_parameters.T) for r in restrictions], with_rest)

    return events


def _union(pieces: Sequence[Probability]) -> tuple[Floats, Floats]:
    logs = np.array([value_of(piece.log_inside) for piece in pieces])
    return log_union(logs, np.array([piece.inside_error for piece in pieces]))


def _log_bf_ce(studies: OrderStudies, pieces: Sequence[Restriction], log_posterior: Any) -> Any:
    """The complement of all the hypotheses, over the encompassing model."""
    return log_posterior - _union([studies.prior(p) for p in pieces])[0] if pieces else None
