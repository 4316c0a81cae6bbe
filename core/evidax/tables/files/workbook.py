"""Workbooks: the one worksheet that holds a study table, or the one that the user names."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineWorkbook

from evidax.tables.errors import TableError
from evidax.tables.files.batches import OpenFile, text_table
from evidax.tables.files.header_row import ROWS_TO_SEARCH, Known, find_header
from evidax.tables.numbers import Notation

MOST_UNPACKED_BYTES = 2 << 30
_FEW_CELLS = 1_000_000  # 32 MB in Calamine
_LAST_CELL = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')

Rows = Iterator[list[str]]


def read(file: BinaryIO, known: Known, sheet: str | None) -> OpenFile:
    try:
        sheets = _sheets(file, sheet)
        tops = {name: list(itertools.islice(r, 2 * ROWS_TO_SEARCH)) for name, r in sheets.items()}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise TableError(f"the file is not a workbook that can be read: {error}") from None

    headers = {n: found for n, rows in tops.items() if (found := find_header(_even(rows), known))}
    if not headers:
        raise TableError("the workbook is empty")
    # A sheet of notes may mention a column or two, but not as a header above numbers.
    likely = [name for name, header in headers.items() if all(header.fitness)]
    if len(likely) > 1:
        raise TableError(f"the worksheets {likely} all hold tables; choose with --sheet")
    name = likely[0] if likely else max(headers, key=lambda name: headers[name].fitness)
    headers[name].require_one_table()
    body = itertools.chain(tops[name][headers[name].index + 1 :], sheets[name])
    return OpenFile(iter([text_table(headers[name].names, body)]), Notation(has_typed_numbers=True))


def _sheets(file: BinaryIO, wanted: str | None) -> dict[str, Rows]:
    """Calamine is quick, but holds every cell up to the last, so openpyxl streams sparse sheets."""
    is_sparse = zipfile.is_zipfile(file) and _is_sparse(zipfile.ZipFile(file))
    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    if wanted is not None and wanted not in book.sheet_names:
        raise TableError(f"there is no worksheet {wanted!r}, only {book.sheet_names}")
    names = [wanted] if wanted else book.sheet_names
    if not is_sparse:
        loaded = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        return {name: _texts(sheet.iter_rows()) for name, sheet in loaded.items() if sheet.height}
    import openpyxl

    with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
        streamed: Any = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    for sheet in streamed:
        sheet.reset_dimensions()
    return {sheet.title: _texts(sheet.values) for sheet in streamed if sheet.title in names}


def _is_sparse(package: zipfile.ZipFile) -> bool:
    """Whether a worksheet spans more cells than it has bytes."""
    if sum(member.file_size for member in package.infolist()) > MOST_UNPACKED_BYTES:
        raise TableError("the workbook unpacks to over 2 GiB; save it as CSV or Parquet")
    for member in package.infolist():
        if "worksheets/" in member.filename:
            with package.open(member) as xml:
                last = _LAST_CELL.search(xml.read(4096))
            if last:
                width = sum((c - 64) * 26**place for place, c in enumerate(last[1][::-1]))
                if width * int(last[2]) > max(member.file_size, _FEW_CELLS):
                    return True
    return False


def _even(rows: list[list[str]]) -> list[list[str]]:
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def _texts(rows: Iterable[Iterable[Any]]) -> Rows:
    """The rows that hold anything, without the empty cells at their ends."""
    for row in rows:
        cells = [
            "" if c is None else repr(c).removesuffix(".0") if isinstance(c, float) else str(c)
            for c in row
        ]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield cells
