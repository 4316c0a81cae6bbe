"""Rows that sum up other rows, which review software and SPSS print among the studies or groups."""

import numpy as np
import pyarrow as pa

from evidax.spec.columns import Floats, Indices, Mask
from evidax.spec.problems import Cause
from evidax.tables.cells import are_blank, characters, matches
from evidax.tables.headers import normalise
from evidax.tables.numbers import half_step
from evidax.tables.readers.units import Units, repeats
from evidax.tables.sheet import Sheet

_TOTAL = (
    r"(?i)^[^\pL\pN]*((sub|grand )?.?totals?|overall|pooled|summary|combined|all( studies| groups)?"
    r"|(fixed|random|common)(.effects?)?|[fr]e model)"
    r"([^\pL\pN]+(effects?|estimates?|results?|models?|size|sample|meta.analysis))*"
    r"[^\pL\pN]*(\(.*)?$"
    r"|^(\D*\b(overall|pooled|meta.analysis|weighted (mean|average))\b\D*(\(.*)?"
    r"|(mean|average)( effect( size)?)?|theta)$"
)
_WHOLE_SAMPLE = r"\b(total|overall|pooled|combined|all|full|whole|entire|both|sum)\b"
_STATISTIC = (
    r"(?i)^\W*(mean|average|avg|median|total|sum|overall|std|st(d|andard)?.{0,2}dev\w*)s?\W*$"
)
_UNLIKELY = 5e-5  # the most that chance may have of making a study look so much like a total
_POOLED_TOTAL = Cause(
    "pooled_total", "the row seems to be a total of others; if it is a study, say --no-find-totals"
)
_FOOTER = Cause(
    "summary_row", "a row is a mean or a total of the others; take it out, or say --no-find-totals"
)
_GROUP_TOTAL = Cause(
    "group_total", "a row is the total of the other groups; take it out, or name the --conditions"
)


def reject_labelled_totals(sheet: Sheet, sizes: Floats | None) -> None:
    """Where a row is a study. Under a header like `name`, Total may be a questionnaire's score."""
    is_marked = _is_marked(sheet)
    if is_marked.any() and not _names_studies(sheet):
        sizes = np.nan_to_num(np.zeros(sheet.rows) if sizes is None else sizes)
        blocks = Units(np.cumsum(is_marked) - is_marked)
        studies = np.where(is_marked, 0, sizes)
        is_marked &= (sizes > 0) & ((sizes == blocks.sum(studies)) | (sizes == studies.sum()))
        is_marked &= sizes > studies.max()
    sheet.reject(_POOLED_TOTAL, is_marked)


def reject_pooled_totals(
    sheet: Sheet, pools: Units, effect: Floats, se: Floats, listed: Mask | bool = False
) -> None:
    """A total shows by its label, by a test of heterogeneity, or by numbers beyond chance.

    It sums the sizes of all `listed` rows, also of trials that have no events and so no effect.
    """
    is_marked = _is_marked(sheet) & sheet.kept
    if not sheet.has("label"):  # the first column may as well name outcomes
        is_marked &= (pools.sum(is_marked) == 1) & _is_at_an_end(pools, sheet.kept)
    is_marked |= sheet.kept & ((sheet.peek("p_of_q") > 0) | (sheet.peek("i2_of_q") > 0))
    sheet.reject(_POOLED_TOTAL, is_marked)

    studies = sheet.kept & ~is_marked & np.isfinite(effect) & (se > 1e-6) & (se < 1e6)
    effect, se = (np.where(studies, values, np.nan) for values in (effect, se))
    is_unnamed = _lacks_a_label(sheet, pools) & (pools.sum(studies) > 2)
    if is_unnamed.any():
        sheet.reject(_POOLED_TOTAL, is_unnamed & studies & _is_last(pools, studies))
    listed = studies | (listed & ~is_marked & ~sheet.rejected)
    chance = _chance_of_coincidence(sheet, pools, effect, se, listed)
    if (suspects := (chance < 1) & (pools.sum(listed) > 2)).any():
        is_sure = (chance < _UNLIKELY) & _is_at_an_end(pools, studies)
        sheet.reject(_POOLED_TOTAL, suspects & (is_sure | is_unnamed))
    sizes = np.nan_to_num(
        sheet.peek("n1") + sheet.peek("n2") if sheet.has("n2") else sheet.peek("n")
    )
    if (suspects := _subtotals(effect, se, sizes, pools.numbers) & ~sheet.rejected).any():
        sheet.caution(
            f"Some rows, such as that with the effect {effect[suspects][0]:.4g}, have the "
            "summed weight and the mean effect of the rows just above or below. If they are "
            "subtotals, these results are wrong: take them out",
            suspects,
        )


def reject_group_totals(
    sheet: Sheet, studies: Indices, n: Floats, mean: Floats, sd: Floats
) -> None:
    """A total is as large as the rest, and has a total's label or, without labels, their mean."""
    units = Units(studies)
    is_sum = (units.sum(n > 0) > 2) & (_of_the_rest(units, n) == n)
    if not is_sum.any():
        return
    if sheet.has("condition"):
        is_telling = sheet.matches("condition", _WHOLE_SAMPLE)
    else:
        is_telling = np.abs(mean - _of_the_rest(units, n * mean) / n) <= 0.01 * sd
    sheet.reject(_GROUP_TOTAL, is_sum & is_telling)


