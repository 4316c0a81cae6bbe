"""Score a table's rows, wherever they come from and wherever the jobs run."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from evidax.tables import outputs
from evidax.tables.layouts import layout_of
from evidax.tables.numbers import Notation
from evidax.tables.plans import Part, Request
from evidax.tables.readers.t_tests import is_raw
from evidax.tables.sheet import Sheet
from evidax.tables.summary import Summary, counted
from evidax.vocabulary.catalog import sensitivity
from evidax.vocabulary.jobs import Job
from evidax.vocabulary.results import Result

Runner = Callable[[Job[Any]], Any]


@dataclass(frozen=True)
class Scored:
    """A batch's outcome: `added` goes beside `front`, or beside the batch's rows without one."""

    front: pa.Table | None
    added: pa.Table
    sheet: Sheet
    parts: list[Part]
    results: list[Result]


def run_here(job: Job[Any]) -> Any:
    from evidax.analyses import engine  # JAX loads only once there is something to score

    return engine.run(job)


def open_sheet(
    request: Request,
    names: Sequence[str],
    cells: Callable[[int], Any],
    rows: int,
    notation: Notation,
) -> Sheet:
    return Sheet(names, cells, rows, layout_of(request.analysis).headers, request.columns, notation)


def is_row_wise(request: Request, sheet: Sheet) -> bool:
    """Whether each row is scored by itself, so that the table can be taken in any pieces."""
    reader = layout_of(request.analysis).reader
    return reader == "plain.read" or (reader.startswith("t_tests") and not is_raw(sheet))


def score_sheet(request: Request, sheet: Sheet, run: Runner, summary: Summary) -> Scored:
    plan = layout_of(request.analysis).load()(sheet, request)
    parts = plan.parts
    if request.sensitivity is not None:
        parts = [Part(sensitivity.around(job, **request.sensitivity), rows) for job, rows in parts]
    results = [run(part.job) for part in parts]
    front, added, counts = outputs.tabulate(sheet, plan, parts, results)
    summary.add(sheet, results, counts, len(added))
    if request.analysis.pools:
        pools = counted(parts[0].job.rows, "meta-analysis", "meta-analyses")
        summary.scope = f"{counted(sheet.rows, 'study', 'studies')} in {pools}"
    elif plan.front is not None:
        studies = counted(len(plan.front), "study", "studies")
        summary.scope = f"{studies} from {counted(sheet.rows, 'row', 'rows')}"
    return Scored(front, added, sheet, parts, results)


def score_batches(
    request: Request, batches: Iterable[pa.Table], notation: Notation, run: Runner, summary: Summary
) -> Iterator[tuple[pa.Table, Scored]]:
    """Each output table with its outcome. Rows that are scored together are gathered first."""

    def sheet_of(table: pa.Table) -> Sheet:
        return open_sheet(request, table.column_names, table.column, len(table), notation)

    batches = iter(batches)
    first = next(batches)
    batches = itertools.chain([first], batches)
    if not is_row_wise(request, sheet_of(first)):
        batches = iter([pa.concat_tables(batches)])
    del first
    for batch in batches:
        scored = score_sheet(request, sheet_of(batch), run, summary)
        front = batch if scored.front is None else scored.front
        names = outputs.make_room(front.column_names, scored.added.column_names, summary)
        fields = [field.with_name(name) for field, name in zip(front.schema, names, strict=True)]
        schema = pa.schema([*fields, *scored.added.schema])
        yield pa.table([*front.columns, *scored.added.columns], schema=schema), scored
