"""One self-contained HTML page: methods, notes, figures and results."""

import base64
import io
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from typing import NamedTuple

import jinja2
import pyarrow as pa

from evidax import analyses
from evidax.plots import kinds
from evidax.plots.batch import Batch
from evidax.spec.evidence import GRADES
from evidax.spec.problems import OK, ArgumentError
from evidax.tables import readable
from evidax.tables.scoring import Scored
from evidax.tables.summary import Summary, counted

MOST_ROWS = 2000  # a browser lays out this many at once
_MOST_METHODS = 20  # a file may hold a hypothesis for each study
_FEW_ROWS, _MANY_COLUMNS = 4, 9  # such a table reads better on its side
_DESIGN = "Design:"


class _Picture(NamedTuple):
    caption: str
    svg_base64: str = ""
    failure: str = ""


def page(table: pa.Table, scored: Scored, summary: Summary, batch: Batch, name: str) -> str:
    """The report on the scored `table`, which was read from the file called `name`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evidax.plots", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    columns = readable.columns(table.slice(0, MOST_ROWS), scored)
    statuses = table.column(table.num_columns - 1).slice(0, MOST_ROWS).to_pylist()
    cautions = summary.cautions()
    notes = summary.sentences()
    designs = [note for note in notes if note.startswith(_DESIGN)]
    return environment.get_template("report.html").render(
        name=name,
        subject=analyses.ANALYSES[batch.job.analysis.name].summary,
        version=version("evidax"),
        methods=" ".join(_methods(summary, batch, designs, columns)),
        used=summary.columns,
        other_columns=summary.other_columns(),
        cautions=cautions,
        notes=[note for note in notes if note not in cautions and note not in designs],
        problems=summary.problems,
        pictures=[_picture(kind, batch) for kind in kinds.suitable(batch)],
        columns=columns,
        is_turned=len(table) <= _FEW_ROWS and len(columns) > _MANY_COLUMNS,
        are_ok=[status == OK for status in statuses],
        total=len(table),
        meanings=_meanings(scored),
    )


def _methods(
    summary: Summary, batch: Batch, designs: Sequence[str], columns: Sequence[readable.ShownColumn]
) -> Iterator[str]:
    data = summary.scope or counted(batch.rows, "study", "studies")
    yield f"The data, {data}, were analysed with evidax {version('evidax')}."
    yield from list(summary.methods)[:_MOST_METHODS]
    if (more := len(summary.methods) - _MOST_METHODS) > 0:
        yield f"Other studies had {more:,} further models of this kind."
    yield from designs
    if any(column.header == "evidence" for column in columns):
        grades = ", ".join(f"{grade} above {threshold}" for threshold, grade in GRADES[::-1])
        yield f"Evidence is graded by the Bayes factor or its reciprocal: {grades}."


def _picture(name: str, batch: Batch) -> _Picture:
    kind = kinds.KINDS[name]
    try:
        figure = kinds.draw(name, batch)
    except ArgumentError as error:  # such as a forest of effects without a sign
        return _Picture(
            kind.caption, failure=error.message if error.argument == "figure" else str(error)
        )
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None})
    return _Picture(kind.caption, base64.b64encode(image.getvalue()).decode())


def _meanings(scored: Scored) -> dict[str, str]:
    """What the result's fields are, for those that have a column."""
    result, headers = scored.results[0], scored.added.column_names
    return {
        field: result.outputs()[field]["doc"]
        for field in result.values()
        if any(header == field or header.startswith(f"{field}_") for header in headers)
    }
