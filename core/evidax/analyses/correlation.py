"""Correlations on NumPy rows."""

from jax import Array

from evidax.analyses.batching import batched
from evidax.analyses.budgets import budgeted, completed
from evidax.analyses.engine import entry_point
from evidax.analyses.slopes import as_fields, at_scale
from evidax.kernels import pearson, pearson_quick
from evidax.vocabulary.catalog import correlation as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.options import SIGN

correlation = entry_point(description.correlation)
_two_sided, _greater = budgeted(pearson.two_sided), budgeted(pearson.greater)


def score(columns: Columns, options: description.CorrelationOptions) -> Scores:
    r, n, scale = (columns[name] for name in ("r", "n", "scale"))
    if sign := SIGN[options.alternative]:
        return Scores(as_fields(_greater(sign * r, n, scale, gradient=options.gradient)))
    scores = _quick(r, n, scale, gradient=options.gradient)
    return Scores(
        as_fields(completed(scores, _two_sided, (r, n, scale), gradient=options.gradient))
    )


@batched()
def _quick(r: Array, n: Array, scale: Array, *, gradient: bool) -> Array:
    return at_scale(lambda scale: pearson_quick.two_sided(r, n, scale), scale, gradient)
