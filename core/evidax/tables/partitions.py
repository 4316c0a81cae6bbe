"""Score a Dask data frame, with the rows and the order that a single process would give."""

import warnings
from collections.abc import Mapping
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np

from evidax.tables.errors import TableError
from evidax.tables.frames import TableNote, score
from evidax.tables.headers import normalise
from evidax.tables.layouts import layout_of
from evidax.tables.pieces import POSITION, Piece, Survey, merge_surveys, survey_piece
from evidax.tables.plans import Request
from evidax.tables.requests import make_request
from evidax.tables.sheet import ROWS_FOR_NOTATION

_UNIT, _INDEX = "__evidax_unit", "__evidax_index"
_STRIDE = 1 << 40  # more rows than a partition can hold, so positions need no count of the rows


class _Tasks:
    """What workers do to a partition. It holds names and values, as a request does not pickle."""

    def __init__(self, analysis: str, options: Mapping[str, Any]) -> None:
        self._analysis, self._options = analysis, options

    def request(self) -> Request:
        return make_request(self._analysis, self._options)

    def name_units(self, rows: Any) -> Any:
        names = Piece(self.request(), rows).unit_names()
        return rows.assign(**{_UNIT: names.to_pandas().array})

    def survey(self, rows: Any, marks: frozenset[str]) -> Survey:
        return survey_piece(self.request(), rows, marks)

    def score(self, rows: Any, survey: Survey, columns: list[str]) -> Any:
        scored = Piece(self.request(), rows, survey).score()
        if differing := set(columns) ^ set(scored.columns):
            raise TableError(f"only some studies have {min(differing)!r}; score them separately")
        return scored[columns]


def score_partitions(table: Any, analysis: str, options: Mapping[str, Any]) -> Any:
    """Survey the table now, and return a lazy data frame that scores it."""
    tasks = _Tasks(analysis, options)
    if (index := table.index.name) is not None and index not in table.columns:
        known = layout_of(tasks.request().analysis).headers
        names = [name for quantity in known.keys() - {"label"} for name in known[quantity]]
        piece = Piece(tasks.request(), _with_positions(table._meta))
        if piece.unit and normalise(str(index)) in map(normalise, names):
            raise TableError(f"the index {index!r} is not read; call reset_index() first")
    placed = table.map_partitions(_with_positions, meta=_with_positions(table._meta))
    head = Piece(tasks.request(), _head(placed))
    if head.unit and not head.has(head.unit):  # all rows are one study, or one meta-analysis
        (whole,) = table.repartition(npartitions=1).to_delayed()
        scored = dask.delayed(score)(whole, analysis, **options).compute()
        return dd.from_pandas(scored, npartitions=1, sort=False)

    if head.unit:
        named = placed.map_partitions(tasks.name_units, meta=tasks.name_units(placed._meta))
        placed = named.shuffle(_UNIT).map_partitions(_in_table_order, meta=placed._meta)
    head.try_to_read()
    marks = frozenset(head.notation.marks)
    surveys = [dask.delayed(tasks.survey)(rows, marks) for rows in placed.to_delayed()]
    survey = dask.delayed(merge_surveys)(surveys).compute()
    if survey.cautions:
        warnings.warn(" ".join(f"{text}." for text in survey.cautions), TableNote, stacklevel=3)

    # The witnesses give the output's columns. Where all was refused, the first rows say why.
    example = placed._meta if len(survey.witnesses) else head.frame
    meta = Piece(tasks.request(), example, survey).score()[:0]
    shared = dask.delayed(survey, traverse=False)
    scored = placed.map_partitions(tasks.score, shared, [*meta.columns], meta=meta)
    return _sent_back(scored, table.npartitions) if head.unit else scored.drop(columns=POSITION)


def _with_positions(rows: Any, partition_info: Mapping[str, int] | None = None) -> Any:
    start = partition_info["number"] * _STRIDE if partition_info else 0
    return rows.assign(**{POSITION: start + np.arange(len(rows))})


def _head(placed: Any) -> Any:
    """The rows from which a single process learns the decimal mark."""
    heads = placed.map_partitions(lambda rows: rows[:ROWS_FOR_NOTATION].copy(), meta=placed._meta)
    count = 1
    while len(head := heads.partitions[:count].compute()) < ROWS_FOR_NOTATION:
        if count >= placed.npartitions:
            break
        count *= 8
    return head[:ROWS_FOR_NOTATION]


def _in_table_order(rows: Any) -> Any:
    return rows.sort_values(POSITION).drop(columns=_UNIT)


def _sent_back(scored: Any, partitions: int) -> Any:
    """Each output row in the partition of the first row that it is from, and in that order."""
    meta = scored._meta.drop(columns=POSITION)
    divisions = [number * _STRIDE for number in range(partitions + 1)]
    labelled = scored.map_partitions(_with_labels, meta=_with_labels(scored._meta))
    returned = labelled.set_index(POSITION, divisions=divisions)
    return returned.map_partitions(_restored, meta.index.name, meta=meta, clear_divisions=True)


def _with_labels(rows: Any) -> Any:
    """Columns for the index, and for the order of rows from one source, such as its steps."""
    return rows.assign(**{_INDEX: rows.index, _UNIT: np.arange(len(rows))})


def _restored(rows: Any, index_name: str | None) -> Any:
    rows = rows.sort_values([POSITION, _UNIT]).drop(columns=_UNIT)
    return rows.set_index(_INDEX).rename_axis(index_name)
