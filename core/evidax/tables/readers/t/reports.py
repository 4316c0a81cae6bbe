"""Test statistics as a table states them: bare, with a name beside them, or as "t(49) = 2.31"."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax.spec.columns import Floats, Indices, Mask
from evidax.spec.problems import Cause
from evidax.tables.cells import are_blank, characters, matches
from evidax.tables.decision import Decision
from evidax.tables.headers import normalise
from evidax.tables.numbers import half_step, tidy
from evidax.tables.readers.t.designs import NOT_A_T_TEST, WELCH, hints_match
from evidax.tables.readers.t.found import Found
from evidax.tables.sheet import Sheet

STATED = ("t", "abs_t", "report", "f")

_NUMBER = r"(?:\d+(?:[.,]\d+)*|[.,]\d+)(?:e[-+]?\d+)?"
# t(49) = 2.31, F(1, 49) = 5.3, p = .02, t = 2.31 and t(49) < 1
_OPENING = (
    r"(?i)(?:^|[^a-z])(?P<kind>[tf])\s*(?:[(\[]\s*(?:df\s*=\s*)?(?P<dfs>[^)\]]*)[)\]])?\s*"
    r"(?P<relation>[=<>≤≥])"
)
_REPORT = rf"(?s){_OPENING}\s*(?P<value>(?:[-+]?\s*{_NUMBER})?)(?P<rest>.*)"
# Anything else after a number may be a part of it that a PDF has broken off, as in "2. 45".
_AFTER_A_NUMBER = (
    r"^\s*[*†]*([.,]?\s*$|\s*[;()\[\]]|[.,]?\s*\d+\s*%|[.,]\s*[^\s\d]|\s*\pL+\s*[=<>≤≥])"
    r"|^[*†]*\s+\pL{2}"
)
# As R prints it: t = 2.31, df = 35.6
_LATER_DF = r"(?i)\bd\.?f\.?\s*=\s*\(?(?P<dfs>(?P<one>\d+(?:[.,]\d+)?)(?:\s*[,;]\s*\d[\d.]*)?)"
_LATER_P = rf"(?i)\bp(?:.value)?\s*(?P<relation>[=<≤])\s*(?P<p>{_NUMBER})(?:$|[,;)\]*]|\.?\s*\pL)"

_T = r"^\s*t([\W_]*(test|value|stat\w*))?\s*$"
_F = r"^\s*f([\W_]*(test|value|stat\w*))?\s*$"
_OTHER = r"^(r|rho|tau|z|u|w|q[bw]?|chi.*|χ.*|x2|cor|correlation)$"
_VALUE_HEADERS = ("testvalue", "value", "statisticvalue", "statvalue", "stat")

_NOT_ONE_DF = Cause("f_not_one_df", "F equals t² only with one numerator df")
_NUMERATOR_DF = Cause(
    "df_unclear", "a lone df of 1 beside F may be the numerator's; give df1 and df2"
)
_SEVERAL = Cause("several_reports", "the cell reports more than one test")
_NEGATIVE_F = Cause("f_too_small", "F cannot be negative")
_NAMED_F = Cause(
    "statistic_conflict", "the row calls its statistic F; read it with --column statistic=HEADER"
)
_UNNAMED = Cause(
    "statistic_unnamed",
    "the statistic may not be t; say --column t=HEADER if it is, or --column report= to use p",
)


def with_statistic_names(head: Sheet) -> Decision:
    """statcheck and its kin have one column for the statistic's name and one for its value."""
    decision = head.decision
    if "statistic_name" in decision.chosen:
        found = decision.columns.get("statistic_name", ())
    else:
        found = tuple(i for i in range(len(head.names)) if _names_statistics(head, i))[:1]
    if not found:
        return decision
    free = {q: own for q, own in decision.columns.items() if q not in decision.chosen}
    values: tuple[int, ...] = ()
    if not any(set(decision.columns.get(quantity, ())) - set(found) for quantity in STATED):
        keys = [normalise(name) for name in head.names]
        values = tuple(keys.index(key) for key in _VALUE_HEADERS if key in keys)[:1]
    columns = {q: tuple(i for i in own if i not in found + values) for q, own in free.items()}
    columns["statistic_name"] = found
    return decision.with_columns(**columns | ({"report": values} if values else {}))


