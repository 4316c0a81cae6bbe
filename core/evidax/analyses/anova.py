"""One-way designs on NumPy rows: the balanced ones through F, the others group by group."""

from typing import Any

import numpy as np
from jax import Array
from numpy.typing import NDArray

from evidax.analyses.anova_from_f import score_balanced
from evidax.analyses.budgets import budgeted
from evidax.analyses.engine import entry_point
from evidax.analyses.slopes import as_fields
from evidax.kernels import one_way
from evidax.vocabulary.catalog import anova as description
from evidax.vocabulary.columns import Columns, Floats
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.scaled import GradientOptions

anova = entry_point(description.anova)

# Designs are padded with empty groups to one of these widths, so that few shapes compile.
_WIDTHS = (4, 8, 16, 64, 256, description.MOST_GROUPS)
UNBALANCED_SIZES = (16, 256, 4096)


def score(columns: Columns, options: GradientOptions) -> Scores:
    rows = [columns[name] for name in ("means", "sds", "ns", "scale")]
    ns, gradient = columns["ns"], options.gradient
    balanced = description.count_groups(ns != ns[:, :1]) == 0
    if balanced.all():
        return Scores(as_fields(_balanced(*rows, gradient=gradient)))
    scores = np.empty(len(ns), complex if gradient else float)
    for some, rule in ((balanced, _balanced), (~balanced, _unbalanced)):
        if some.any():
            scores[some] = rule(*(column[some] for column in rows), gradient=gradient)
    return Scores(as_fields(scores))


def _balanced(
    means: Floats, sds: Floats, ns: Floats, scale: Floats, *, gradient: bool
) -> NDArray[Any]:
    groups, n = np.full(len(ns), float(ns.shape[1])), ns[:, 0]
    by_group = np.subtract(means.T, means[:, 0], order="C")  # so that NumPy's loops are long
    f = n * groups * by_group.var(0, ddof=1) / np.einsum("ij,ij->i", sds, sds)
    return score_balanced(f, groups, n, scale, gradient=gradient)


def _unbalanced(
    means: Floats, sds: Floats, ns: Floats, scale: Floats, *, gradient: bool
) -> NDArray[Any]:
    missing = next(width for width in _WIDTHS if width >= ns.shape[1]) - ns.shape[1]
    padded = (np.pad(column, ((0, 0), (0, missing))) for column in (means, sds, ns))
    return _score_padded(*padded, scale, gradient=gradient)


def _from_groups(means: Array, sds: Array, ns: Array, scale: Array, budget: Array) -> Array:
    within = one_way.within_squares(sds, ns)
    value: Array = one_way.log_bayes_factor(means, ns, within, scale, budget)
    return value


_score_padded = budgeted(_from_groups, UNBALANCED_SIZES)
