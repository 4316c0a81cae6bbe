"""Score a piece of a pandas table as if the rest of it were there.

Readers decide a few things once for a whole table. A survey of all pieces finds the decimal mark
and the order of the conditions, and picks the few rows that settle the rest. Those witnesses are
then read in front of each piece, and their results are dropped.
"""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from evidax.tables import outputs
from evidax.tables.errors import TableError
from evidax.tables.layouts import layout_of
from evidax.tables.numbers import Notation
from evidax.tables.plans import Plan, Request, first_rows
from evidax.tables.scoring import is_row_wise, run_here, score_sheet
from evidax.tables.sheet import Caution, Sheet
from evidax.tables.summary import Summary
from evidax.vocabulary.columns import Indices, Mask
from evidax.vocabulary.problems import ArgumentError

POSITION = "__evidax_position"  # a column of numbers that rise with the rows of the whole table


@dataclass(frozen=True)
class Survey:
    """What some pieces show of their table."""

    witnesses: Any  # a data frame
    marks: frozenset[str] = frozenset()  # the decimal marks
    conditions: Mapping[str, int] = field(default_factory=dict)  # where each first appears
    kinds: tuple[str, ...] = ()  # what each witness shows
    cautions: tuple[str, ...] = ()


class Piece(Sheet):
    """Rows of a table, after its witnesses. Rows that are scored together must all be there."""

    def __init__(self, request: Request, rows: Any, survey: Survey | None = None) -> None:
        self.request, self.survey = request, survey
        self.witnesses = len(survey.witnesses) if survey else 0
        self.frame = pd.concat([survey.witnesses, rows]) if survey and self.witnesses else rows
        self.own = self.frame.drop(columns=POSITION)
        super().__init__(
            [str(name) for name in self.own.columns],
            lambda index: pa.array(self.own.iloc[:, index]),
            len(self.own),
            layout_of(request.analysis).headers,
            request.columns,
            Notation(set(survey.marks if survey else ())),
        )
        self._has_notation = survey is not None
        if header := getattr(request.reading, "group", None):
            self.choose({"group": header})
        # The quantity that says which rows are scored together.
        self.unit = "group" if request.analysis.pools else "study"
        if is_row_wise(request, self):
            self.unit = ""

    def unit_names(self) -> pa.Array:
        """The text by which the readers tell each row's study or group."""
        return pc.utf8_trim_whitespace(super().cells(self.unit).cast(pa.string()).fill_null(""))

    def cells(self, quantity: str) -> pa.Array:
        """A unit is named by the number of its first row, which traces a result to its source."""
        if quantity != self.unit:
            return super().cells(quantity)
        names = self.unit_names()
        units = np.array(names.dictionary_encode().indices)
        units[: self.witnesses] = -1
        units = np.unique(units, return_inverse=True)[1]
        return pa.array(first_rows(units)[units], mask=np.asarray(pc.equal(names, "")))

    def labels(self, quantity: str) -> tuple[Indices, pa.Array]:
        numbers, texts = super().labels(quantity)
        if quantity != "condition" or not (self.survey and self.survey.conditions):
            return numbers, texts
        order = np.argsort([self.survey.conditions[text] for text in texts.to_pylist()])
        return np.argsort(order)[numbers], texts.take(order)

    def try_to_read(self) -> Plan | None:
        """None where these rows are refused. If the table deserves it, scoring says so."""
        with contextlib.suppress(TableError, ArgumentError):
            plan: Plan = layout_of(self.request.analysis).load()(self, self.request)
            return plan
        return None

    def score(self) -> Any:
        """The output, whose rows have the index and position of the first row that each is from."""
        scored = score_sheet(self.request, self, run_here, Summary())
        sources, front = np.arange(self.rows), self.own
        if scored.front is not None:
            sources = scored.front.column(0).to_numpy()
            front = scored.front.to_pandas()
            front.isetitem(0, self.own[self.header(self.unit)].array.take(sources))
        added = scored.added.to_pandas()
        names = outputs.make_room([*map(str, front.columns)], [*added.columns], Summary())
        front = front.set_axis(names, axis=1).reset_index(drop=True)
        output = pd.concat([front, added], axis=1).set_axis(self.frame.index[sources])
        output[POSITION] = self.frame[POSITION].to_numpy()[sources]
        return output[sources >= self.witnesses]


def survey_piece(request: Request, rows: Any, marks: frozenset[str]) -> Survey:
    """`marks` are those of the table's first rows, which is where a single process looks."""
    piece = Piece(request, rows, Survey(rows[:0], marks))
    plan = piece.try_to_read() if piece.rows else None
    conditions = {}
    if piece.unit == "study" and piece.has("condition"):
        numbers, texts = piece.labels("condition")
        places = rows[POSITION].to_numpy()[first_rows(numbers)]
        conditions = dict(zip(texts.to_pylist(), places, strict=True))
    if piece.unit == "study":
        found = {"a study that the analysis accepts": _accepted_study(piece, plan)} if plan else {}
    else:
        found = {kind: np.flatnonzero(mask)[:1] for kind, mask in _telling_rows(piece)}
    return Survey(
        rows.iloc[[row for some in found.values() for row in some]],
        frozenset(piece.notation.marks),
        conditions,
        tuple(kind for kind, some in found.items() for _ in some),
        tuple(note for note in piece.notes if isinstance(note, Caution)),
    )


def merge_surveys(surveys: Sequence[Survey]) -> Survey:
    conditions: dict[str, int] = {}
    witnesses, kinds = [], list[str]()
    for survey in surveys:
        for text, position in survey.conditions.items():
            conditions[text] = min(position, conditions.get(text, position))
        fresh = [row for row, kind in enumerate(survey.kinds) if kind not in kinds]
        witnesses.append(survey.witnesses.iloc[fresh])
        kinds += [survey.kinds[row] for row in fresh]
    return Survey(
        pd.concat(witnesses),
        frozenset().union(*(survey.marks for survey in surveys)),
        conditions,
        tuple(kinds),
        tuple(dict.fromkeys(caution for survey in surveys for caution in survey.cautions)),
    )


def _accepted_study(piece: Piece, plan: Plan) -> Indices:
    """Beside such a study, one that does not suit the analysis is a bad row and no error."""
    members = plan.parts[0].rows
    return np.flatnonzero(piece.labels("study")[0] == (0 if members is None else members[0]))


def _telling_rows(piece: Piece) -> Iterator[tuple[str, Mask]]:
    """Rows of which one is enough to change how the others are read."""
    yield "any row", np.ones(piece.rows, bool)
    with contextlib.suppress(TableError):
        for quantity in filter(piece.has, ("t", "abs_t", "report", "f")):
            text = piece.cells(quantity)
            if pa.types.is_string(text.type):  # reports bring their own df, and decimal marks
                is_report = pc.match_substring_regex(text.fill_null(""), "[=<>(]")
                yield f"a report of {quantity}", np.asarray(is_report)
        for quantity in filter(piece.has, ("yi", "effect", "log_or")):
            yield f"that {quantity} is no unlogged odds ratio", piece.numbers(quantity) < 0
