"""Correlations on NumPy rows."""

from evidax.analyses.budgets import budgeted
from evidax.analyses.engine import entry_point
from evidax.analyses.slopes import as_fields
from evidax.kernels import pearson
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
    return Scores(as_fields(_two_sided(r, n, scale, gradient=options.gradient)))
