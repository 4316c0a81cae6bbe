"""Write scored batches as CSV, TSV, Parquet or a workbook."""

import contextlib
import csv
import io
import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from evidax.spec.evidence import format_from_log
from evidax.tables.cells import as_text, characters, is_numeric, matches, plain
from evidax.tables.errors import TableError
from evidax.tables.files.drafts import scratch_folder
from evidax.tables.files.header_row import MOST_COLUMNS

Writer = Callable[[Iterable[pa.Table], BinaryIO], None]

_WORKBOOK_ROWS, _WORKBOOK_CELL = 1_048_576, 32_767
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?")  # not 007, not 1.10
_SMALL_NUMBER = re.compile(r"-?[1-9](\.\d*[1-9])?e-\d\d")  # as R and Python write p values

_FORMULA = r"^\s*[-+=@＝＋－＠]"
_NUMBER_OR_SIGN = r"^\s*([-+]+|=|[-+] ?[\d.,' ]+([eE][-+]?\d+)?[*†%]*|[-+](?i:inf))\s*$"
_MAY_START_A_FORMULA = np.isin(np.arange(256), list("-+=@ \t\r\n＝".encode()))


def writer_for(path: Path) -> Writer:
    writers: dict[str, Writer] = {
        ".csv": write_csv,
        ".txt": write_csv,
        "": write_csv,
        ".tsv": lambda tables, file: write_csv(tables, file, "\t"),
        ".parquet": _write_parquet,
        ".xlsx": _write_workbook,
    }
    if path.suffix.lower() not in writers:
        raise TableError(f"cannot write {path.suffix} files; use .csv, .tsv, .parquet or .xlsx")
    return writers[path.suffix.lower()]


def write_csv(tables: Iterable[pa.Table], file: BinaryIO, separator: str = ",") -> None:
    for index, table in enumerate(tables):
        if index == 0:
            header, names = io.StringIO(), _inert(pa.array(table.column_names)).to_pylist()
            csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
            file.write(header.getvalue().encode())
        columns = [c if is_numeric(c.type) else _inert(c) for c in _for_people(table)]
        table = pa.table(columns, table.column_names)
        for quoting in ("none", "needed"):  # Arrow quotes all text or none, and none reads better
            options = pyarrow.csv.WriteOptions(
                include_header=False, batch_size=16_384, delimiter=separator, quoting_style=quoting
            )
            buffer = pa.BufferOutputStream()
            with contextlib.suppress(*([pa.ArrowInvalid] if quoting == "none" else [])):
                pyarrow.csv.write_csv(table, buffer, options)
                break
        file.write(buffer.getvalue())


def _inert(cells: pa.Array) -> pa.Array:
    """With an apostrophe before each text that a spreadsheet would run as a formula."""
    data, starts = characters(cells)
    if not len(data):
        return cells
    # Digits, points and leading minus signs alone: the usual column of numbers needs no pattern.
    if data.min() >= ord("-") and data.max() <= ord("9") and not (data == ord("/")).any():
        signs = data == ord("-")
        signs[starts[starts < len(data)]] = False
        if not signs.any():
            return cells
    if not _MAY_START_A_FORMULA[data.take(starts[:-1], mode="clip")].any():
        return cells
    runs = matches(cells, _FORMULA) & ~matches(cells, _NUMBER_OR_SIGN)
    return pc.if_else(runs, pc.binary_join_element_wise("'", cells, ""), cells)


def _write_parquet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    import pyarrow.parquet

    with contextlib.ExitStack() as stack:
        writer = None
        for table in tables:
            if writer is None:
                if len(set(table.column_names)) < table.num_columns:
                    raise TableError("Parquet needs a different name for each column")
                repetitive = [f.name for f in table.schema if not pa.types.is_floating(f.type)]
                writer = pyarrow.parquet.ParquetWriter(
                    file, table.schema, use_dictionary=repetitive
                )
                stack.enter_context(writer)
            writer.write_table(table)


def _write_workbook(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    import xlsxwriter

    packed = io.BytesIO()  # XlsxWriter cannot recover from a file that fails
    with scratch_folder() as folder:
        book = xlsxwriter.Workbook(packed, {"constant_memory": True, "tmpdir": folder})
        try:
            with book:
                _fill(book, tables)
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise TableError(f"the workbook cannot be written: {error}") from None
    file.write(packed.getbuffer())


def _fill(book: Any, tables: Iterable[pa.Table]) -> None:
    sheet, row = book.add_worksheet("evidax"), 0
    sheet.freeze_panes(1, 0)
    for table in tables:
        if row + len(table) >= _WORKBOOK_ROWS or table.num_columns > MOST_COLUMNS:
            raise TableError(
                f"a worksheet holds about a million rows and {MOST_COLUMNS:,} columns; "
                "write CSV or Parquet"
            )
        if row == 0:
            sheet.set_column(0, table.num_columns - 1, 14)
            sheet.set_row(0, cell_format=book.add_format({"bold": True}))
            for column, name in enumerate(table.column_names):
                _write_text(sheet, 0, column, name)
        columns = [column.to_pylist() for column in _for_people(table)]
        for index, field in enumerate(table.schema):
            if _log_column(field):  # only the factors beyond a float's range stay text
                pairs = zip(table.column(index).to_pylist(), columns[index], strict=True)
                columns[index] = [text if bf < 1e-307 or bf > 1e307 else bf for bf, text in pairs]
        for cells in zip(*columns, strict=True):
            row += 1
            for column, cell in enumerate(cells):
                _write_cell(sheet, row, column, cell)


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    """Numbers as numbers, and all else as text: never as a formula or a link."""
    if cell is None or cell == "" or cell != cell:
        return
    if isinstance(cell, float) and math.isfinite(cell):
        sheet.write_number(row, column, cell)
    elif _PLAIN_NUMBER.fullmatch(text := str(cell)) or _SMALL_NUMBER.fullmatch(text):
        sheet.write_number(row, column, float(text))
    else:
        _write_text(sheet, row, column, text)


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _WORKBOOK_CELL:
        raise TableError(f"a cell in row {row:,} is too long for a workbook; write CSV or Parquet")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _for_people(table: pa.Table) -> list[pa.Array]:
    """Numbers or text, with Bayes factors beyond a float's range written from their logs."""
    columns = []
    for field, cells in zip(table.schema, table.columns, strict=True):
        column = plain(cells if is_numeric(field.type) else as_text(cells))
        if source := _log_column(field):
            logs = table[source].to_numpy()
            if (beyond := (np.abs(logs) > 708) & np.isfinite(logs)).any():
                written = pa.array([format_from_log(log, 7) for log in logs[beyond]])
                column = pc.replace_with_mask(as_text(column), beyond, written)
        columns.append(column)
    return columns


def _log_column(field: pa.Field) -> str:
    return str((field.metadata or {}).get(b"exp_of", b"").decode())
