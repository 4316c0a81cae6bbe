"""Results as flat columns, with a status that names each bad row's cause."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from evidax.analyses.screening import faults_of_pooled_studies
from evidax.tables.errors import TableError
from evidax.tables.files.header_row import MOST_COLUMNS
from evidax.tables.plans import Part, Plan, by_group, first_rows
from evidax.tables.sheet import Sheet
from evidax.tables.summary import Summary
from evidax.vocabulary.catalog.lr_elimination import EliminationResult
from evidax.vocabulary.columns import Floats, Indices, Mask
from evidax.vocabulary.jobs import Job
from evidax.vocabulary.problems import OK, Cause
from evidax.vocabulary.results import Result

Problems = Sequence[tuple[Cause, Indices | Mask]]  # a later entry overrides an earlier one
_DROPPED = Cause("dropped", "the study has a missing or impossible value, and was left out")
Tabulated = tuple[pa.Table | None, pa.Table, dict[Cause, int]]


def tabulate(
    sheet: Sheet, plan: Plan, parts: Sequence[Part], results: Sequence[Result]
) -> Tabulated:
    """The output's first columns if they are not the input's, the added ones, and cause counts."""
    if parts[0].job.groups is not None:
        _mention_first_bad_study(sheet, parts[0].job)
        return _tabulate_pooled(sheet, plan, results[0])
    count = sheet.rows if plan.front is None else len(plan.front)
    columns, problems = dict(plan.derived), []
    for (_, rows), result in zip(parts, results, strict=True):
        for name, values, _per_study in _flat_fields(result):
            if rows is None:
                columns[name] = values
            else:
                if name not in columns:
                    columns[name] = np.full(count, np.nan)
                columns[name][rows] = values
        problems += [(c, bad if rows is None else rows[bad]) for c, bad in result.problems.items()]
    status, counts = _statuses([*problems, *plan.problems.items()], count)
    if isinstance(results[0], EliminationResult):
        return *_tabulate_steps(plan.front, status, parts, results), counts
    return plan.front, _table(columns, status), counts


def make_room(own: Sequence[str], added: Sequence[str], summary: Summary) -> list[str]:
    """The input's headers, changed where a result field needs the name."""
    names = list(own)
    for index, name in enumerate(own):
        while names[index] in added or (names[index] != name and names[index] in own):
            names[index] += "_input"
        if names[index] != name:
            summary.note(f"The table's own column {name!r} is now {names[index]!r}")
    return names


def _mention_first_bad_study(sheet: Sheet, job: Job[Any]) -> None:
    """A group's status gives the cause, but not which of its studies has it."""
    assert job.groups is not None
    if faults := faults_of_pooled_studies(job):
        bad = job.groups.positions[np.any(list(faults.values()), 0)]
        label = f", {sheet.cells('label')[bad.min()].as_py()!r}" if sheet.has("label") else ""
        sheet.note(f"The first bad study is in row {bad.min() + 1:,} below the header{label}")


def _tabulate_pooled(sheet: Sheet, plan: Plan, result: Result) -> Tabulated:
    """A row per group; or per study, beside its group's values, where there are fields for it."""
    groups = sheet.labels("group")[0]
    fields = list(_flat_fields(result))
    voided = np.zeros(result.shape, bool)
    for rows in result.problems.values():
        voided[rows] = np.isnan(fields[0][1][rows])
    own = [(cause, mask & voided) for cause, mask in by_group(plan.problems, groups).items()]
    problems: Problems = [*result.problems.items(), *own]
    for cause, studies in plan.problems.items():
        sheet.caution(f"Left out as {cause.status}: {cause.message}", studies & ~voided[groups])
    status, counts = _statuses(problems, len(voided))
    if not any(per_study for *_, per_study in fields):
        label = sheet.cells("group").take(first_rows(groups)) if sheet.has("group") else None
        front = (
            {sheet.header("group"): label}
            if label is not None
            else {"group": ["all"] * len(voided)}
        )
        return pa.table(front), _table({name: values for name, values, _ in fields}, status), counts

    columns = {name: values if per_study else values[groups] for name, values, per_study in fields}
    by_study = [(cause, np.isin(groups, np.arange(len(voided))[rows])) for cause, rows in problems]
    lacks_all = np.isnan([values for _, values, per_study in fields if per_study]).all(0)
    dropped = lacks_all & ~voided[groups] & (columns.get("dropped", 0) > 0)
    by_study += [(_DROPPED, dropped), *plan.problems.items()]
    status, counts = _statuses(by_study, sheet.rows)
    return None, _table({**plan.derived, **columns}, status), counts


def _tabulate_steps(
    front: pa.Table, status: pa.Array, parts: Sequence[Part], results: Sequence[Result]
) -> tuple[pa.Table, pa.Table]:
    """A row for each step of each study, and one for a study that has none."""
    studies, tables = [], []
    for part, result in zip(parts, results, strict=True):
        assert isinstance(result, EliminationResult)
        assert part.rows is not None
        study, steps = result.step_columns()
        studies.append(part.rows[study])
        tables.append(pa.table(steps))
    stepless = np.flatnonzero(np.bincount(np.concatenate(studies), minlength=len(front)) == 0)
    blank = pa.table(
        {field.name: pa.nulls(len(stepless), field.type) for field in tables[0].schema}
    )
    study = np.concatenate([*studies, stepless])
    order = np.argsort(study, kind="stable")
    added = pa.concat_tables([*tables, blank]).take(order)
    return front.take(study[order]), added.append_column("status", status.take(study[order]))


def _flat_fields(result: Result) -> Iterator[tuple[str, Floats, bool]]:
    """Each field as columns, then the Bayes factor itself after a log that has one."""
    for name, values in result.values().items():
        per_study = result.outputs()[name]["per_study"]
        plain = name.removeprefix("log_")
        has_plain = plain.startswith("bf") and hasattr(type(result), plain)
        width = math.prod(values.shape[1:])
        if width > MOST_COLUMNS:
            raise TableError(f"{name} would take {width:,} columns, over {MOST_COLUMNS:,}")
        labels = result.axis_labels(name) or [str(index + 1) for index in range(width)]
        suffixes = [f"_{label}" for label in labels] if values.ndim > 1 else [""]
        for suffix, column in zip(suffixes, values.reshape(len(values), width).T, strict=True):
            yield name + suffix, column, per_study
            if has_plain:
                with np.errstate(over="ignore"):
                    factors = np.exp(column)
                yield plain + suffix, factors, per_study


def _statuses(problems: Problems, count: int) -> tuple[pa.Array, dict[Cause, int]]:
    causes = list(dict.fromkeys(cause for cause, _ in problems))
    codes = np.zeros(count, np.int32)
    for cause, rows in problems:
        codes[rows] = causes.index(cause) + 1
    totals: Iterable[int] = np.bincount(codes, minlength=len(causes) + 1)[1:] if causes else []
    names = pa.array([OK, *(cause.status for cause in causes)])
    return names.take(codes), {c: int(n) for c, n in zip(causes, totals, strict=True) if n}


def _table(columns: Mapping[str, Floats], status: pa.Array) -> pa.Table:
    fields = [
        pa.field(
            name,
            pa.float64(),
            metadata={"exp_of": f"log_{name}"} if f"log_{name}" in columns else None,
        )
        for name in columns
    ]
    arrays = [pa.array(np.ascontiguousarray(values)) for values in columns.values()]
    return pa.table([*arrays, status], schema=pa.schema([*fields, ("status", pa.string())]))
