"""What else a table may say of an analysis's own columns, checked against them."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from evidax.spec.columns import Columns, Floats, Indices
from evidax.spec.problems import Cause
from evidax.tables.cells import matches
from evidax.tables.numbers import half_step
from evidax.tables.readers.t import p_values
from evidax.tables.readers.t.designs import hints_match
from evidax.tables.sheet import Sheet

_LEEWAY = 0.03  # of a statistic, beyond rounding
_NOT_PEARSON = Cause(
    "not_pearson", "the row names a rank or partial correlation, and this model is Pearson's"
)


def check_correlation(sheet: Sheet, columns: Columns) -> None:
    r, df = columns["r"], columns["n"] - 2
    is_other = hints_match(sheet, "spearman|kendall|partial|(tetra|poly)choric")
    if not sheet.has("label") and pa.types.is_string(sheet.column(0).type):  # pingouin's row names
        is_other |= matches(sheet.column(0), "^(spearman|kendall)$")
    sheet.reject(_NOT_PEARSON, is_other)
    _require(sheet, "df", "n − 2", df)

    def t_of(size: Floats, rows: Indices | slice) -> Floats:
        return np.asarray(size * np.sqrt(df[rows] / np.maximum(1 - size**2, 0)))

    def rounding(rows: Indices) -> Floats:
        return t_of(np.abs(r[rows]) + half_step(r[rows]), rows) - t[rows]

    if sheet.has_any("t", "p", "p_one_sided"):
        t = t_of(np.abs(r), slice(None))
        _require(sheet, "t", "what r and n give", t, rounding)
        p_values.check_t(sheet, t, df, rounding)


def _one_way_f(sheet: Sheet, columns: Columns) -> None:
    groups, each = columns["groups"], columns["n_per_group"]
    _require(sheet, "df1", "groups − 1", groups - 1)
    _require(sheet, "df", "that of balanced groups", groups * (each - 1), or_else=groups - 1)
    _require(sheet, "n", "groups × n_per_group", groups * each, or_else=each)
    _check_f(sheet, columns["f"], groups - 1, groups * (each - 1))


def _regression(sheet: Sheet, columns: Columns) -> None:
    explained, df1 = columns["r_squared"], columns["predictors"]
    df = columns["n"] - df1 - 1
    _require(sheet, "df1", "the number of predictors", df1)
    _require(sheet, "df", "n − predictors − 1", df, or_else=df1)

    def f_of(share: Floats, rows: Indices | slice) -> Floats:
        return np.asarray(share / np.maximum(1 - share, 0) * (df / df1)[rows])

    def rounding(rows: Indices) -> Floats:
        return f_of(explained[rows] + half_step(explained[rows]), rows) - f[rows]

    if sheet.has("f"):
        f = f_of(explained, slice(None))
        _require(sheet, "f", "what R² gives, which must not be the adjusted one", f, rounding)


def _counts(sheet: Sheet, columns: Columns) -> None:
    _require(sheet, "failures", "trials − successes", columns["trials"] - columns["successes"])


def _chi_square(sheet: Sheet, columns: Columns) -> None:
    """A column called `statistic` may as well hold z or t."""
    if not sheet.has("statistic", "p_value"):
        return
    from scipy.special import chdtrc

    chi2, p = sheet.peek("statistic"), sheet.peek("p_value")
    df = np.broadcast_to(columns.get("dimension", 1), sheet.rows)
    reported = "p_value", p, np.zeros(sheet.rows, bool)
    p_values.check(
        sheet, reported, chi2, lambda i: half_step(chi2[i]), lambda x, i: chdtrc(df[i], x)
    )


def _check_f(sheet: Sheet, f: Floats, df1: Floats, df: Floats) -> None:
    for reported in p_values.in_columns(sheet):
        from scipy.special import fdtrc

        p_values.check(
            sheet, reported, f, lambda i: half_step(f[i]), lambda x, i: fdtrc(df1[i], df[i], x)
        )


def _require(
    sheet: Sheet,
    quantity: str,
    meaning: str,
    expected: Floats,
    rounding: Callable[[Indices], Floats] | None = None,
    *,
    or_else: Floats | None = None,
) -> None:
    """A count must be exact, and a statistic, which comes with its `rounding`, near in size."""
    if not sheet.has(quantity):
        return
    stated = np.abs(sheet.peek(quantity))
    gap = np.abs(stated - expected)
    if rounding is not None:
        gap -= _LEEWAY * expected
        rows = np.flatnonzero(gap > 0)
        gap[rows] -= rounding(rows) + half_step(stated[rows])
    cause = Cause(
        "df_mismatch" if quantity.startswith("df") else f"{quantity}_conflict",
        f"column {sheet.header(quantity)!r} is not {meaning}; mend the row, or ignore that column "
        f"with --column {quantity}=",
    )
    sheet.reject(cause, (gap > 0) & (or_else is None or stated != or_else))


# Each is for the analyses that take that column.
CHECKS: dict[str, Callable[[Sheet, Columns], None]] = {
    "r": check_correlation,
    "n_per_group": _one_way_f,
    "r_squared": _regression,
    "statistic": _chi_square,
    "df": lambda sheet, c: _check_f(sheet, c["f"], c["dimension"], c["df"]),
    "successes": _counts,
}
