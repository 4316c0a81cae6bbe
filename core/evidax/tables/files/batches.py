"""What reading a file gives."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from evidax.tables.errors import TableError
from evidax.tables.numbers import Notation

ROWS_PER_BATCH = 262_144


@dataclass(frozen=True)
class OpenFile:
    batches: Iterator[pa.Table]  # at least one, all with one schema
    notation: Notation


def text_table(names: Sequence[str], rows: Iterable[Sequence[str]]) -> pa.Table:
    """Cells as they are, so that 007 stays 007. Empty rows go, and short ones are filled up."""
    width, kept = len(names), []
    for row in rows:
        if "".join(row[width:]).strip():
            raise TableError(
                f"the row {' | '.join(row)[:200]!r} has {len(row)} cells, and the header {width}. "
                "Is there a decimal comma, or text with the separator in it, without quotes?"
            )
        if any(map(str.strip, row)):
            kept.append([*row[:width], *[""] * (width - len(row))])
    columns = zip(*kept, strict=True) if kept else [()] * width
    return pa.table([pa.array(column, pa.string()) for column in columns], list(names))