def reject_footers(sheet: Sheet, studies: Indices) -> None:
    """Rows such as Mean and SD, which a spreadsheet has below its observations."""
    columns, units = sheet.decision.columns, Units(studies)
    others = {i for q, own in columns.items() if q not in ("subject", "label") for i in own}
    for index in {0, *columns.get("subject", ())} - others | {*columns.get("condition", ())}:
        if not pa.types.is_string(sheet.column(index).type):
            continue
        numbers, texts = sheet.labels_at(index)
        is_footer = matches(texts, _STATISTIC)[numbers]
        is_footer |= matches(texts, "^SD$")[numbers] & units.any(matches(texts, "^M$")[numbers])
        if is_footer.any() and len(texts) * 2 <= sheet.rows:  # "average" may be a factor's level
            is_footer &= repeats(studies, numbers)[1] <= max(len(sheet.decision.conditions), 1)
        sheet.reject(_FOOTER, is_footer & sheet.kept)


def _is_marked(sheet: Sheet) -> Mask:
    is_read = any(0 in own for own in sheet.used.values())
    found = np.zeros(sheet.rows, bool)
    for cells in map(sheet.column, sheet.decision.columns.get("label", () if is_read else (0,))):
        if pa.types.is_string(cells.type) and len((text := characters(cells))[0]):
            last = text[0][text[1][1:] - 1]  # most labels end in a year, and need no pattern
            rows = np.flatnonzero((last < ord("0")) | (last > ord("9")))
            found[rows] |= matches(cells.take(rows), _TOTAL)
    return found


def _names_studies(sheet: Sheet) -> bool:
    return sheet.has("label") and normalise(sheet.header("label")) not in ("name", "label")


def _lacks_a_label(sheet: Sheet, pools: Units) -> Mask:
    """The one row of a group whose label is empty."""
    numbers, texts = sheet.labels("label")
    blank = are_blank(texts)[numbers] & sheet.kept
    return np.asarray(blank & (pools.sum(blank) == 1))


def _is_at_an_end(pools: Units, rows: Mask) -> Mask:
    return _is_last(pools, rows) | _is_last(pools, rows, step=-1)


def _is_last(pools: Units, rows: Mask, step: int = 1) -> Mask:
    place = np.arange(1, len(rows) + 1)[::step]
    return np.asarray(place == pools.max(np.where(rows, place, 0)))


def _chance_of_coincidence(
    sheet: Sheet, pools: Units, effect: Floats, se: Floats, listed: Mask
) -> Floats:
    """About how likely a study is to be as near to the total of the rest; 1 if it is not near."""
    weights = se**-2
    rest = _of_the_rest(pools, weights)
    off = np.abs(effect - _of_the_rest(pools, weights * effect) / rest) / se
    off_weight = np.abs(rest / weights - 1)
    chance = np.ones(sheet.rows)
    rows = np.flatnonzero((off < 0.2) & (off_weight < 0.2))
    steps = [half_step(values[rows]) / se[rows] for values in (effect, se)]
    is_near = (off[rows] <= 0.03 + steps[0]) & (off_weight[rows] <= 0.01 + 2 * steps[1])
    by_weight = np.maximum(off[rows], steps[0]) * np.maximum(off_weight[rows], 2 * steps[1])
    chance[rows[is_near]] = by_weight[is_near]

    n1, n2 = (np.where(listed, sheet.peek(q), np.nan) for q in ("n1", "n2"))
    has_sizes = (n1 > 0) & (n2 > 0)
    if not has_sizes.any():
        return chance
    is_sum = (_of_the_rest(pools, n1) == n1) & (_of_the_rest(pools, n2) == n2) & (off <= 0.5)
    # Round and equal sizes add up far more often than others do.
    grain = np.where(n1 % 10 == 0, 10, np.where(n1 % 5 == 0, 5, 1))
    by_size = grain / n1 * np.where(n1 == n2, 1, 0.1)
    events = [sheet.peek(q) for q in ("events1", "events2", "ai", "ci") if sheet.has(q)]
    for counts in (np.where(listed, own, np.nan) for own in events):
        is_sum &= _of_the_rest(pools, counts) == counts
        by_size /= 1 + 10 * np.sqrt(counts)
    if not events:
        by_size *= np.maximum(off, half_step(effect) / se) / 10
    return np.where(has_sizes, np.where(is_sum, np.minimum(by_size, chance), 1), chance)


def _subtotals(effects: Floats, errors: Floats, sizes: Floats, groups: Indices) -> Mask:
    """Rows that look like the fixed-effect summary of two or more neighbours in their group."""
    found = np.zeros(len(groups), bool)
    rows = np.flatnonzero(~np.isnan(effects))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    for order in (rows, rows[::-1]):
        effect, se, size = effects[order], errors[order], sizes[order]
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


def _of_the_rest(units: Units, values: Floats) -> Floats:
    return np.asarray(units.sum(values) - np.nan_to_num(values))