def values_in(head: Sheet) -> Iterator[pa.Array]:
    """The numbers within reports, which show a decimal mark as other cells do."""
    for index in (i for quantity in STATED for i in head.decision.columns.get(quantity, ())):
        if _has_reports(cells := head.column(index)):
            yield pc.replace_substring(_parts(tidy(cells), _REPORT)["value"], " ", "")


def stated(sheet: Sheet, quantity: str) -> Found:
    """A column of numbers, or of reports."""
    cells, df = sheet.cells(quantity), None
    is_t, is_f = (sheet.matches("statistic_name", name) for name in (_T, _F))
    df1 = np.full(sheet.rows, np.nan)
    if quantity == "report":
        is_t |= hints_match(sheet, r"\bt.?test|^student")
    is_named = is_t | is_f if quantity == "report" else np.ones(sheet.rows, bool)
    if quantity != "report":
        if quantity != "f" and is_f.any():
            sheet.reject(_NAMED_F, is_f & sheet.matches(quantity, r"^[^=]*\d[^=]*$"))
        is_f = np.full(sheet.rows, quantity == "f")
    name = "f" if quantity == "f" else "t"
    if _has_reports(cells):
        cells = tidy(cells)
        parts = _parts(cells, _REPORT)
        is_report = np.array(pc.not_equal(parts["kind"], ""))
        is_f = np.where(is_report, matches(parts["kind"], "[fF]"), is_f)
        sheet.reject(_SEVERAL, matches(parts["rest"], _OPENING))
        sheet.reject(WELCH, is_report & matches(cells, "(?i)welch"))
        df1, df = _degrees_of_freedom(sheet, parts, is_f)
        bare = pc.if_else(is_named, cells, None)  # in `report`, it could be any statistic
        values = sheet.parse(pc.if_else(is_report, _value(parts), bare), name)
    else:
        values = sheet.parse(cells if is_named.all() else pc.if_else(is_named, cells, None), name)
    if sheet.has("relation"):
        bound = Cause(f"{name}_not_exact", f"{name} is a bound such as '< 1' or 'ns', not a value")
        sheet.reject(bound, sheet.classify("relation", lambda text: text in ("", "=")) == 0)
    if is_f.any():
        _require_one_numerator_df(sheet, is_f & ~np.isnan(values), df1, df)
        sheet.reject(_NEGATIVE_F, is_f & (values < 0))

    def rounding(rows: Indices) -> Floats:
        step, f = half_step(values[rows]), values[rows]
        return np.where(is_f[rows], np.sqrt(f + step) - np.sqrt(np.maximum(f - step, 0)), step)

    t = np.where(is_f, np.sqrt(values), values) if is_f.any() else values
    return Found(t, rounding, is_f | (quantity == "abs_t"), df)


def reported_p(sheet: Sheet) -> Iterator[tuple[str, Floats, Mask]]:
    """Each column of reports with the p values in them, and which of those are upper bounds."""
    for quantity in STATED:
        if quantity in sheet.used and _has_reports(cells := sheet.cells(quantity)):
            parts = _parts(tidy(cells), _LATER_P)
            p = pc.replace_substring(parts["p"], ",", ".")
            p = pc.if_else(matches(p, r"^\d*\.?\d+([eE].*)?$"), p, None).cast(pa.float64())
            yield quantity, p.to_numpy(zero_copy_only=False), ~matches(parts["relation"], "=")


def reject_other_statistics(sheet: Sheet) -> None:
    if sheet.has("statistic_name"):
        is_ours = sheet.classify("statistic_name", lambda text: _is_any(text, _T, _F, "^$"))
        sheet.reject(NOT_A_T_TEST, is_ours == 0)


