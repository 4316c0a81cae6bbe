"""Contingency tables: as observations, as cells, as they are printed, or one to a row."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evidax.analyses.contingency.spec import MOST_LEVELS
from evidax.spec.columns import Floats, Indices
from evidax.spec.problems import ArgumentError, Cause
from evidax.tables.cells import matches
from evidax.tables.decision import Decision
from evidax.tables.errors import TableError
from evidax.tables.plans import Part, Plan, Request, blanked, by_group, first_rows
from evidax.tables.readers.experiments import conditions, factors, observations, subjects
from evidax.tables.readers.stacks import Stack, alike, plan_stacks
from evidax.tables.readers.totals import reject_labelled_totals
from evidax.tables.readers.units import Units, front_of, read_units, repeats
from evidax.tables.sheet import Sheet

_CELLS, _EVENTS = ("n11", "n12", "n21", "n22"), ("events1", "n1", "events2", "n2")
_LEAST_TOTAL = 30  # a smaller last row may be the sum of the others by chance
_TWICE = Cause("cell_repeats", "a cell has two rows; add them up, or name the study's column")
_NO_COUNT = Cause("counts_missing", "a count is missing")
_TOO_LARGE = Cause("counts_unsuitable", f"a table may have {MOST_LEVELS} rows and columns")


def decide(head: Sheet, request: Request) -> Decision:
    reading = request.reading
    if reading.factors:
        request.forbid("--factors names the table's two sides", "conditions")
        if len(reading.factors) != 2:
            raise ArgumentError("factors", "needs two columns: that of the rows, then the other")
        decision = subjects.with_named_subject(factors.named(head, request))
        return replace(decision, form="long", unit="study", chosen=decision.chosen | {"subject"})
    request.forbid("the table has its own order", "first")
    if wide := conditions.in_columns(head, request):
        if len(set(wide.conditions)) < len(wide.conditions):
            raise ArgumentError("conditions", "has a column twice")
        return wide
    if head.has(*_CELLS) or head.has(*_EVENTS):
        return head.decision
    raise TableError(
        f"among {list(head.names[:60])}, name two columns of labels with --factors, or the columns "
        "of counts with --conditions; or give a 2×2 table to a row, as a, b, c and d"
    )


def convert(sheet: Sheet, request: Request) -> Plan:
    if sheet.decision.form == "studies":
        return _one_to_a_row(sheet, request)
    studies = read_units(sheet)
    front, settings = front_of(sheet, studies), request.read_settings(sheet, studies)
    read = _as_printed if sheet.decision.form == "wide" else _by_labels
    rows, sides, counts, labels = read(sheet, request, studies)
    owner = studies[rows]
    down, across = (_side(owner, side, len(front)) for side in sides)
    sheet.reject(_TOO_LARGE, (np.maximum(down.length, across.length) > MOST_LEVELS)[studies])
    sheet.reject(_NO_COUNT, ~Units(studies).any(np.bincount(rows, minlength=sheet.rows) > 0))
    problems = by_group(sheet.problems, studies)
    is_sound = ~np.any([np.zeros(len(front), bool), *problems.values()], 0)

    sound, stacks = np.flatnonzero(is_sound[owner]), []
    shapes = down.length * (MOST_LEVELS + 1) + across.length
    for own in map(sound.take, alike(shapes[owner[sound]])):
        some, layer = np.unique(owner[own], return_inverse=True)
        tables = np.zeros((len(some), down.length[some[0]], across.length[some[0]]))
        np.add.at(tables, (layer, down.place[own], across.place[own]), counts[own])
        stacks.append(Stack(some, {"counts": tables}, dict))
    stacks = stacks or [Stack(np.zeros(0, np.intp), {"counts": np.zeros((0, 2, 2))}, dict)]
    if labels and _has_direction(request):
        for name, side, names in zip(("row", "column"), (down, across), labels, strict=True):
            first = pa.array(names, pa.string()).take(pa.array(side.first, mask=~is_sound))
            front = front.append_column(f"first_{name}", first)
    return plan_stacks(request, stacks, settings, problems, front, studies)


class _Side(NamedTuple):
    """Each study's table has the levels that it names, with or without a count."""

    place: Indices  # of each entry, among its study's levels
    length: Indices  # of each study
    first: Indices  # each study's first level


def _side(studies: Indices, levels: Indices, count: int) -> _Side:
    cells = repeats(studies, levels)[0]
    each = first_rows(cells)
    length = np.bincount(studies[each], minlength=count)
    start = np.cumsum(length) - length
    return _Side(cells - start[studies], length, np.append(levels[each], 0)[start])


