"""What a worker does with a piece of a pandas table, under the decision for the whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from evidax.tables import deciding
from evidax.tables.decision import Decision, Survey
from evidax.tables.errors import TableError
from evidax.tables.frames import grid_of, joined
from evidax.tables.plans import Request
from evidax.tables.requests import make_request
from evidax.tables.scoring import convert, run_here, score_plan
from evidax.tables.sheet import Caution, Sheet
from evidax.tables.summary import Summary

POSITION = "__evidax_position"  # a column of numbers that rise with the rows of the whole table
UNIT = "__evidax_unit"


class Preview(NamedTuple):
    refusal: ValueError | None
    cautions: list[Caution]
    example: Any  # the fewest rows that, scored, have all of the output's columns


@dataclass(frozen=True)
class Pieces:
    """Rows that are scored together must be in one piece. A request does not pickle; this does."""

    analysis: str
    options: Mapping[str, Any]
    decision: Decision

    def with_units(self, rows: Any) -> Any:
        """With the text by which the readers tell each row's study or group."""
        numbers, texts = self._open(rows)[1].labels(self.decision.unit)
        return rows.assign(**{UNIT: texts.take(numbers).to_pandas().array})

    def survey(self, rows: Any) -> Survey:
        return deciding.survey(self._open(rows)[1], rows[POSITION].to_numpy())

    def preview(self, rows: Any) -> Preview | None:
        if not len(rows):
            return None
        request, sheet = self._open(rows)
        plan = convert(request, sheet)
        example = np.arange(1)
        if plan.parts and plan.units is not None:
            accepted = plan.parts[0].rows
            example = np.flatnonzero(plan.units == (0 if accepted is None else accepted[0]))
            example = example[sheet.kept[example]][:1] if request.analysis.pools else example
        cautions = [note for note in sheet.notes if isinstance(note, Caution)]
        return Preview(plan.refusal, cautions, rows.iloc[example])

    def score(self, rows: Any, like: Any = None) -> Any:
        """The output, whose rows have the index and position of the first row that each is from.

        It gets the columns of `like`, although rows that are all refused give no result.
        """
        if like is not None and not len(rows):
            return like
        request, sheet = self._open(rows)
        scored = score_plan(request, sheet, convert(request, sheet), run_here, Summary())
        output = joined(plain_frame(rows), scored, Summary()).to_native()
        sources = slice(None) if scored.sources is None else scored.sources
        output = output.set_axis(rows.index[sources])
        output[POSITION] = rows[POSITION].to_numpy()[sources]
        if like is None:
            return output
        if scored.parts and (differing := set(like.columns) ^ set(output.columns)):
            raise TableError(f"only some studies have {min(differing)!r}; score them separately")
        return output.reindex(columns=like.columns)

    def _open(self, rows: Any) -> tuple[Request, Sheet]:
        request = make_request(self.analysis, self.options)
        return request, deciding.open_sheet(request, grid_of(plain_frame(rows)), self.decision)


def plain_frame(rows: Any) -> nw.DataFrame[Any]:
    frame: nw.DataFrame[Any] = nw.from_native(rows.drop(columns=POSITION), eager_only=True)
    return frame
