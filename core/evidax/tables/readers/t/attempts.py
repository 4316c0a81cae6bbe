"""Routes to t, each tried on all rows, and which of them each row takes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from evidax.spec.columns import Floats, Indices, Mask
from evidax.tables.errors import TableError
from evidax.tables.readers.t import conversions
from evidax.tables.readers.t.found import Found
from evidax.tables.readers.t.reports import STATED
from evidax.tables.sheet import Sheet

EFFECT_ROUTES = ("dz", "d", "g")


class Attempt(NamedTuple):
    trial: Sheet
    found: Found
    error: TableError | None = None  # it counts only if a row needs this route

    @property
    def gives(self) -> Mask:
        return ~np.isnan(self.found.t) & ~self.trial.rejected


class Taken:
    """The route that each row has taken so far, and its t."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.t = sheet, np.full(sheet.rows, np.nan)
        self.pending, self.unsigned = np.ones(sheet.rows, bool), np.zeros(sheet.rows, bool)
        self.rows: dict[str, Mask] = {}
        self._found: dict[str, Found] = {}

    def take(self, route: str, attempt: Attempt) -> None:
        """A fault in a stated statistic is final; after one in a conversion, the next may serve."""
        if attempt.error is not None and (self.pending & ~self.sheet.rejected).any():
            raise attempt.error
        rows = self.pending & (attempt.gives | (attempt.trial.rejected & (route in STATED)))
        self.sheet.adopt(attempt.trial, rows)
        self.rows[route], self._found[route] = rows, attempt.found
        self.t = attempt.found.t if rows.all() else np.where(rows, attempt.found.t, self.t)
        self.unsigned |= rows & attempt.found.unsigned
        self.pending = self.pending & ~rows
        if route not in STATED:
            source = conversions.ROUTES[route][0]
            self.sheet.note(f"t was computed from {source}", rows & ~self.sheet.rejected)

    def by(self, routes: tuple[str, ...]) -> Mask:
        masks = [rows for route, rows in self.rows.items() if route in routes]
        return np.asarray(np.logical_or.reduce([np.zeros(self.sheet.rows, bool), *masks]))

    def rounding(self, rows: Indices) -> Floats:
        reach = np.zeros(len(rows))
        for route, found in self._found.items():
            own = self.rows[route][rows]
            reach[own] = found.rounding(rows[own])
        return reach


def attempted(sheet: Sheet, route: Callable[..., Found], *arguments: Any) -> Attempt:
    trial = sheet.trial()
    try:
        return Attempt(trial, route(trial, *arguments))
    except TableError as error:
        nothing = Found(np.full(sheet.rows, np.nan), lambda rows: np.zeros(len(rows)))
        return Attempt(sheet.trial(), nothing, error)
