"""Find the header among a file's first rows, below any title."""

import re
from collections.abc import Sequence, Set
from dataclasses import dataclass

from evidax.tables.errors import TableError
from evidax.tables.headers import normalise

Row = Sequence[str]

ROWS_TO_SEARCH = 100
MOST_COLUMNS = 16_384  # as in a workbook
_NUMBER = re.compile(r"\s*[-+−]?[\d.,]+\s*")


@dataclass(frozen=True)
class HeaderRow:
    index: int
    names: list[str]
    fitness: tuple[int, ...]  # larger is more like a header


def find_header(rows: Sequence[Row], known: Set[str]) -> HeaderRow | None:
    """The row that names the most known quantities and has rows of its width below it."""
    filled = [(index, row) for index, row in enumerate(rows) if any(map(str.strip, row))]
    best = None
    for position, (_, row) in enumerate(filled[:ROWS_TO_SEARCH]):
        below = [cells for _, cells in filled[position + 1 : position + 6]]
        recognised = len({normalise(cell) for cell in row[:MOST_COLUMNS]} & known)
        fits = not below or any(0 <= len(cells) - len(row) <= 1 for cells in below)
        above_numbers = bool(below) and any(map(_NUMBER.fullmatch, below[0]))
        is_words = sum(bool(cell.strip()) and not _NUMBER.fullmatch(cell) for cell in row) > 1
        fitness = (recognised > 0, fits, recognised, is_words, above_numbers)
        if best is None or fitness > best[0]:
            best = (fitness, position)
    if best is None:
        return None
    index, row = filled[best[1]]
    return HeaderRow(index, _names(row, [cells for _, cells in filled[best[1] + 1 :]]), best[0])


def _names(header: Row, below: Sequence[Row]) -> list[str]:
    if len(header) > MOST_COLUMNS:
        raise TableError(f"the table has over {MOST_COLUMNS:,} columns")
    names = [cell.strip() for cell in header]
    while not names[-1] and not any("".join(row[len(names) - 1 :]).strip() for row in below):
        names.pop()  # separators at the ends of lines
    return names
