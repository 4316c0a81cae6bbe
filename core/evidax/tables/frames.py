"""Score a pandas, Polars or Arrow table, and return one of the same kind."""

import warnings
from typing import Any, TypeVar

import narwhals as nw
import pyarrow as pa

from evidax.tables import outputs
from evidax.tables.numbers import Notation
from evidax.tables.requests import make_request
from evidax.tables.scoring import Runner, open_sheet, run_here, score_sheet
from evidax.tables.summary import Summary
from evidax.vocabulary.problems import StatusWarning

Table = TypeVar("Table")


class TableNote(UserWarning):
    """Something about a table or its results that the caller should know."""


def score(table: Table, analysis: str, /, *, run: Runner = run_here, **options: Any) -> Table:
    """The table with the result fields and `status` added; or a row per group, where it pools.

    Args:
        table: A pandas, Polars or Arrow table.
        analysis: The name of an analysis, such as "ttest" or "meta_analysis".
        run: What scores the jobs. Pass a client's `run` to have a server do it.
        **options: Those of the library's function or of the command, such as `alternative`,
            `prior`, `scale` and `design`. `columns={"t": "MyColumn"}` names columns.

    A `StatusWarning` counts the bad rows, and a `TableNote` carries what the command line
    would say beside the results.
    """
    scored, summary = score_with_summary(table, analysis, run=run, **options)
    if summary.problems:
        warnings.warn(summary.problem_line(), StatusWarning, stacklevel=2)
    if cautions := summary.cautions():
        warnings.warn(" ".join(cautions), TableNote, stacklevel=2)
    return scored


def score_with_summary(
    table: Table, analysis: str, /, *, run: Runner = run_here, **options: Any
) -> tuple[Table, Summary]:
    """As `score`, but with a summary of the columns, designs and priors used, and no warning."""
    request, summary = make_request(analysis, options), Summary()
    frame: nw.DataFrame[Any] = nw.from_native(table, eager_only=True)
    names = [str(name) for name in frame.columns]
    sheet = open_sheet(request, names, lambda i: _cells(frame[:, i]), len(frame), Notation())
    scored = score_sheet(request, sheet, run, summary)

    if scored.front is not None:
        frame = nw.from_arrow(scored.front, backend=frame.implementation)
    own = [str(name) for name in frame.columns]
    changed = zip(own, outputs.make_room(own, scored.added.column_names, summary), strict=True)
    frame = frame.rename({old: new for old, new in changed if old != new})
    added = nw.from_arrow(scored.added, backend=frame.implementation)
    return frame.with_columns(*added.iter_columns()).to_native(), summary


def _cells(series: nw.Series[Any]) -> pa.Array:
    if series.dtype == nw.Object or (
        series.implementation.is_pandas() and series.to_native().dtype == object
    ):
        missing = series.is_null().to_list()  # numbers and text, as read from a spreadsheet
        return pa.array(
            [None if m else _text(v) for v, m in zip(series.to_list(), missing, strict=True)],
            pa.string(),
        )
    return series.to_arrow()


def _text(value: object) -> str:
    """A float 2.123 gets a fourth decimal, or beside a text like "3,5" it would mean 2,123."""
    text = str(value)
    return (
        f"{text}0" if isinstance(value, float) and text[-4:-3] == "." and "e" not in text else text
    )
