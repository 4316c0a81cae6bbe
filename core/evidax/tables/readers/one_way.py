"""One-way designs: a row for each group of a study, or raw observations."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax.spec.columns import Indices, Mask
from evidax.spec.hypotheses.parsing import mentioned_names
from evidax.spec.problems import ArgumentError
from evidax.tables.cells import matches
from evidax.tables.decision import Decision
from evidax.tables.plans import Plan, Request, by_group, one_per_group
from evidax.tables.readers.experiments import conditions, groups, observations, subjects
from evidax.tables.readers.stacks import Stack, alike, number_lists, plan_stacks
from evidax.tables.readers.units import front_of, read_units
from evidax.tables.sheet import Sheet

_POSITION = r"^m\d+$"


def decide(head: Sheet, request: Request) -> Decision:
    if wide := conditions.in_columns(head, request):
        return subjects.with_named_subject(wide)
    head.decision = conditions.with_numeric_values(head)
    is_raw = head.has("value") and (head.is_chosen("value") or not head.has("mean"))
    if not is_raw:
        head.decision = conditions.with_spss_labels(head)
    if not head.has("condition") and (is_raw or request.reading.conditions):
        raise head.lacks("condition")
    return conditions.in_rows(head, request, "long" if is_raw else "groups")


def convert(sheet: Sheet, request: Request) -> Plan:
    studies = read_units(sheet)
    front, settings = front_of(sheet, studies), request.read_settings(sheet, studies)
    study_of_cell, places, summary, _ = found = _groups(sheet, request, studies)
    labels = pa.array(sheet.decision.conditions or [""], pa.string())
    which, hypotheses = _hypotheses(sheet, request, studies, len(front))

    starts = np.searchsorted(study_of_cell, np.arange(len(front) + 1))
    # Labels count where the hypothesis has them, or where they look like positions themselves.
    is_named = np.array([h is not None and not _is_by_position(h) for h in hypotheses], bool)[which]
    is_named[study_of_cell[matches(labels, _POSITION)[places]]] = True
    names = pc.if_else(is_named[study_of_cell], labels.take(places), "")
    is_open = sheet.has("condition") and not request.reading.conditions
    if hypotheses != [None] and is_open and not is_named.all():
        _mention_order(sheet, labels, places, study_of_cell, ~is_named)
        groups.reject_other_orders(sheet, found, studies, ~is_named)
    problems = by_group(sheet.problems, studies)

    def stack(rows: Indices) -> Stack:
        own = names[starts[rows[0]] : starts[rows[0] + 1]].to_pylist()
        index = starts[rows, None] + np.arange(len(own))
        columns = {"means": summary.mean[index], "sds": summary.sd[index], "ns": summary.n[index]}
        return Stack(rows, columns, lambda: _naming(hypotheses[which[rows[0]]], tuple(own)))

    # Studies with the same groups and hypothesis share a job.
    kinds = number_lists(starts, names) * len(hypotheses) + which
    stacks = [stack(rows) for rows in alike(2 * kinds + (np.diff(starts) > 0))]
    return plan_stacks(request, stacks, settings, problems, front, studies)


def _groups(sheet: Sheet, request: Request, studies: Indices) -> groups.GroupSummaries:
    subjects.require_design_of_occasions(sheet)
    if sheet.decision.form == "groups":
        is_ordered = bool(request.reading.conditions)
        return groups.from_rows(sheet, request, studies, by_condition=is_ordered)
    observations.require_design_of_columns(sheet, "independent, or use the command factorial")
    found = observations.read_observations(sheet, request, studies)
    observations.reject_repeated_measures(sheet, found)
    return groups.from_observations(sheet, found)


def _hypotheses(
    sheet: Sheet, request: Request, studies: Indices, count: int
) -> tuple[Indices, list[str | None]]:
    """Which hypothesis each study has, and the distinct ones."""
    if not request.analysis.takes("hypothesis") or request.options.get("hypothesis"):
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
    sheet: Sheet, labels: pa.Array, places: Indices, studies: Indices, by_position: Mask
) -> None:
    """Say which group is m1, and warn where the table's order may be an accident."""
    first = labels.take(places[studies == by_position.argmax()][:12]).to_pylist()
    ranks = places
    if matches(labels, r"^\d+$").all():
        ranks = labels.cast(pa.float64()).to_numpy()[places]
    steps_back = (np.diff(ranks) < 0) & (np.diff(studies) == 0) & by_position[studies[1:]]
    text = "m1, m2, … are each study's groups in order of appearance"
    if sheet.decision.form == "long" or steps_back.any():
        sheet.caution(f"{text}, which may be an accident; use their labels, or --conditions")
    sheet.note(f"{text}, as in {', '.join(map(repr, first))}")
