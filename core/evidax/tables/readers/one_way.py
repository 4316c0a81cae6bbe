"""One-way designs: a row for each group of a study, or raw observations."""

from collections import defaultdict
from typing import Any

import numpy as np

from evidax.tables.plans import Plan, Request, by_group, first_rows, one_per_group
from evidax.tables.readers.observations import (
    Moments,
    moments,
    read_conditions,
    read_studies,
    read_values,
    reject_repeated_subjects,
)
from evidax.tables.readers.stacks import Stack, plan_stacks
from evidax.tables.readers.totals import reject_group_totals
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Indices
from evidax.vocabulary.hypotheses import mentioned_names
from evidax.vocabulary.problems import Cause

_REPEATED_GROUP = Cause("group_repeats", "a study has two rows for one group")
_EMPTY_GROUP = Cause("group_empty", "a group has no observations")


def read(sheet: Sheet, request: Request) -> Plan:
    studies, front = read_studies(sheet)
    settings = request.read_settings(sheet, studies)
    cells, names, summary = _summarise(sheet, studies)
    hypotheses = _hypotheses(sheet, request, studies, len(front))
    problems = by_group(sheet.problems, studies)

    # Studies with the same groups and hypothesis share a job.
    study_of_cell, layouts = studies[first_rows(cells)], defaultdict(list)
    starts = np.searchsorted(study_of_cell, np.arange(len(front) + 1))
    for study, hypothesis in enumerate(hypotheses):
        labels = names[starts[study] : starts[study + 1]]
        layouts[len(labels) if hypothesis is None else labels, hypothesis].append(study)

    def stack(hypothesis: str | None, members: list[int]) -> Stack:
        rows, labels = np.array(members), names[starts[members[0]] : starts[members[0] + 1]]
        index = starts[rows, None] + np.arange(len(labels))
        columns = {"means": summary.mean[index], "sds": summary.sd[index], "ns": summary.n[index]}
        return Stack(rows, columns, lambda: _naming(hypothesis, labels))

    stacks = [stack(hypothesis, members) for (_, hypothesis), members in layouts.items()]
    return plan_stacks(request, stacks, settings, problems, front)


def _summarise(sheet: Sheet, studies: Indices) -> tuple[Indices, tuple[str, ...], Moments]:
    """Each row's cell, and each cell's label and moments. Cells come study after study."""
    is_raw = sheet.has("value") and (sheet.is_chosen("value") or not sheet.has("mean"))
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
    return cells, tuple(labels[c] for c in conditions[first_rows(cells)]), summary


def _hypotheses(sheet: Sheet, request: Request, studies: Indices, count: int) -> list[str | None]:
    if request.analysis.name == "anova":
        return [None] * count
    if request.options.get("hypothesis"):
        return [request.options["hypothesis"]] * count
    if not sheet.has("hypothesis"):
        raise sheet.lacks("the hypothesis, which --hypothesis can give as well")
    numbers, texts = sheet.labels("hypothesis")
    filled = np.where(np.array(texts)[numbers] == "", np.nan, numbers)
    shared = one_per_group(sheet, "hypothesis", filled, studies)
    return ["" if np.isnan(number) else texts[int(number)] for number in shared]


def _naming(hypothesis: str | None, labels: tuple[str, ...]) -> dict[str, Any]:
    """A hypothesis names the groups by their labels, or as m1, m2, … in order of appearance."""
    if hypothesis is None:
        return {}
    mentioned = set(mentioned_names(hypothesis))
    by_position = not any(labels) or (
        mentioned.isdisjoint(labels)
        and all(name[0] == "m" and name[1:].isdigit() for name in mentioned)
    )
    return {"hypothesis": hypothesis, **({} if by_position else {"names": labels})}