# The table's rows that hold counts, the two sides' levels of each, the counts, the levels' names.
_Entries = tuple[Indices, Indices, Floats, list[list[str]]]


def _by_labels(sheet: Sheet, request: Request, studies: Indices) -> _Entries:
    has_counts = sheet.has("frequency")
    sides = factors.read_levels(sheet, request, are_cells=has_counts)
    counts = np.ones(sheet.rows)
    in_cell = repeats(repeats(studies, sides[0] + 1)[0], sides[1] + 1)[1]
    if has_counts:
        counts = sheet.numbers("frequency", count=True)
        sheet.reject(_NO_COUNT, np.isnan(counts))
        sheet.reject(_TWICE, in_cell > 1)
    else:
        _refuse_listed_cells(sheet, Units(studies), in_cell)
    subjects.reject_repeats(sheet, studies)
    labels = [list(factor.levels or ()) for factor in sheet.decision.moderators]
    if first := request.reading.first:
        if len(first) != 2 or any(x not in own for x, own in zip(first, labels, strict=True)):
            message = f"needs one of {labels[0][:20]} and then one of {labels[1][:20]}"
            raise ArgumentError("first", message)
        for side, own, level in zip(sides, labels, first, strict=True):
            side[:] = np.where(side == own.index(level), 0, side + 1)
            own.insert(0, level)
    elif _has_direction(request):
        sheet.caution("The odds ratio is that of the levels that sort first; --first chooses")
    rows = np.flatnonzero(sheet.kept & ~sheet.rejected)
    return rows, sides[:, rows], counts[rows], labels


def _refuse_listed_cells(sheet: Sheet, units: Units, in_cell: Indices) -> None:
    """Observations seldom fill all cells alike, as a list of cells does, with its counts."""
    is_list = ~units.any(in_cell != units.median(in_cell.astype(float)))
    if sheet.is_ignored("frequency") or not is_list.any():
        return
    taken = {index for own in sheet.decision.columns.values() for index in own}
    others = (index for index in range(len(sheet.names)) if index not in taken)
    if numeric := [sheet.names[i] for i in others if np.isfinite(sheet.glance(i)).all()]:
        message = (
            f"all cells have equally many rows; if one of {numeric[:6]} has their counts, say "
            "--column frequency=HEADER, and if the rows are observations, --column frequency="
        )
        sheet.reject(Cause("counts_unnamed", message), is_list)


def _as_printed(sheet: Sheet, request: Request, studies: Indices) -> _Entries:
    counts, columns, rows = observations.values_in_columns(sheet, count=True)
    table, units = counts.reshape(len(sheet.decision.conditions), -1), Units(studies)
    sheet.reject(_NO_COUNT, np.asarray(np.isnan(table).any(0)))
    if request.reading.find_totals:
        is_total = np.all([2 * column == units.sum(column) for column in table], 0)
        is_total &= (table.sum(0) >= _LEAST_TOTAL) & (units.sum(np.ones(sheet.rows)) > 2)
        is_sum = (2 * table == table.sum(0)) & (len(table) > 2)
        for column, holds in zip(table, is_sum, strict=True):
            is_total |= ~units.any(~holds) & (units.sum(column) >= _LEAST_TOTAL)
        is_total |= matches(pa.array(sheet.decision.conditions), f"{factors.TOTAL}|^n$").any()
        for index in {0, 1} - {*sheet.decision.columns.get("study", ())}:
            numbers, texts = sheet.labels_at(index)
            is_total |= matches(texts, factors.TOTAL)[numbers]
        sheet.reject(factors.A_TOTAL, is_total)
    return rows, np.stack([rows, columns]), counts, []


def _one_to_a_row(sheet: Sheet, request: Request) -> Plan:
    quantities = _CELLS if sheet.has(*_CELLS) else _EVENTS
    counts = np.column_stack([sheet.numbers(q, count=True) for q in quantities]).reshape(-1, 2, 2)
    if quantities == _EVENTS:
        counts[..., 1] -= counts[..., 0]
    for quantity, size in zip(("n1", "n2"), counts.sum(2).T, strict=True):
        cause = Cause("n_conflict", f"{quantity} is not the sum of its two cells")
        sheet.reject(cause, np.abs(sheet.peek(quantity) - size) > 0)
    if request.reading.find_totals:
        reject_labelled_totals(sheet, counts.sum((1, 2)))
    columns = {**request.read_settings(sheet), "counts": blanked(counts, sheet.problems)}
    return Plan([Part(request.job(columns))], sheet.problems)


def _has_direction(request: Request) -> bool:
    sided = request.options.get("alternative", "two-sided") != "two-sided"
    return sided or bool(request.options.get("posterior"))
