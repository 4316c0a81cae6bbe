"""The t test of each study whose rows are its observations or its two groups."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evidax.spec.columns import Floats, Indices, Mask
from evidax.spec.problems import Cause
from evidax.tables.errors import TableError
from evidax.tables.plans import Request, first_rows, one_per_group
from evidax.tables.readers.experiments import groups, observations
from evidax.tables.readers.experiments.observations import CellMoments, Observations, moments
from evidax.tables.readers.experiments.subjects import require_design_of_occasions
from evidax.tables.readers.t.conversions import BAD_SD, NO_NULL, pooled_sd
from evidax.tables.sheet import Sheet

_NOT_TWO = Cause(
    "not_two_conditions", "a t test compares two conditions; choose them with --conditions"
)
_TWO_VALUES = Cause(
    "n1_too_small", "each condition has one value; if those are means, say --column mean=HEADER"
)
_NO_VARIANCE = Cause("sd_not_positive", "the observations, or their differences, have no variance")


class Tests(NamedTuple):
    t: Floats
    n1: Floats
    n2: Floats
    labels: dict[str, pa.Array]  # of each study's two conditions


def read_tests(sheet: Sheet, request: Request, studies: Indices, needs_sign: Mask | bool) -> Tests:
    decision, count = sheet.decision, studies.max(initial=-1) + 1
    if decision.form == "groups":
        found, summary = None, groups.from_rows(sheet, request, studies, by_condition=True)
        sheet.reject(BAD_SD, sheet.kept & (sheet.peek("sd") < 0))
    else:
        found = observations.read_observations(sheet, request, studies)
        if not decision.conditions and not sheet.has("condition"):
            sheet.note("Design: one sample")
            single = moments(found.values, found.noise, found.studies, count)
            return _one_sample(sheet, studies, single, _null_value(sheet, request, studies), {})
        summary = groups.from_observations(sheet, found)

    null = _null_value(sheet, request, studies)
    sizes = np.bincount(summary.studies, minlength=count)
    sheet.reject(_NOT_TWO, (sizes != 2)[studies])
    both = np.cumsum(sizes) - sizes + np.array([[0], [1]]) * np.maximum(sizes - 1, 0)
    both[:, sizes == 0] = -1  # which is the entry that is appended below
    names = pa.array([*decision.conditions, None], pa.string())
    which = np.append(summary.conditions, len(decision.conditions))[both]
    labels = {"group1": names.take(which[0]), "group2": names.take(which[1])}
    if not request.reading.conditions:
        sheet.note("Group 1 is the condition that comes first in the table; --conditions chooses")
        if len(decision.conditions) > 2:  # a shared control may have come first in another study
            groups.reject_other_orders(sheet, summary, studies, (sizes == 2) & needs_sign)

    if found is not None and _is_paired(sheet, found):
        return _one_sample(sheet, studies, _differences(sheet, found, which[0]), null, labels)
    require_design_of_occasions(sheet)
    sheet.note("Design: independent groups")
    (n1, n2), (mean1, mean2), (sd1, sd2) = (np.append(x, np.nan)[both] for x in summary.moments)
    sheet.reject(_TWO_VALUES, (n1 + n2 == 2)[studies])
    spread = pooled_sd(n1, sd1, n2, sd2)
    sheet.reject(_NO_VARIANCE, (spread == 0)[studies])
    return Tests((mean1 - mean2 - null) / spread / np.sqrt(1 / n1 + 1 / n2), n1, n2, labels)


def _is_paired(sheet: Sheet, found: Observations) -> bool:
    design = sheet.decision.design
    if sheet.decision.form == "wide":
        observations.require_design_of_columns(sheet, "paired or independent")
        return design != "independent"
    if design == "paired" and found.subjects is None:
        raise sheet.lacks("the subject, by which observations are paired")
    if design is None and found.in_several_conditions().any():
        raise TableError(
            f"column {sheet.header('subject')!r} has the same subjects in both conditions: "
            "say --design paired or independent"
        )
    return design == "paired"


def _differences(sheet: Sheet, found: Observations, first: Indices) -> CellMoments:
    """`first` is each study's first condition."""
    pairs = np.unique(
        found.rows if found.subjects is None else found.subjects, return_inverse=True
    )[1]
    signs = np.where(found.conditions == first[found.studies], 1, -1)
    differences = np.bincount(pairs, signs * found.values).astype(float)
    differences[np.bincount(pairs) != 2] = np.nan
    alone = found.in_rows(sheet, np.isnan(differences[pairs]) & ~np.isnan(found.values))
    sheet.caution("Observations without a partner were left out", alone & ~sheet.rejected)
    sheet.note("Design: paired")
    noise = np.bincount(pairs, found.noise).astype(float)
    return moments(differences, noise, found.studies[first_rows(pairs)], len(first))


def _one_sample(
    sheet: Sheet, studies: Indices, summary: CellMoments, null: Floats, labels: dict[str, pa.Array]
) -> Tests:
    n, mean, sd = summary
    sheet.reject(_NO_VARIANCE, ((sd == 0) & (n > 1))[studies])
    sheet.reject(Cause("n1_too_small", "n1 must be at least 2"), (n < 2)[studies])
    return Tests((mean - null) / sd * np.sqrt(n), n, np.zeros(len(n)), labels)


def _null_value(sheet: Sheet, request: Request, studies: Indices) -> Floats:
    if request.reading.null_value is not None:
        return np.asarray(request.reading.null_value)
    null = one_per_group(sheet, "null_value", sheet.numbers("null_value"), studies)
    if sheet.has("condition") or sheet.decision.form == "wide":
        return np.nan_to_num(null)
    sheet.refuse(NO_NULL, np.isnan(null)[studies])
    return null
