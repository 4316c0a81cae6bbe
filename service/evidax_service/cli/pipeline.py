"""From a file to its scored copy, a batch at a time."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import pyarrow as pa

from evidax.tables.errors import TableError
from evidax.tables.files import sinks
from evidax.tables.files.batches import Source
from evidax.tables.files.sources import open_source
from evidax.tables.plans import Request
from evidax.tables.requests import make_request
from evidax.tables.scoring import Scored, score_batches
from evidax.tables.summary import Summary
from evidax.vocabulary.problems import ArgumentError
from evidax_service.cli.flags import fail, printable
from evidax_service.cli.progress import progress_bar
from evidax_service.cli.runners import runner_for
from evidax_service.cli.settings import Input, Output, Scoring

T = TypeVar("T")

_STRICT_FAILURE = 1


def run(
    path: Path,
    analysis: str,
    options: Mapping[str, Any],
    given: Input,
    scoring: Scoring,
    to: Output,
) -> None:
    request, summary = make_request(analysis, {**options, "columns": _chosen(given)}), Summary()
    if to.plot or to.report or to.figure:
        from evidax_service.cli import figures  # it loads matplotlib

        figures.check(to)
    try:
        if to.output is not None:
            sinks.writer_for(to.output)  # or a figure would be written before the table is refused
        with _opened(path) as file, runner_for(scoring) as runner, progress_bar(file) as bar:
            source = _source(file, request, given)
            batches = bar.following(_in_background(source.batches))
            if to.plot or to.report:
                batches = iter([pa.concat_tables(batches)])  # a figure shows all rows
            outcomes = score_batches(
                request, batches, source.notation, bar.watching(runner), summary
            )
            outcomes = _checked(outcomes, summary, to.strict)
            if to.plot or to.report:
                (outcome,) = outcomes
                figures.write(*outcome, summary, bar.watching(runner), path, to)
                outcomes = iter([outcome])
            _deliver(outcomes, to, bar.close)
    except UnicodeError as error:
        raise fail(
            f"{path}: the text is not all in one encoding; try --encoding. {error}"
        ) from None
    except (TableError, pa.ArrowException) as error:
        raise fail(f"{path}: {error}") from None
    _tell(summary)


def _chosen(given: Input) -> dict[str, str]:
    pairs = [entry.partition("=") for entry in given.column or ()]
    if not all(equals for _, equals, _ in pairs):
        raise ArgumentError("column", "is written QUANTITY=HEADER, such as t=MyColumn")
    return {quantity.strip(): header.strip() for quantity, _, header in pairs}


def _opened(path: Path) -> contextlib.AbstractContextManager[BinaryIO]:
    return contextlib.nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb")


def _source(file: BinaryIO, request: Request, given: Input) -> Source:
    try:
        source = open_source(
            file, request.known_headers(), sheet=given.sheet, encoding=given.encoding
        )
    except LookupError as error:
        raise ArgumentError("encoding", str(error)) from None
    if given.decimal is None:
        return source
    marks = {"." if given.decimal == "point" else ","}
    return replace(source, notation=replace(source.notation, marks=marks, is_stated=True))


def _checked(
    outcomes: Iterator[tuple[pa.Table, Scored]], summary: Summary, strict: bool
) -> Iterator[tuple[pa.Table, Scored]]:
    yield from outcomes
    if strict and summary.problems:
        _tell(summary)
        raise fail("--strict is set, and some rows have a problem", _STRICT_FAILURE)


def _deliver(
    outcomes: Iterator[tuple[pa.Table, Scored]],
    to: Output,
    before_printing: Callable[[], None],
) -> None:
    tables = (table for table, _ in outcomes)
    if to.output is not None and str(to.output) != "-":
        write = sinks.writer_for(to.output)
        with sinks.whole_or_not_at_all(to.output) as file:
            write(_in_background(tables), file)
    elif to.output is None and sys.stdout.isatty():
        from evidax_service.cli import terminal

        terminal.show(outcomes, before_printing)
    else:
        sinks.write_csv(_in_background(tables), sys.stdout.buffer)
        sys.stdout.flush()


def _in_background(items: Iterator[T]) -> Iterator[T]:
    """Make the next item while the last is used: reading, scoring and writing then overlap."""
    with ThreadPoolExecutor(1) as pool:
        upcoming = pool.submit(next, items, None)
        while (item := upcoming.result()) is not None:
            upcoming = pool.submit(next, items, None)
            yield item


def _tell(summary: Summary) -> None:
    print(printable("\n".join(summary.lines())), file=sys.stderr)
