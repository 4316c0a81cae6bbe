"""One-way designs: a row for each group of a study, or raw observations."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax.tables.numbers import matches
from evidax.tables.plans import Plan, Request, by_group, first_rows, one_per_group
from evidax.tables.readers.observations import (
    Moments,
    moments,
    read_conditions,
    read_studies,
    read_values,
    reject_repeated_subjects,
)
from evidax.tables.readers.stacks import Stack, alike, plan_stacks
from evidax.tables.readers.totals import reject_group_totals
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Indices, Mask
from evidax.vocabulary.hypotheses import mentioned_names
from evidax.vocabulary.problems import ArgumentError, Cause

_REPEATED_GROUP = Cause("group_repeats", "a study has two rows for one group")
_EMPTY_GROUP = Cause("empty_group", "a group has no observations")
_POSITION = r"^m\d+$"


def read(sheet: Sheet, request: Request) -> Plan:
    studies, front = read_studies(sheet)
    settings = request.read_settings(sheet, studies)
    cells, conditions, labels, summary = _summarise(sheet, studies)
    which, hypotheses = _hypotheses(sheet, request, studies, len(front))
    problems = by_group(sheet.problems, studies)

    study_of_cell = studies[first_rows(cells)]
    starts = np.searchsorted(study_of_cell, np.arange(len(front) + 1))
    # Labels count where the hypothesis has them, or where they look like positions themselves.
    is_named = np.array([h is not None and not _is_by_position(h) for h in hypotheses], bool)[which]
    is_named[study_of_cell[matches(labels, _POSITION)[conditions]]] = True
    names = pc.if_else(is_named[study_of_cell], labels.take(conditions), "")
    if hypotheses != [None] and sheet.has("condition") and not is_named.all():
        _mention_order(sheet, labels, conditions, study_of_cell, ~is_named)

    def stack(rows: Indices) -> Stack:
        own = names[starts[rows[0]] : starts[rows[0] + 1]].to_pylist()
        index = starts[rows, None] + np.arange(len(own))
        columns = {"means": summary.mean[index], "sds": summary.sd[index], "ns": summary.n[index]}
        return Stack(rows, columns, lambda: _naming(hypotheses[which[rows[0]]], tuple(own)))

    # Studies with the same groups and hypothesis share a job.
    joined = pc.binary_join(pa.ListArray.from_arrays(starts, names), "\x1f")
    kinds = np.asarray(joined.dictionary_encode().indices, np.intp) * len(hypotheses) + which
    stacks = [stack(rows) for rows in alike(kinds)]
    return plan_stacks(request, stacks, settings, problems, front)


def _is_raw(sheet: Sheet) -> bool:
    return sheet.has("value") and (sheet.is_chosen("value") or not sheet.has("mean"))


def _summarise(sheet: Sheet, studies: Indices) -> tuple[Indices, Indices, pa.Array, Moments]:
    """Each row's cell; each cell's condition; their labels; and each cell's moments.

    Cells come study after study.
    """
    is_raw = _is_raw(sheet)
    for quantity in ("condition",) if is_raw else ("mean", "sd", "n"):
        if not sheet.has(quantity):
            raise sheet.lacks(quantity if is_raw else f"{quantity}, nor for raw values")
    conditions, labels = read_conditions(sheet)
    if is_raw:
        reject_repeated_subjects(sheet, studies)
        cells = np.unique(studies * len(labels) + conditions, return_inverse=True)[1]
        summary = moments(read_values(sheet), cells, cells.max(initial=-1) + 1)
    else:
        order = np.argsort(studies, kind="stable")
        cells = np.argsort(order)
        n, mean, sd = sheet.numbers("n", count=True), sheet.numbers("mean"), sheet.numbers("sd")
        reject_group_totals(sheet, studies, n, mean, sd)
        summary = Moments(n[order], mean[order], np.where(n == 1, 0, sd)[order])
        if sheet.has("condition"):
            _, which, counts = np.unique(studies * len(labels) + conditions, False, True, True)
            sheet.reject(_REPEATED_GROUP, counts[which] > 1)
    sheet.reject(_EMPTY_GROUP, summary.n[cells] == 0)
    return cells, conditions[first_rows(cells)], labels, summary


def _hypotheses(
    sheet: Sheet, request: Request, studies: Indices, count: int
) -> tuple[Indices, list[str | None]]:
    """Which hypothesis each study has, and the distinct ones."""
    if request.analysis.name == "anova" or request.options.get("hypothesis"):
        return np.zeros(count, np.intp), [request.options.get("hypothesis")]
    if not sheet.has("hypothesis"):
        raise sheet.lacks("the hypothesis, which --hypothesis can give as well")
    numbers, texts = sheet.labels("hypothesis")
    filled = np.where(matches(texts, ".")[numbers], numbers, np.nan)
    shared = one_per_group(sheet, "hypothesis", filled, studies)
    return np.nan_to_num(shared, nan=len(texts)).astype(np.intp), [*texts.to_pylist(), ""]


def _is_by_position(hypothesis: str) -> bool:
    try:
        return all(re.match(_POSITION, name) for name in mentioned_names(hypothesis))
    except ArgumentError:  # the job will say what is wrong with it
        return False


def _naming(hypothesis: str | None, labels: tuple[str, ...]) -> dict[str, Any]:
    """A hypothesis names the groups by their labels, or as m1, m2, … in order of appearance."""
    if hypothesis is None:
        return {}
    by_position = not any(labels) or (
        _is_by_position(hypothesis) and set(labels).isdisjoint(mentioned_names(hypothesis))
    )
    return {"hypothesis": hypothesis, **({} if by_position else {"names": labels})}


def _mention_order(
    sheet: Sheet, labels: pa.Array, conditions: Indices, studies: Indices, by_position: Mask
) -> None:
    """Say which group is m1, and warn where the table's order may be an accident."""
    first = labels.take(conditions[studies == by_position.argmax()][:12]).to_pylist()
    ranks = conditions
    if matches(labels, r"^\d+$").all():
        ranks = labels.cast(pa.float64()).to_numpy()[conditions]
    steps_back = (np.diff(ranks) < 0) & (np.diff(studies) == 0) & by_position[studies[1:]]
    text = "m1, m2, … are each study's groups in order of appearance"
    if _is_raw(sheet) or steps_back.any():
        sheet.caution(f"{text}, which may be an accident; the hypothesis can use their labels")
    sheet.note(f"{text}, as in {', '.join(map(repr, first))}")
