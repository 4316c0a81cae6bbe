"""Correlations on NumPy rows."""

from collections.abc import Sequence

from jax import Array

from evidax.analyses import bounded
from evidax.analyses.batching import batched
from evidax.analyses.budgets import budgeted, completed
from evidax.analyses.engine import entry_point
from evidax.analyses.slopes import as_fields, at_scale
from evidax.kernels import pearson, pearson_posterior, pearson_quick
from evidax.vocabulary.catalog import correlation as description
from evidax.vocabulary.columns import Columns, Floats
from evidax.vocabulary.jobs import Scores

correlation = entry_point(description.correlation)
_two_sided, _greater = budgeted(pearson.two_sided), budgeted(pearson.greater)


def score(columns: Columns, options: description.CorrelationOptions) -> Scores:
    rows = [columns[name] for name in ("r", "n", "scale")]
    return bounded.score(pearson_posterior.model, _against_point, rows, options, options.gradient)


def _against_point(rows: Sequence[Floats], sign: int, gradient: bool) -> dict[str, Floats]:
    r, n, scale = rows
    if sign:
        return as_fields(_greater(sign * r, n, scale, gradient=gradient))
    scores = _quick(r, n, scale, gradient=gradient)
    return as_fields(completed(scores, _two_sided, rows, gradient=gradient))


@batched()
def _quick(r: Array, n: Array, scale: Array, *, gradient: bool) -> Array:
    return at_scale(lambda scale: pearson_quick.two_sided(r, n, scale), scale, gradient)
