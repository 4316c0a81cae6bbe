"""What a caller asks of a table, and the jobs that a reader makes of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from evidax.tables.headers import normalise
from evidax.tables.layouts import layout_of
from evidax.tables.sheet import Sheet
from evidax.vocabulary.analysis import Analysis
from evidax.vocabulary.columns import Floats, Indices, Mask
from evidax.vocabulary.jobs import Job, make_job
from evidax.vocabulary.problems import Cause


@dataclass(frozen=True)
class Request:
    analysis: Analysis[Any]
    options: Mapping[str, Any]  # of the analysis; a reader may add what the table tells
    settings: Mapping[str, float]  # values for all rows, which take the place of a column
    reading: Any  # the reader's own options
    columns: Mapping[str, str]  # quantities whose headers the caller named
    sensitivity: Mapping[str, Any] | None = None  # the options of one around this analysis

    def job(
        self, columns: Mapping[str, ArrayLike], group: ArrayLike | None = None, **options: Any
    ) -> Job[Any]:
        chosen = self.analysis.options(**{**self.options, **options})
        return make_job(self.analysis, chosen, columns, group)

    def known_headers(self) -> set[str]:
        """The normalised names by which a file's header row is recognised."""
        names = [name for names in layout_of(self.analysis).headers.values() for name in names]
        names += [*self.columns.values(), *getattr(self.reading, "predictors", ())]
        return set(map(normalise, names)) - {""}

    def read_settings(self, sheet: Sheet, groups: Indices | None = None) -> dict[str, Any]:
        """Each setting as given, or from its column: per row, or per group of rows."""
        values: dict[str, Any] = dict(self.settings)
        for column in self.analysis.columns:
            if column.is_setting and column.name not in values and sheet.has(column.name):
                by_row = sheet.numbers(column.name)
                values[column.name] = (
                    by_row if groups is None else one_per_group(sheet, column.name, by_row, groups)
                )
        return values


class Part(NamedTuple):
    job: Job[Any]
    rows: Indices | None = None  # the rows of the output that it fills, if not all


@dataclass(frozen=True)
class Plan:
    """Jobs, and the rows that their results go beside.

    A job must hold NaN in rows with `problems`, so that they are not scored.
    """

    parts: list[Part]
    problems: Mapping[Cause, Mask]  # by row of `front`, or by study in a pooled analysis
    front: pa.Table | None = None  # the output's first columns; None for the input's own rows
    derived: Mapping[str, Floats] = field(default_factory=dict)  # inputs that the table lacked


def first_rows(groups: Indices) -> Indices:
    return np.unique(groups, return_index=True)[1]


def one_per_group(sheet: Sheet, quantity: str, values: Floats, groups: Indices) -> Floats:
    """The value that a group's rows share. It may be left empty in some."""
    shared = np.full(groups.max(initial=-1) + 1, np.nan)
    filled = ~np.isnan(values)
    shared[groups[filled]] = values[filled]
    cause = Cause(f"{quantity}_varies", f"rows that are scored together must share one {quantity}")
    sheet.reject(cause, filled & (values != shared[groups]))
    return shared


def by_group(problems: Mapping[Cause, Mask], groups: Indices) -> dict[Cause, Mask]:
    """Each group that has a bad row, under the first cause among its rows."""
    count = groups.max(initial=-1) + 1
    found, seen = {}, np.zeros(count, bool)
    for cause, rows in problems.items():
        found[cause] = (np.bincount(groups[rows], minlength=count) > 0) & ~seen
        seen |= found[cause]
    return {cause: mask for cause, mask in found.items() if mask.any()}


def blanked(values: Floats, problems: Mapping[Cause, Mask]) -> Floats:
    """The values with NaN in each row that has a problem."""
    if not problems:
        return values
    values = np.array(values, float)
    values[np.logical_or.reduce(list(problems.values()))] = np.nan
    return values
