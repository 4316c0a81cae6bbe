"""A t statistic from what papers report. Each row takes the first route that its cells allow."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax.tables.layouts import DesignReading
from evidax.tables.numbers import matches, tidy
from evidax.tables.plans import Request
from evidax.tables.readers.conversions import Found, count_tails, reject_unnamed, routes
from evidax.tables.readers.designs import DF_MISMATCH, WELCH, Samples, direction, read_samples
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Floats, Mask
from evidax.vocabulary.problems import Cause

# t(49) = 2.31, F(1, 49) = 5.3, p = .02, t = 2.31 and t(49) < 1
_REPORT = (
    r"(?i)(?:^|[^a-z])(?P<kind>[tf])\s*(?:[(\[]\s*(?:df\s*=\s*)?(?P<dfs>[^)\]]*)[)\]])?\s*"
    r"(?P<relation>[=<>≤≥])\s*(?P<value>[-+]?\s*(?:\d+(?:[.,]\d+)*|[.,]\d+)(?:e[-+]?\d+)?)"
)
# As R prints it: t = 2.31, df = 35.6
_LATER_DF = r"(?i)\bd\.?f\.?\s*=\s*\(?(?P<dfs>(?P<one>\d+(?:[.,]\d+)?)(?:\s*[,;]\s*\d[\d.]*)?)"
_MANY_STUDIES = 8  # from here on, it is unlikely that all real effects went one way

_UNSIGNED = Cause("unsigned", "this test needs the effect's sign; add a direction column")
_SIGN_CONFLICT = Cause("direction_conflict", "the statistic is negative, and the direction is not")
_NOT_ONE_DF = Cause("f_not_one_df", "F equals t² only with one numerator df")
_NUMERATOR_DF = Cause(
    "df_unclear", "a lone df of 1 beside F may be the numerator's; give df1 and df2"
)
_SEVERAL = Cause("several_reports", "the cell reports more than one test")
_NEGATIVE_F = Cause("f_too_small", "F cannot be negative")


def read_t(sheet: Sheet, reading: DesignReading, needs_sign: Mask | bool) -> tuple[Floats, Samples]:
    with np.errstate(all="ignore"):
        t, unsigned, df = read_stated_t(sheet)
        if not (sheet.has("n") or sheet.has("n1") or df is not None):
            raise sheet.lacks("the sample size (n, or n1 and n2)")
        samples = read_samples(sheet, reading.design, df)
        for description, route in routes(sheet):
            if not (rows := np.isnan(t) & ~sheet.rejected).any():
                break
            found = route(sheet, samples, reading, rows)
            rows &= ~np.isnan(found.t)
            t, unsigned = np.where(rows, found.t, t), unsigned | (rows & found.unsigned)
            sheet.note(f"t was computed from {description}", rows & ~sheet.rejected)
        reject_unnamed(sheet, np.isnan(t))
        t = signed(sheet, t, unsigned, needs_sign)
        _mention_doubts_on_sides(sheet, t, needs_sign)
        return t, samples


def can_give_t(sheet: Sheet) -> bool:
    return any(map(sheet.has, ("t", "abs_t", "report", "f"))) or bool(routes(sheet))


def read_stated_t(sheet: Sheet) -> tuple[Floats, Mask, Floats | None]:
    """t where the table states it or F, which of those lack a sign, and df if there is any."""
    if not can_give_t(sheet):
        raise sheet.lacks("t, nor for means and sds, d, F or p")
    df = sheet.numbers("df") if sheet.has("df") else None
    t, unsigned = np.full(sheet.rows, np.nan), np.zeros(sheet.rows, bool)
    for quantity in filter(sheet.has, ("t", "abs_t", "report", "f")):
        if not (rows := np.isnan(t) & ~sheet.rejected).any():
            break
        found, own_df = _statistic(sheet, quantity, rows)
        t = np.where(rows, found.t, t)
        unsigned |= rows & found.unsigned & ~np.isnan(found.t)
        if own_df is not None and df is not None:
            sheet.reject(DF_MISMATCH, rows & (np.abs(own_df - df) > 0))
        if quantity == "f" and own_df is None and df is not None and not sheet.has("df1"):
            sheet.reject(_NUMERATOR_DF, rows & ~np.isnan(found.t) & (df == 1))
        if own_df is not None:
            df = np.where(np.isnan(own_df) | ~rows, np.nan if df is None else df, own_df)
    return t, unsigned, df


def depends_on_sign(request: Request, columns: dict[str, Any]) -> Mask | bool:
    """Whether a row's result would change with the sign of its statistic."""
    options = request.options
    intervals = [options.get(name) for name in ("interval", "null_interval")]
    for_all = bool(
        request.analysis.pools
        or options.get("alternative", "two-sided") != "two-sided"
        or options.get("posterior")
        or options.get("location_gradient")
        or any(interval and interval[0] != -interval[-1] for interval in intervals)
    )
    shifted = np.not_equal(columns.get("location", 0), 0)
    return for_all or np.asarray(shifted | np.isfinite(columns.get("t_alternative", np.inf)))


def directed(sheet: Sheet, effects: Floats, needs_sign: Mask | bool = True) -> Floats:
    """Effects that have their own signs, unless there is a direction column."""
    if not sheet.has("direction"):
        return effects
    return signed(sheet, effects, np.zeros(sheet.rows, bool), needs_sign)


