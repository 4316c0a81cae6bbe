"""CSV and its kin: any usual separator, or columns aligned with spaces."""

import contextlib
import csv
import functools
import io
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from evidax.tables.errors import TableError
from evidax.tables.files.batches import OpenFile, text_table
from evidax.tables.files.header_row import ROWS_TO_SEARCH, HeaderRow, Known, find_header
from evidax.tables.numbers import Notation

_SEPARATORS = (",", ";", "\t", "|", " ")  # on a tie the first wins
_CHUNK_CHARACTERS = 8 << 20
LONGEST_ROW = 4 << 20


class _Split(NamedTuple):
    separator: str
    header: HeaderRow
    fitting: int  # how many of the first rows have the header's width


def read(text: TextIO, known: Known, separator: str | None = None) -> OpenFile:
    chunks = _chunks(text)
    first = next(chunks, "")
    tried = (_split(first, s, known) for s in ([separator] if separator else _SEPARATORS))
    if not (splits := [split for split in tried if split is not None]):
        raise TableError("the file is empty")
    separator, header, _ = _most_regular(splits)
    lines = io.StringIO(first, newline="")
    header.require_one_table()
    *_, header_cells = itertools.islice(_rows(lines, separator), header.index + 1)
    body = lines.read()
    names = header.names
    if _has_row_names(body, separator, len(header_cells)):
        names = ["", *names]
    width = max(len(names), len(header_cells))  # with the separators at the ends of lines
    batches = (_table(c, separator, names, width) for c in itertools.chain([body], chunks))
    return OpenFile(batches, Notation(separator=separator))


def read_line(text: TextIO) -> str:
    line = text.readline(LONGEST_ROW)
    if len(line) == LONGEST_ROW:
        raise TableError(f"a line is longer than {LONGEST_ROW:,} characters")
    return line


def _chunks(text: TextIO) -> Iterator[str]:
    """Pieces that end between rows, also where a quoted cell has several lines."""
    while chunk := text.read(_CHUNK_CHARACTERS):
        pieces, added = [chunk, read_line(text)], 0
        quotes = chunk.count('"') + pieces[1].count('"')
        while quotes % 2 and added < LONGEST_ROW and (line := read_line(text)):
            pieces.append(line)
            quotes, added = quotes + line.count('"'), added + len(line)
        yield "".join(pieces)


def _rows(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.expandtabs(1).strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _first_rows(chunk: str, separator: str) -> list[list[str]]:
    lines = io.StringIO(chunk[: LONGEST_ROW // 4], newline="")
    rows: list[list[str]] = []
    with contextlib.suppress(csv.Error):  # with a wrong separator, a quote may never close
        rows.extend(itertools.islice(_rows(lines, separator), 2 * ROWS_TO_SEARCH))
    return rows


def _split(chunk: str, separator: str, known: Known) -> _Split | None:
    rows = _first_rows(chunk, separator)
    if (header := find_header(rows, known)) is None:
        return None
    widths = [len(row) for row in rows[header.index :]]
    fitting = max(widths.count(widths[0]), 1 + widths.count(widths[0] + 1))  # R's row names
    return _Split(separator, header, fitting if widths[0] > 1 else 0)


def _most_regular(splits: list[_Split]) -> _Split:
    """The separator under which the most rows have the width of their header."""
    # Split at its spaces, a row of prose can pass for a header. The real one then lies above it.
    top = min((s.header.index for s in splits if s.header.known), default=ROWS_TO_SEARCH)
    splits = [s for s in splits if s.separator != " " or s.header.index <= top] or splits

    def merit(split: _Split) -> tuple[int, ...]:
        gaps = split.header.names[1:].count("")  # as where several tabs align the columns
        known = split.header.known
        return bool(known), split.fitting, -gaps, split.separator != " ", known

    return max(splits, key=merit)


def _has_row_names(body: str, separator: str, width: int) -> bool:
    """R's write.table starts each row with its number, and gives that column no header."""
    rows = [row for row in _first_rows(body, separator)[:ROWS_TO_SEARCH] if row]
    if not rows or any(len(row) != width + 1 or not row[-1] for row in rows):
        return False
    # Unquoted, the extra cell could as well be half of a number with a decimal comma.
    numbered = separator != "," and all(row[0] == str(i) for i, row in enumerate(rows, 1))
    return numbered or body.startswith('"1"') or (separator == "\t" and body.startswith('"'))


def _table(chunk: str, separator: str, names: list[str], width: int) -> pa.Table:
    if separator != " " and chunk.count('"') % 2 == 0:
        with contextlib.suppress(pa.ArrowInvalid):  # Arrow takes only rows of equal length
            table = _regular_table(chunk, separator, width)
            if not any(pc.any(_is_filled(c)).as_py() for c in table.columns[len(names) :]):
                return table.select(range(len(names))).rename_columns(names)
    try:
        strict = chunk.count('"') % 2 == 1  # or an open quote would swallow the rows after it
        rows = list(_rows(io.StringIO(chunk, newline=""), separator, strict))
    except csv.Error as error:
        raise TableError(f"a quote is not closed, or a cell is too long: {error}") from None
    if separator == " " and (short := next((r for r in rows if 0 < len(r) < len(names)), None)):
        raise TableError(
            f"the row {' '.join(short)[:200]!r} has {len(short)} cells, and the header "
            f"{len(names)}. Where spaces separate columns, write NA in each empty cell"
        )
    return text_table(names, rows)


def _regular_table(chunk: str, separator: str, width: int) -> pa.Table:
    numbered = [str(index) for index in range(width)]
    table = pyarrow.csv.read_csv(
        pa.py_buffer(chunk.encode()),
        pyarrow.csv.ReadOptions(column_names=numbered, block_size=1 << 30, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.string())),
    )
    filled = map(_is_filled, table.columns)
    if not pc.all(first := next(filled), min_count=0).as_py():
        table = table.filter(functools.reduce(pc.or_, filled, first))
    return table


def _is_filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.not_equal(pc.ascii_trim_whitespace(column), "")
