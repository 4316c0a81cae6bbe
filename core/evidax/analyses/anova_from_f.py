"""Balanced one-way designs on NumPy rows."""

from evidax.analyses.budgets import budgeted
from evidax.analyses.engine import entry_point
from evidax.analyses.slopes import as_fields
from evidax.kernels import one_way
from evidax.vocabulary.catalog import anova_from_f as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.scaled import GradientOptions

anova_from_f = entry_point(description.anova_from_f)
score_balanced = budgeted(one_way.balanced)


def score(columns: Columns, options: GradientOptions) -> Scores:
    rows = [columns[name] for name in ("f", "groups", "n_per_group", "scale")]
    return Scores(as_fields(score_balanced(*rows, gradient=options.gradient)))
