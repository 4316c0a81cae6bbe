"""Tables of t tests: a study to a row, or raw observations."""

from dataclasses import replace
from typing import Any

import numpy as np

from evidax.tables import headers
from evidax.tables.plans import Part, Plan, Request, blanked
from evidax.tables.readers import observations, plain
from evidax.tables.readers.designs import WELCH, reject_other_tests
from evidax.tables.readers.statistics import (
    can_give_t,
    depends_on_sign,
    read_stated_t,
    read_t,
    signed,
)
from evidax.tables.sheet import Sheet


def is_raw(sheet: Sheet) -> bool:
    return sheet.has("value") and (sheet.is_chosen("value") or not can_give_t(sheet))


def read(sheet: Sheet, request: Request) -> Plan:
    """For analyses of t, n1 and n2."""
    return _read(sheet, request, with_df=False)


def read_with_df(sheet: Sheet, request: Request) -> Plan:
    """For analyses of t and df, which need no design where df is given."""
    if is_raw(sheet) or any(map(sheet.has, ("n", "n1"))):
        return _read(sheet, request, with_df=True)
    with np.errstate(all="ignore"):
        t, unsigned, df = read_stated_t(sheet)
    if df is None:
        raise sheet.lacks("df, nor for the sample sizes")
    reject_other_tests(sheet)
    sheet.reject(WELCH, np.floor(df) < df)
    others = _other_columns(sheet, request)
    t = signed(sheet, t, unsigned, depends_on_sign(request, others))
    job = request.job({"t": blanked(t, sheet.problems), "df": df, **others})
    return Plan([Part(job)], sheet.problems)


def _read(sheet: Sheet, request: Request, with_df: bool) -> Plan:
    front, reading = None, request.reading
    if raw := is_raw(sheet):
        others = request.read_settings(sheet, sheet.labels("study")[0])
        front, summary, problems = observations.summarise_for_t(sheet, reading.design)
        if "n2" in summary.column_names:
            reading = replace(reading, design="independent")
        sheet = sheet.derived(summary, headers.T_TESTS)
        sheet.problems.update(problems)
    else:
        others = _other_columns(sheet, request)
    t, samples = read_t(sheet, reading, depends_on_sign(request, others))
    t = blanked(t, sheet.problems)
    sizes = {"df": samples.df} if with_df else {"n1": samples.n1, "n2": samples.n2}
    derived = {} if sheet.has("t") else {"t": t, **(sizes if raw else {})}
    return Plan([Part(request.job({"t": t, **sizes, **others}))], sheet.problems, front, derived)


def _other_columns(sheet: Sheet, request: Request) -> dict[str, Any]:
    optional = (c for c in request.analysis.columns if not c.is_setting and c.default == np.inf)
    found = {c.name: plain.observed(sheet, c) for c in optional if sheet.has(c.name)}
    return {**request.read_settings(sheet), **found}
