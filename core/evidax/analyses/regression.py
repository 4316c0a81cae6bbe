"""Regressions on NumPy rows."""

from evidax.analyses.budgets import budgeted
from evidax.analyses.engine import entry_point
from evidax.analyses.slopes import as_fields
from evidax.kernels import linear_regression
from evidax.vocabulary.catalog import regression as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.scaled import GradientOptions

regression = entry_point(description.regression)
_score_rows = budgeted(linear_regression.log_bayes_factor)


def score(columns: Columns, options: GradientOptions) -> Scores:
    rows = [columns[name] for name in ("r_squared", "n", "predictors", "scale")]
    return Scores(as_fields(_score_rows(*rows, gradient=options.gradient)))
