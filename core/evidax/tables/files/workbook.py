"""Workbooks: the one worksheet that holds a study table, or the one that the user names."""

import zipfile
from collections.abc import Set
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineWorkbook

from evidax.tables.errors import TableError
from evidax.tables.files.batches import Source, text_table
from evidax.tables.files.header_row import ROWS_TO_SEARCH, find_header
from evidax.tables.numbers import Notation

MOST_UNPACKED_BYTES = 2 << 30


def read(file: BinaryIO, known: Set[str], sheet: str | None) -> Source:
    try:
        if zipfile.is_zipfile(file):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            if unpacked > MOST_UNPACKED_BYTES:
                raise TableError("the workbook unpacks to over 2 GiB; save it as CSV or Parquet")
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise TableError(f"there is no worksheet {sheet!r}, only {book.sheet_names}")
        sheets = {
            n: book.get_sheet_by_name(n, load_merged_cells=False)
            for n in ([sheet] if sheet else book.sheet_names)
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TableError(f"the file is not a workbook that can be read: {error}") from None

    tops = {name: _rows(s.to_python(nrows=2 * ROWS_TO_SEARCH)) for name, s in sheets.items()}
    headers = {name: found for name, rows in tops.items() if (found := find_header(rows, known))}
    if not headers:
        raise TableError("the workbook is empty")
    # A sheet of notes may mention a column or two, but not as a header above numbers.
    likely = [name for name, header in headers.items() if all(header.fitness)]
    if len(likely) > 1:
        raise TableError(f"the worksheets {likely} all hold tables; choose with --sheet")
    name = likely[0] if likely else max(headers, key=lambda name: headers[name].fitness)
    headers[name].require_one_table()
    body = _rows(sheets[name].to_python()[headers[name].index + 1 :])
    return Source(iter([text_table(headers[name].names, body)]), Notation(has_typed_numbers=True))


def _rows(cells: list[list[Any]]) -> list[list[str]]:
    return [
        [repr(c).removesuffix(".0") if isinstance(c, float) else str(c) for c in r] for r in cells
    ]
