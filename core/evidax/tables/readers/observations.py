"""Raw observations in long form, reduced to a mean, sd and size per study and condition."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax.tables.errors import TableError
from evidax.tables.layouts import Design
from evidax.tables.plans import by_group, first_rows
from evidax.tables.sheet import Sheet, are_blank
from evidax.vocabulary.columns import Floats, Indices, Mask
from evidax.vocabulary.problems import Cause

_NO_CONDITION = Cause("condition_missing", "a row does not say which group it belongs to")
_NO_SUBJECT = Cause("subject_missing", "a row does not say which subject it belongs to")
_NOT_TWO = Cause("not_two_conditions", "a t test compares two conditions")
_REPEATS = Cause(
    "subject_repeats",
    "a subject has several rows where one is expected; --column subject= ignores the subjects",
)


class Moments(NamedTuple):
    n: Floats
    mean: Floats
    sd: Floats  # 0 for a single observation


def moments(values: Floats, cells: Indices, count: int) -> Moments:
    """Of the values that are not missing, in each of `count` cells."""
    cells, values = cells[~np.isnan(values)], values[~np.isnan(values)]
    n = np.bincount(cells, minlength=count).astype(float)
    with np.errstate(all="ignore"):
        mean = np.bincount(cells, values, count) / n
        squares = np.bincount(cells, (values - mean[cells]) ** 2, count)
    # Equal values must have no spread, whatever the rounding of their mean.
    anchor = np.zeros(count)
    anchor[cells] = values
    varies = np.bincount(cells, values != anchor[cells], count) > 0
    return Moments(n, mean, np.sqrt(squares * varies / np.maximum(n - 1, 1)))


def read_values(sheet: Sheet) -> Floats:
    values = sheet.numbers("value")
    sheet.caution("Missing observations were left out", np.isnan(values) & ~sheet.rejected)
    return values


def read_conditions(sheet: Sheet) -> tuple[Indices, pa.Array]:
    conditions, names = sheet.labels("condition")
    if sheet.has("condition"):
        sheet.reject(_NO_CONDITION, are_blank(names)[conditions])
        plain = pc.utf8_lower(pc.utf8_rtrim(pc.utf8_normalize(names, "NFKC"), "."))
        if len(pc.unique(plain)) < len(names):
            sheet.caution(
                f"Labels in {sheet.header('condition')!r} that differ only in letter case, a full "
                "stop or their encoding count as different groups"
            )
    return conditions, names


def read_studies(sheet: Sheet) -> tuple[Indices, pa.Table]:
    """Each row's study, and a table with a row per study that names it."""
    studies, names = sheet.labels("study")
    if not sheet.has("study"):
        return studies, pa.table({"study": pa.array(["all"] * bool(sheet.rows), pa.string())})
    if names.index("").as_py() >= 0:
        raise TableError(
            f"column {sheet.header('study')!r} has empty cells; fill in each row's study"
        )
    return studies, pa.table(
        {sheet.header("study"): sheet.cells("study").take(first_rows(studies))}
    )


def reject_repeated_subjects(sheet: Sheet, within: Indices) -> None:
    """Repeated measures must not count as independent observations."""
    sheet.reject(_REPEATS, _subjects(sheet, within)[1] > 1)


def summarise_for_t(
    sheet: Sheet, design: Design | None
) -> tuple[pa.Table, pa.Table, dict[Cause, Mask]]:
    """Per study: its name, the summaries that give t, and the problems of its rows."""
    if design is None and sheet.has("design"):
        raise TableError(
            f"raw observations take one design for the table, from --design; "
            f"column {sheet.header('design')!r} is not read"
        )
    values, (studies, front) = read_values(sheet), read_studies(sheet)
    if not sheet.has("condition"):
        if design in ("paired", "independent"):
            raise sheet.lacks("the condition of each observation")
        reject_repeated_subjects(sheet, studies)
        summary = moments(values, studies, len(front))._asdict()
        return front, pa.table(summary), by_group(sheet.problems, studies)

    if design == "one-sample":
        raise TableError(
            f"column {sheet.header('condition')!r} splits the observations, and the design has one "
            "sample; ignore it with --column condition=, or test each part with --column study="
            "HEADER"
        )
    conditions, names = read_conditions(sheet)
    first, last = np.full(len(front), len(names)), np.full(len(front), -1)
    np.minimum.at(first, studies, conditions)
    np.maximum.at(last, studies, conditions)
    second = conditions == last[studies]
    sheet.reject(_NOT_TWO, second == (conditions == first[studies]))
    for header, which in (("group1", first), ("group2", last)):
        front = front.append_column(header, names.take(which))
    sheet.note("Group 1 is the condition that comes first in the table")

    subjects, counts = _subjects(sheet, studies)
    reject_repeated_subjects(sheet, 2 * studies + second)
    if design == "paired":
        if not sheet.has("subject"):
            raise sheet.lacks("the subject, by which observations are paired")
        differences = np.bincount(subjects, np.where(second, -values, values)).astype(float)
        differences[np.bincount(subjects) != 2] = np.nan
        sheet.caution(
            "Observations without a partner were left out", np.isnan(differences[subjects])
        )
        n, mean, sd = moments(differences, studies[first_rows(subjects)], len(front))
        summary = {"n": n, "mean_diff": mean, "sd_diff": sd}
    else:
        if design is None and (counts > 1).any():
            raise TableError(
                "subjects appear in both conditions: say --design paired or independent"
            )
        both = moments(values, 2 * studies + second, 2 * len(front))
        summary = {f"{k}{i + 1}": v[i::2] for i in (0, 1) for k, v in both._asdict().items()}
    return front, pa.table(summary), by_group(sheet.problems, studies)


def _subjects(sheet: Sheet, studies: Indices) -> tuple[Indices, Indices]:
    """A number for each row's subject within its study, and how many rows that subject has."""
    if not sheet.has("subject"):
        return np.arange(sheet.rows), np.ones(sheet.rows, np.intp)
    subjects, names = sheet.labels("subject")
    sheet.reject(_NO_SUBJECT, are_blank(names)[subjects])
    _, numbers, counts = np.unique(
        studies * len(names) + subjects, return_inverse=True, return_counts=True
    )
    return numbers, counts[numbers]
