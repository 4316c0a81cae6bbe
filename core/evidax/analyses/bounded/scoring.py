"""Tests of a proportion or a correlation on NumPy rows: intervals, posteriors and `other_way`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import Array

from evidax.analyses.bounded.kernels import BoundedModel
from evidax.engine.batching import batched
from evidax.engine.slopes import as_fields, at_scale
from evidax.spec.columns import Floats
from evidax.spec.jobs import Scores
from evidax.spec.options import SIGN
from evidax.spec.problems import NOT_COMPUTABLE
from evidax.spec.regions import SUMMARY_FIELDS, RegionOptions, other_way

SIZES = (16, 512)  # the larger keeps a batch's longest walk short

# against_point(rows, sign, gradient): the fields of a test of that side, or with 0 of both.
AgainstPoint = Callable[[Sequence[Floats], int, bool], dict[str, Floats]]


def score(
    model: Callable[..., BoundedModel],
    against_point: AgainstPoint,
    rows: Sequence[Floats],
    options: RegionOptions,
    gradient: bool = False,
) -> Scores:
    """`model(*rows)` serves intervals and posteriors. A gradient is in the last of the rows."""
    side = float(SIGN[options.alternative])
    if options.sign is None:
        regions = np.array(options.regions)
        fields = as_fields(
            _of_regions(*rows, model=model, regions=regions, side=side, gradient=gradient)
        )
    else:
        fields = against_point(rows, options.sign, gradient)
    if options.sign:
        fields["other_way"] = other_way(
            fields["log_bf10"],
            lambda some: against_point([c[some] for c in rows], 0, False)["log_bf10"],
        )
    if not options.posterior:
        return Scores(fields)
    support, levels = np.array(options.posterior_support), np.array(options.levels)
    side *= options.null_interval is None
    summary = _summary(*rows, model=model, support=support, side=side, levels=levels)
    fields |= dict(zip(SUMMARY_FIELDS, summary, strict=True))
    return Scores(fields, {NOT_COMPUTABLE: np.flatnonzero(np.isnan(summary).any(0))})


@batched(SIZES, shared=("regions", "side"))
def _of_regions(
    *rows: Array, model: Callable[..., BoundedModel], regions: Array, side: Array, gradient: bool
) -> Any:
    *data, last = rows
    return at_scale(lambda last: model(*data, last).log_bayes_factor(regions, side), last, gradient)


@batched(SIZES, shared=("support", "side", "levels"))
def _summary(
    *rows: Array, model: Callable[..., BoundedModel], support: Array, side: Array, levels: Array
) -> tuple[Array, ...]:
    return model(*rows).summary(support, side, levels)
