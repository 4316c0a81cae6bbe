"""Rows that sum up other rows, which review software and SPSS print among the studies or groups."""

import numpy as np

from evidax.tables.readers.effect_sizes import Effects
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Floats, Indices, Mask
from evidax.vocabulary.problems import Cause

_TOTAL = (
    r"^[^\pL\pN]*((sub|grand )?.?totals?|overall|pooled|summary|combined|all( studies| groups)?"
    r"|(fixed|random|common).effects?|[fr]e model)"
    r"([^\pL\pN]+(effects?|estimates?|results?|models?|size|meta.analysis))*[^\pL\pN]*(\(.*)?$"
)
_POOLED_TOTAL = Cause(
    "pooled_total", "the row seems to be a total of others; if it is a study, say --no-find-totals"
)
_GROUP_TOTAL = Cause("group_total", "a row is the total of the other groups; take it out")


def reject_pooled_totals(sheet: Sheet, groups: Indices, effects: Effects | None) -> None:
    """A total shows by its label, by a test of heterogeneity, or by being the sum of the rest."""
    is_marked = sheet.matches("label", _TOTAL)
    is_marked |= (sheet.peek("p_of_q") > 0) | (sheet.peek("i2_of_q") > 0)
    sheet.reject(_POOLED_TOTAL, is_marked)
    groups = np.where(is_marked, groups.max(initial=0) + 1, groups)  # apart from the studies
    n1, n2 = sheet.peek("n1"), sheet.peek("n2")
    is_sum = _sums_the_rest(n1, groups, 0) & _sums_the_rest(n2, groups, 0)
    # A study may be as large as the others by chance, most of all with round, equal sizes.
    if effects is None:
        sheet.reject(_POOLED_TOTAL, is_sum & (n1 != n2))
        return
    with np.errstate(all="ignore"):
        weights = effects.se**-2
        gap = np.abs(effects.effect - _mean_of_the_rest(effects.effect, weights, groups))
        by_weight = _sums_the_rest(weights, groups, 0.01) & (gap <= 0.03 * effects.se)
    by_size = is_sum & (gap <= 0.5 * effects.se)
    sheet.reject(_POOLED_TOTAL, np.where((n1 > 0) & (n2 > 0), by_size, by_weight))
    if (suspects := _subtotals(effects, n1 + n2, groups) & ~sheet.rejected).any():
        sheet.caution(
            f"Some rows, such as that with the effect {effects.effect[suspects][0]:.4g}, have the "
            "summed weight and the mean effect of the rows just above or below. If they are "
            "subtotals, these results are wrong: take them out",
            suspects,
        )


def reject_group_totals(
    sheet: Sheet, studies: Indices, n: Floats, mean: Floats, sd: Floats
) -> None:
    """A total is as large as the rest, and has a total's label or, without labels, their mean."""
    if sheet.has("condition"):
        is_telling = sheet.matches("condition", _TOTAL)
    else:
        is_telling = np.abs(mean - _mean_of_the_rest(mean, n, studies)) <= 0.01 * sd
    sheet.reject(_GROUP_TOTAL, _sums_the_rest(n, studies, 0) & is_telling)


def _subtotals(effects: Effects, sizes: Floats, groups: Indices) -> Mask:
    """Rows that look like the fixed-effect summary of two or more neighbours in their group."""
    found = np.zeros(len(groups), bool)
    rows = np.flatnonzero(np.isfinite(effects.effect) & (effects.se > 1e-6) & (effects.se < 1e6))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    for order in (rows, rows[::-1]):
        effect, se, size = effects.effect[order], effects.se[order], np.nan_to_num(sizes[order])
        weight, weighted, total = (np.cumsum(x) - x for x in (se**-2, effect * se**-2, size))
        here = np.arange(len(order))
        start = np.minimum(np.searchsorted(weight, weight - 1.01 * se**-2), here)
        summed = weight - weight[start]
        found[order] |= (
            (here - start >= 2)
            & (groups[order[start]] == groups[order])
            & (summed >= 0.99 * se**-2)
            & (np.abs(weighted - weighted[start] - effect * summed) <= 0.03 * se * summed)
            & (total - total[start] == size)
        )
    return found


def _of_the_rest(values: Floats, groups: Indices) -> Floats:
    values = np.where(np.isfinite(values), values, 0)
    return np.asarray(np.bincount(groups, values)[groups] - values)


def _sums_the_rest(values: Floats, groups: Indices, tolerance: float) -> Mask:
    enough = (np.bincount(groups)[groups] > 2) & (values > 0)
    return np.asarray(enough & np.isclose(_of_the_rest(values, groups), values, tolerance, 0))


def _mean_of_the_rest(values: Floats, weights: Floats, groups: Indices) -> Floats:
    weights = np.where(np.isnan(values), 0, weights)
    with np.errstate(all="ignore"):
        return _of_the_rest(weights * values, groups) / _of_the_rest(weights, groups)
