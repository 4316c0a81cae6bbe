"""A batch of a table's rows, seen as quantities: finds their columns and records what it read."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax.tables.errors import TableError
from evidax.tables.headers import DESIGN_HINTS, Headers, keys, normalise
from evidax.tables.numbers import Notation, matches
from evidax.vocabulary.columns import Floats, Indices, Mask
from evidax.vocabulary.problems import Cause

ROWS_FOR_NOTATION = 2000  # enough to see a decimal mark, and few enough to cost nothing
_NO_LABEL = ("", "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", ".")  # "None" may be a dose


class Caution(str):
    """A note that data frames, which come with no summary, must pass on as a warning."""


class Sheet:
    """`chosen` maps quantities to the headers that the user named; "" means: use no column."""

    def __init__(
        self,
        names: Sequence[str],
        cells: Callable[[int], Any],
        rows: int,
        known: Headers,
        chosen: Mapping[str, str],
        notation: Notation,
    ) -> None:
        self.names, self.rows, self.notation = list(names), rows, notation
        self._cells, self._known = cells, dict(known)
        self._chosen = {self._quantity(key): self._index(name) for key, name in chosen.items()}
        self._keys = keys(self.names)
        self._found: dict[str, list[int]] = {}
        self.used: dict[str, str] = {}
        self.problems: dict[Cause, Mask] = {}
        self.notes: dict[str, int | None] = {}  # with how many rows each is about, if not all
        self.unsigned = np.zeros(rows, bool)  # rows whose statistic is only a magnitude
        self._has_notation = False

    def choose(self, headers: Mapping[str, str]) -> None:
        """Take these columns for these quantities, which may be new ones such as predictors."""
        self._chosen |= {quantity: self._index(header) for quantity, header in headers.items()}

    def derived(self, table: pa.Table, known: Headers) -> "Sheet":
        """A sheet for a summary of this one, whose columns are named after their quantities."""
        sheet = Sheet(table.column_names, table.column, len(table), known, {}, Notation({"."}))
        sheet.notes = self.notes
        return sheet

    def has(self, *quantities: str) -> bool:
        return all(self._candidates(quantity) for quantity in quantities)

    def header(self, quantity: str) -> str:
        return self.names[self._candidates(quantity)[0]]

    def is_chosen(self, quantity: str) -> bool:
        return self._chosen.get(quantity) is not None

    def is_ignored(self, quantity: str) -> bool:
        return quantity in self._chosen and self._chosen[quantity] is None

    def lacks(self, wanted: str) -> TableError:
        found = ", ".join(repr(name) for name in self.names[:60])
        named = [key for key in self._keys if key]
        by_place = "; as headers repeat, give its position, as in --column 'n1=#4'"
        return TableError(
            f"found no column for {wanted}. The columns are {found}; name the right one with "
            f"--column QUANTITY=HEADER{by_place if len(set(named)) < len(named) else ''}"
        )

    def ambiguous(self, what: str, first: str, second: str) -> TableError:
        return TableError(
            f"columns {self.header(first)!r} and {self.header(second)!r} could both be {what}; "
            f"leave one out with --column {first}= or --column {second}="
        )

    def cells(self, quantity: str) -> pa.Array:
        """The quantity's column, as text or as numbers."""
        first, *others = self._candidates(quantity)
        if others:
            apart = f"; for two groups, name {quantity}1 and {quantity}2"
            raise TableError(
                f"columns {self.names[first]!r} and {self.names[others[0]]!r} could both be "
                f"{quantity}; choose with --column {quantity}=HEADER, or by position, as in #2"
                f"{apart if f'{quantity}2' in self._known else ''}"
            )
        self.used[quantity] = self.names[first]
        return self._plain(first)

    def numbers(self, quantity: str, rows: Mask | bool = True, *, count: bool = False) -> Floats:
        """NaN for an absent column or an empty cell. Other text makes one of `rows` a bad one."""
        if not self.has(quantity) or not np.any(rows):
            return np.full(self.rows, np.nan)
        return self.parse(self.cells(quantity), quantity, rows, count=count)

    def peek(self, quantity: str) -> Floats:
        """Numbers for a cross-check, or NaN. It rejects no row, and lists no column as used."""
        if len(found := self._candidates(quantity)) == 1:
            self._learn_notation()
            with contextlib.suppress(TableError):
                return self.notation.parse(self._plain(found[0]), "", is_count=False).values
        return np.full(self.rows, np.nan)

    def parse(
        self, cells: pa.Array, quantity: str, rows: Mask | bool = True, *, count: bool = False
    ) -> Floats:
        self._learn_notation()
        header = self.used.get(quantity, quantity)
        values, bound, unreadable, doubtful = self.notation.parse(cells, header, count)
        if doubtful.any() and quantity != "df":
            self.caution(
                f"In {header!r}, a number like 1,234 or 1.234 was taken for over a thousand, since "
                "other numbers have the other decimal mark",
                doubtful & rows,
            )
        faults = {
            "not_exact": (bound, "is a bound such as '< 1' or 'ns', not a value"),
            "unreadable": (unreadable, "is not a number"),
        }
        if count:
            faults["not_whole"] = (np.floor(values) < values, "must be a whole number")
        for name, (mask, message) in faults.items():
            if mask.any():
                self.reject(Cause(f"{quantity}_{name}", f"{quantity} {message}"), mask & rows)
        return values

    def labels(self, quantity: str) -> tuple[Indices, pa.Array]:
        """A number for each row's text, in order of first appearance, and the distinct texts."""
        if not self.has(quantity):
            return np.zeros(self.rows, np.intp), pa.array([""])
        text = pc.utf8_trim_whitespace(self.cells(quantity).cast(pa.string()).fill_null(""))
        encoded = text.dictionary_encode()
        return np.asarray(encoded.indices, np.intp), encoded.dictionary

    def classify(self, quantity: str, meaning: Callable[[str], float]) -> Floats:
        """For columns with few distinct texts: `meaning` is called for each."""
        numbers, texts = self.labels(quantity)
        return np.array([meaning(text.casefold()) for text in texts.to_pylist()], float)[numbers]

    def matches(self, quantity: str, pattern: str) -> Mask:
        numbers, texts = self.labels(quantity)
        return matches(texts, f"(?i){pattern}")[numbers]

    def mentions(self, quantity: str, pattern: str) -> bool:
        """Whether any cell matches. Unlike `classify`, it is quick where all cells differ."""
        found = (pc.unique(self._plain(index)) for index in self._candidates(quantity))
        return any(
            pc.any(pc.match_substring_regex(c.cast(pa.string()), pattern, ignore_case=True)).as_py()
            for c in found
        )

    def reject(self, cause: Cause, rows: Mask) -> None:
        """Make rows bad ones. A row keeps the first cause that it gets."""
        if rows.any() and (fresh := rows & ~self.rejected).any():
            self.problems[cause] = self.problems.get(cause, False) | fresh

    @property
    def rejected(self) -> Mask:
        return np.asarray(
            np.logical_or.reduce([np.zeros(self.rows, bool), *self.problems.values()])
        )

    def note(self, text: str, rows: Mask | None = None) -> None:
        """Tell the reader something about the whole table, or about some rows if there are any."""
        if rows is None:
            self.notes[text] = None
        elif count := np.count_nonzero(rows):
            self.notes[text] = int(count)

    def caution(self, text: str, rows: Mask | None = None) -> None:
        self.note(Caution(text), rows)

    def _candidates(self, quantity: str) -> list[int]:
        if quantity in self._chosen:
            return [] if (index := self._chosen[quantity]) is None else [index]
        if quantity not in self._found:
            wanted = dict.fromkeys(map(normalise, self._known.get(quantity, ())))
            self._found[quantity] = [
                index for name in wanted for index, key in enumerate(self._keys) if key == name
            ]
        found = self._found[quantity]
        if quantity == "label":  # the most telling name will do, and it may serve twice
            return found[:1]
        return sorted(index for index in found if index not in self._chosen.values())

    def _quantity(self, key: str) -> str:
        for quantity, names in (*((q, (q,)) for q in self._known), *self._known.items()):
            if normalise(key) in map(normalise, names):
                return quantity
        raise TableError(f"{key!r} is not a quantity here; these are: {', '.join(self._known)}")

    def _index(self, header: str) -> int | None:
        if not header:
            return None
        exact = [i for i, name in enumerate(self.names) if name == header]
        found = exact or [i for i, n in enumerate(self.names) if normalise(n) == normalise(header)]
        if not exact and header[0] == "#" and header[1:].isdecimal():  # where headers repeat
            found = [i for i in range(len(self.names)) if i + 1 == int(header[1:])]
        if len(found) != 1:
            listed = ", ".join(map(repr, self.names[:60]))
            raise TableError(f"{len(found) or 'no'} columns are called {header!r} among {listed}")
        return found[0]

    def _plain(self, index: int, rows: int | None = None) -> pa.Array:
        cells = self._cells(index)[:rows]
        if isinstance(cells, pa.ChunkedArray):
            cells = cells.combine_chunks()
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            return cells
        try:
            return cells.cast(pa.float64() if pa.types.is_decimal(cells.type) else pa.string())
        except pa.ArrowException:
            raise TableError(f"column {self.names[index]!r} holds {cells.type}") from None

    def _learn_notation(self) -> None:
        if self._has_notation:
            return
        self._has_notation = True
        numeric = (self._known.keys() | self._chosen.keys()) - _TEXT_QUANTITIES
        for index in {index for quantity in numeric for index in self._candidates(quantity)}:
            if pa.types.is_string((cells := self._plain(index, ROWS_FOR_NOTATION)).type):
                self.notation.learn(cells)


def are_blank(texts: pa.Array) -> Mask:
    """Which of these labels stand for none."""
    return np.asarray(pc.is_in(texts, pa.array(_NO_LABEL)))


# Study "1.1" or condition "2,5" says nothing about how the table writes numbers.
_TEXT_QUANTITIES = {"label", "study", "condition", "subject", "group", "cluster", *DESIGN_HINTS}