def signed(sheet: Sheet, t: Floats, unsigned: Mask, needs_sign: Mask | bool) -> Floats:
    conflicts = np.zeros(sheet.rows, bool)
    if sheet.has("direction"):
        sign = direction(sheet)
        conflicts = (t < 0) & (sign > 0)
        sheet.reject(_SIGN_CONFLICT, needs_sign & conflicts)
        # A direction column that no other column calls for shows that these are magnitudes.
        are_magnitudes = not any(map(sheet.has, ("abs_t", "report", "f", "p", "p_one_sided")))
        unsigned = np.isnan(sign) & (unsigned | ((t > 0) & are_magnitudes))
        t = np.where(sign < 0, -np.abs(t), t)
    elif (
        np.any(needs_sign)
        and sheet.has("t")
        and not (t < 0).any()
        and (t > 0).sum() >= _MANY_STUDIES
    ):
        sheet.caution(
            "No t is negative. If they are unsigned, these results are wrong: add a direction"
        )
    sheet.unsigned = conflicts | (unsigned & (t != 0))
    sheet.reject(_UNSIGNED, needs_sign & sheet.unsigned)
    return t


def _mention_doubts_on_sides(sheet: Sheet, t: Floats, needs_sign: Mask | bool) -> None:
    if sheet.has("tails"):
        sheet.caution(
            "Rows that report a one-sided test get the same alternative as all others",
            sheet.classify("tails", count_tails) == 1,
        )
    if np.any(needs_sign) and sheet.has("mean1", "mean2") and not sheet.has("direction"):
        sheet.caution(
            "The sign of t differs from that of mean1 − mean2. If t is unsigned, add a direction",
            needs_sign & (t * (sheet.peek("mean1") - sheet.peek("mean2")) < 0),
        )


def _statistic(sheet: Sheet, quantity: str, rows: Mask) -> tuple[Found, Floats | None]:
    """A column of numbers, or of reports such as "t(49) = 2.31"."""
    cells = sheet.cells(quantity)
    is_f, df = np.full(sheet.rows, quantity == "f"), None
    df1, lacks_df1 = np.ones(sheet.rows), np.ones(sheet.rows, bool)
    if pa.types.is_string(cells.type) and _has_reports(cells):
        cells = tidy(cells)
        parts = pc.extract_regex(cells, _REPORT)
        kind, dfs, relation, value = (field.fill_null("") for field in parts.flatten())
        is_report = np.array(parts.is_valid())
        after_first = pc.replace_substring_regex(cells, _REPORT, "", max_replacements=1)
        sheet.reject(_SEVERAL, rows & matches(after_first, _REPORT))
        sheet.reject(WELCH, rows & matches(after_first, "(?i)welch"))
        is_f = np.where(is_report, np.array(pc.equal(pc.utf8_lower(kind), "f")), is_f)
        both, one = (f.fill_null("") for f in pc.extract_regex(after_first, _LATER_DF).flatten())
        dfs = pc.if_else(pc.equal(dfs, ""), pc.if_else(is_f, both, one), dfs)
        lacks_df1 = np.array(pc.equal(dfs, ""))
        df1, df = _degrees_of_freedom(sheet, dfs, is_f, rows)
        value = pc.if_else(pc.equal(relation, "="), pc.replace_substring(value, " ", ""), relation)
        cells = pc.if_else(is_report, value, None if quantity == "report" else cells)
        sheet.notation.learn(cells)
    elif quantity == "report":  # a bare number there could be any statistic
        return Found(np.full(sheet.rows, np.nan)), None
    values = sheet.parse(cells, "f" if quantity == "f" else "t", rows)
    if not is_f.any():
        return Found(values, quantity == "abs_t"), df
    filled = rows & is_f & ~np.isnan(values)
    if sheet.has("df1"):
        df1 = np.where(lacks_df1, sheet.numbers("df1", filled & lacks_df1), df1)
    else:
        sheet.caution("F is taken to have one numerator df", filled & lacks_df1)
        df1 = np.where(lacks_df1, 1, df1)
    sheet.reject(_NOT_ONE_DF, filled & (df1 != 1))
    sheet.reject(_NEGATIVE_F, filled & (values < 0))
    return Found(np.where(is_f, np.sqrt(values), values), is_f | (quantity == "abs_t")), df


def _has_reports(cells: pa.Array) -> bool:
    """A quick look at the bytes, since matching a pattern costs more than all the scoring."""
    data = bytes(cells.buffers()[2] or b"")
    return any(sign in data for sign in (b"=", b"<", b">", b"("))


def _degrees_of_freedom(
    sheet: Sheet, dfs: pa.Array, is_f: Mask, rows: Mask
) -> tuple[Floats, Floats]:
    """The numerator's and the denominator's, from what stood in brackets."""
    pair = pc.extract_regex(dfs, r"^\s*(?P<first>\d+)\s*[,;/]\s*(?P<second>.*)$")
    first, second = (field.fill_null("") for field in pair.flatten())
    df1 = sheet.parse(pc.if_else(is_f, first, ""), "df1", rows)
    return df1, sheet.parse(pc.if_else(is_f, second, dfs), "df", rows)
