"""A statistic against the p value beside it."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax.spec.columns import Floats, Indices, Mask
from evidax.spec.problems import Cause
from evidax.tables.cells import matches
from evidax.tables.errors import TableError
from evidax.tables.numbers import half_step, tidy
from evidax.tables.sheet import Sheet

Reported = tuple[str, Floats, Mask]  # a quantity, its p values, and which are upper bounds
Tail = Callable[[Floats, Indices], Floats]  # the two-sided p of these statistics in these rows

_LEEWAY = 0.03  # of the statistic, for p values from tables or from the normal distribution
_CLOSE = 0.002  # a p this near to the approximate one needs no exact one
_THRESHOLDS = (0.05, 0.01, 0.005, 0.001)  # coders write "p < .05" as .05
_LESS = r"^[pP]?\s*[<≤]=?\s*"


def check_t(
    sheet: Sheet,
    t: Floats,
    df: Floats,
    rounding: Callable[[Indices], Floats],
    in_reports: Iterable[Reported] = (),
) -> Mask:
    """Reject the rows whose p does not fit. Gives those whose p is that of the other side."""
    far_side = np.zeros(sheet.rows, bool)
    for reported in (*in_columns(sheet), *in_reports):
        from scipy.special import erfc, stdtr

        # Wallace's normal approximation settles most rows at a tenth of the cost.
        near = erfc((8 * df + 1) / (8 * df + 3) * np.sqrt(df * np.log1p(t**2 / df) / 2))
        open_rows = ~(np.abs(near - reported[1]) <= _CLOSE)
        statistic = np.where(open_rows & (df > 0), np.abs(t), np.nan)
        far_side |= check(sheet, reported, statistic, rounding, lambda x, i: 2 * stdtr(df[i], -x))
    return far_side


def check(
    sheet: Sheet,
    reported: Reported,
    statistic: Floats,
    rounding: Callable[[Indices], Floats],
    tail: Tail,
) -> Mask:
    """As `check_t`. A p may be two-sided or for either side, since tables seldom say."""
    quantity, values, are_bounds = reported
    rows = np.flatnonzero(~np.isnan(values + statistic))
    reach = rounding(rows) + _LEEWAY * statistic[rows]
    least = tail(statistic[rows] + reach, rows)
    most = tail(np.maximum(statistic[rows] - reach, 0), rows)
    p = values[rows]
    step = np.where(p < _THRESHOLDS[-1], 0.005, 2 * half_step(p, 0.025))  # some truncate
    is_bound = are_bounds[rows] | np.isin(p, _THRESHOLDS)
    lower, upper = np.where(is_bound, 0, p - step), p + step

    def allows(low: Floats, high: Floats) -> Mask:
        return (lower <= high) & (low <= upper)

    near_side = allows(least, most) | allows(least / 2, most / 2)
    far_side, conflict = np.zeros((2, sheet.rows), bool)
    far_side[rows] = ~near_side & allows(1 - most / 2, 1 - least / 2)
    conflict[rows] = ~near_side & ~far_side[rows]
    remedy = f"ignore it with --column {quantity}=" if quantity[0] == "p" else "take it out"
    message = f"p does not fit the statistic and its df; mend the row, or {remedy}"
    sheet.reject(Cause("p_conflict", message), conflict)
    return far_side


def in_columns(sheet: Sheet) -> Iterator[Reported]:
    for quantity in ("p", "p_one_sided"):
        if len(own := sheet.decision.columns.get(quantity, ())) != 1:
            continue
        p, cells = sheet.peek(quantity), sheet.column(own[0])
        are_bounds = sheet.matches("p_relation", "[<≤]")
        if pa.types.is_string(cells.type) and np.isnan(p).any():
            cells = tidy(cells)
            are_bounds |= matches(cells, _LESS)
            try:
                bare = pc.replace_substring_regex(cells, _LESS, "")
                p = sheet.decision.notation.parse(bare, quantity, False).values
            except TableError:
                continue
        if sheet.has("p_relation"):
            sheet.peek("p_relation")
            p = np.where(are_bounds | sheet.matches("p_relation", r"^\s*=?\s*$"), p, np.nan)
        yield quantity, p, are_bounds