def reject_unnamed(sheet: Sheet, rows: Mask) -> None:
    """Those of these rows, for which no t is stated, that state some statistic."""
    if sheet.has("report") and rows.any():
        sheet.reject(_UNNAMED, rows & sheet.matches("report", r"\d"))


def _is_any(text: str, *patterns: str) -> bool:
    return any(re.search(pattern, text) for pattern in patterns)


def _names_statistics(head: Sheet, index: int) -> bool:
    if not pa.types.is_string(head.column(index).type):
        return False
    texts = head.labels_at(index)[1]
    texts = texts.filter(~are_blank(texts))
    if not 0 < len(texts) <= 20 or matches(texts, f"(?i){_T}|{_F}|{_OTHER}").mean() < 0.7:
        return False
    header, own = normalise(head.names[index]), set(texts.to_pylist())
    if re.search("test|stat", header):
        return True
    # Alone, F may be a sex, and with T or t in one case a truth value.
    return "t" in own and (bool(own - {"t", "f"}) or header in ("type", "kind", "method"))


def _has_reports(cells: pa.Array) -> bool:
    """A quick look at the bytes, since matching a pattern costs more than all the scoring."""
    data = characters(cells)[0].tobytes() if pa.types.is_string(cells.type) else b""
    return any(sign in data for sign in (b"=", b"<", b">", b"("))


def _parts(cells: pa.Array, pattern: str) -> dict[str, pa.Array]:
    found = pc.extract_regex(cells, pattern)
    parts = zip(found.type, found.flatten(), strict=True)
    return {field.name: part.fill_null("") for field, part in parts}


def _value(parts: dict[str, pa.Array]) -> pa.Array:
    """The statistic as text: a number, a bound, or something that will be called unreadable."""
    is_whole = matches(parts["value"], r"\d") & matches(parts["rest"], _AFTER_A_NUMBER)
    is_whole |= matches(parts["value"], r"[.,]\d") & matches(parts["rest"], r"^,\s")
    value = pc.if_else(is_whole, pc.replace_substring(parts["value"], " ", ""), "?")
    return pc.if_else(pc.equal(parts["relation"], "="), value, parts["relation"])


def _degrees_of_freedom(
    sheet: Sheet, parts: dict[str, pa.Array], is_f: Mask
) -> tuple[Floats, Floats]:
    """The numerator's and the denominator's. An F with one alone has an infinite first."""
    later = _parts(parts["rest"], _LATER_DF)
    after = pc.if_else(is_f, later["dfs"], later["one"])
    dfs = pc.if_else(pc.equal(parts["dfs"], ""), after, parts["dfs"])
    pair = _parts(dfs, r"^\s*(?P<first>\d+)\s*[,;/]\s*(?P<second>.*)$")
    df1 = sheet.parse(pc.if_else(is_f, pair["first"], ""), "df1")
    df1 = np.where(is_f & np.isnan(df1) & matches(dfs, "."), np.inf, df1)
    return df1, sheet.parse(pc.if_else(is_f, pair["second"], dfs), "df")


def _require_one_numerator_df(sheet: Sheet, rows: Mask, df1: Floats, df: Floats | None) -> None:
    lacking = rows & np.isnan(df1)
    if sheet.has("df1"):
        df1 = np.where(lacking, sheet.numbers("df1", lacking), df1)
    else:
        sheet.reject(_NUMERATOR_DF, lacking & (df is None) & (sheet.peek("df") == 1))
        for index, values in sheet.lookalikes("df1"):
            cause = Cause(
                "df_unclear",
                f"column {sheet.names[index]!r} suggests that F compares over two groups; name "
                "the numerator's df with --column df1=HEADER, or say --column df1= if it is 1",
            )
            is_two = (values == 1) | ((values == 2) & ("df" not in sheet.names[index].lower()))
            sheet.reject(cause, lacking & ~np.isnan(values) & ~is_two)
        sheet.caution("F is taken to have one numerator df", lacking)
        df1 = np.where(lacking, 1, df1)
    sheet.reject(_NOT_ONE_DF, rows & (df1 != 1))
