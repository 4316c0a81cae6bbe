"""Find the header among a file's first rows, below any title."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from evidax.tables.errors import TableError
from evidax.tables.headers import normalise

Row = Sequence[str]
Known = Callable[[str], bool]  # whether a text names a quantity

ROWS_TO_SEARCH = 100
MOST_COLUMNS = 16_384  # as in a workbook
_NUMBER = re.compile(r"\s*[-+−]?[\d.,]+\s*")


@dataclass(frozen=True)
class HeaderRow:
    index: int
    names: list[str]
    known: int  # how many quantities it names
    fitness: tuple[int, ...]  # larger is more like a header
    rival: Row | None  # the header of another table, above or below this one

    def require_one_table(self) -> None:
        if self.rival is not None:
            shown = (" | ".join(row)[:200] for row in (self.names, self.rival))
            raise TableError(
                "there are two tables, headed {!r} and {!r}; give each a file or a worksheet of "
                "its own".format(*shown)
            )


def find_header(rows: Sequence[Row], known: Known) -> HeaderRow | None:
    """The row that names the most known quantities and has rows of its width below it."""
    filled = [(index, row) for index, row in enumerate(rows) if any(map(str.strip, row))]
    best, above_data = None, []
    for position, (_, row) in enumerate(filled[:ROWS_TO_SEARCH]):
        below = [cells for _, cells in filled[position + 1 : position + 6]]
        words = [c for c in row[:MOST_COLUMNS] if c.strip() and not _NUMBER.fullmatch(c)]
        names = [normalise(word) for word in words if known(word)]
        fits = any(
            0 <= len(cells) - len(row) <= 1 and re.search(r"\d", "".join(cells)) for cells in below
        )
        above_numbers = bool(below) and any(map(_NUMBER.fullmatch, below[0]))
        fitness = (bool(names), fits, len(set(names)), len(words) > 1, above_numbers)
        if best is None or fitness > best[0]:
            best = (fitness, position, names)
        if above_numbers and not any(map(_NUMBER.fullmatch, row)):
            above_data.append((row, names))
    if best is None:
        return None
    fitness, position, own = best
    index, row = filled[position]
    rivals = (r for r, n in above_data if len({*n} & {*own}) > 1 and _keys(r) != _keys(row))
    below = [cells for _, cells in filled[position + 1 :]]
    return HeaderRow(index, _names(row, below), len(set(own)), fitness, next(rivals, None))


def _keys(row: Row) -> str:
    return " ".join(map(normalise, row)).rstrip()


def _names(header: Row, below: Sequence[Row]) -> list[str]:
    if len(header) > MOST_COLUMNS:
        raise TableError(f"the table has over {MOST_COLUMNS:,} columns")
    # Separators at the ends of lines make no columns.
    ends = (i + 1 for row in (header, *below) for i, cell in enumerate(row) if cell.strip())
    return [cell.strip() for cell in header[: max(ends)]]
