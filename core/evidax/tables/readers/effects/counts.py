"""Log odds ratios from 2×2 tables, and the counts that a normal likelihood does not suit."""

import numpy as np

from evidax.spec.columns import Floats, Mask
from evidax.spec.problems import Cause
from evidax.tables.readers.units import Units
from evidax.tables.sheet import Sheet

_EVENTS = (("ai", "ci"), ("events1", "events2"))
_CONCLUSIVE_Z = 4  # beyond it, no correction changes a conclusion
_MOST_SHIFT = np.log(2)  # of the log Bayes factor, by the correction

_IMPOSSIBLE = Cause("counts_impossible", "events must be from 0 to the group's size, above 0")
_OTHER_SIZES = Cause(
    "counts_conflict", "the four cells do not add up to n1 and n2; mend them, or say --column bi="
)
_NO_EVENTS = Cause(
    "no_events", "no study has both events and non-events, so there is no odds ratio"
)
_UNINFORMATIVE = Cause("no_events", "a trial without events says nothing about the odds ratio")
_TOO_SPARSE = Cause(
    "counts_too_sparse",
    "events are so rare that adding ½ to the cells changes the evidence, and the exact likelihood "
    "is not offered; give Peto's log odds ratios as log_or, with se",
)


def events_of(sheet: Sheet) -> tuple[str, str] | None:
    return next((pair for pair in _EVENTS if sheet.has(*pair)), None)


def two_by_two(sheet: Sheet) -> Floats:
    """Events and non-events of the first group, and of the second."""
    a, c = (sheet.numbers(quantity, count=True) for quantity in events_of(sheet) or ())
    if sheet.has("ai", "bi", "ci", "di"):
        b, d = sheet.numbers("bi", count=True), sheet.numbers("di", count=True)
        gaps = np.abs([a + b - sheet.peek("n1"), c + d - sheet.peek("n2")])
        sheet.reject(_OTHER_SIZES, (gaps[0] > 0) | (gaps[1] > 0))
    elif sheet.has("n1", "n2"):
        b, d = sheet.numbers("n1", count=True) - a, sheet.numbers("n2", count=True) - c
    else:
        raise sheet.lacks("the groups' sizes, n1 and n2 (events over person-time are not pooled)")
    cells = np.array([a, b, c, d])
    sheet.reject(_IMPOSSIBLE, (cells.min(0) < 0) | ((a + b) * (c + d) == 0))
    return cells


def corrected(cells: Floats) -> Floats:
    return np.asarray(cells + (cells == 0).any(0) / 2)


def log_odds_ratio(sheet: Sheet) -> tuple[Floats, Floats]:
    """With its variance."""
    a, b, c, d = cells = corrected(two_by_two(sheet))
    return np.log(a * d / (b * c)), (1 / cells).sum(0)


def screen_sparse(sheet: Sheet, pools: Units, rows: Mask, effect: Floats, se: Floats) -> None:
    """For rows whose effects come from their counts, with ½ added to a table that has a zero."""
    a, b, c, d = cells = two_by_two(sheet.trial())
    rows = rows & sheet.kept & ((a + b) * (c + d) > 0)
    empty = rows & ((a + c) * (b + d) == 0)
    sheet.reject(_NO_EVENTS, empty & ~pools.any(rows & ~empty))
    sheet.leave_out(_UNINFORMATIVE, empty & ~sheet.rejected)
    sheet.caution("Trials without events in either group were left out", empty & ~sheet.kept)

    rows &= sheet.kept & ~sheet.rejected
    if not (has_zero := rows & (cells == 0).any(0)).any():
        return
    # A table's score and its variance need no correction, and a log Bayes factor is about z²/2.
    n = cells.sum(0)
    score, variance = (a * d - b * c) / n, (a + b) * (c + d) * (a + c) * (b + d) / n**2 / (n - 1)
    normal = np.array([effect, np.ones(sheet.rows)]) / se**2
    uncorrected = np.where(has_zero, [score, variance], normal)
    z = [pools.sum(rows * u) / np.sqrt(pools.sum(rows * v)) for u, v in (normal, uncorrected)]
    shift = np.abs(np.subtract(*np.minimum(np.abs(z), _CONCLUSIVE_Z) ** 2 / 2))
    sheet.reject(_TOO_SPARSE, rows & (shift > _MOST_SHIFT))
    sheet.caution("½ was added to each cell of 2×2 tables with a zero", has_zero & ~sheet.rejected)
