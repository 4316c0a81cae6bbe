"""Write scored batches as CSV, TSV, Parquet or a workbook."""

import contextlib
import csv
import io
import json
import math
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from evidax.tables.errors import TableError
from evidax.tables.files.header_row import MOST_COLUMNS
from evidax.vocabulary.evidence import format_from_log

Writer = Callable[[Iterable[pa.Table], BinaryIO], None]

_WORKBOOK_ROWS, _WORKBOOK_CELL = 1_048_576, 32_767
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d*[1-9])?(e[-+]\d\d?)?")  # not 007, not 1.10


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


@contextlib.contextmanager
def whole_or_not_at_all(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise TableError(f"the folder {path.parent} does not exist")
    with tempfile.TemporaryDirectory(prefix=".evidax-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def write_csv(tables: Iterable[pa.Table], file: BinaryIO, separator: str = ",") -> None:
    for index, table in enumerate(tables):
        if index == 0:
            header = io.StringIO()
            csv.writer(header, delimiter=separator, lineterminator="\n").writerow(
                table.column_names
            )
            file.write(header.getvalue().encode())
        table = _for_people(table)
        for quoting in ("none", "needed"):  # Arrow quotes all text or none, and none reads better
            options = pyarrow.csv.WriteOptions(
                include_header=False, batch_size=16_384, delimiter=separator, quoting_style=quoting
            )
            buffer = pa.BufferOutputStream()
            with contextlib.suppress(*([pa.ArrowInvalid] if quoting == "none" else [])):
                pyarrow.csv.write_csv(table, buffer, options)
                break
        file.write(buffer.getvalue())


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

    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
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
            for cells in zip(*(c.to_pylist() for c in _for_people(table).columns), strict=True):
                row += 1
                for column, cell in enumerate(cells):
                    _write_cell(sheet, row, column, cell)


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    """Numbers as numbers, and all else as text: never as a formula or a link."""
    if cell is None or cell == "" or cell != cell:
        return
    if (isinstance(cell, float) and math.isfinite(cell)) or _PLAIN_NUMBER.fullmatch(str(cell)):
        sheet.write_number(row, column, float(cell))
    else:
        _write_text(sheet, row, column, str(cell))


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > _WORKBOOK_CELL:
        raise TableError(f"a cell in row {row:,} is too long for a workbook; write CSV or Parquet")
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own XML
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)


def _for_people(table: pa.Table) -> pa.Table:
    """Nested values as JSON, and Bayes factors beyond a float's range written from their logs."""
    for index, field in enumerate(table.schema):
        column = table.column(index)
        if pa.types.is_nested(field.type):
            text = [json.dumps(value, default=str) for value in column.to_pylist()]
            table = table.set_column(index, field.name, pa.array(text, pa.string()))
        elif field.metadata and (source := field.metadata.get(b"exp_of")):
            logs = table[source.decode()].to_numpy()
            beyond = (np.abs(logs) > 708) & np.isfinite(logs)
            if beyond.any():
                written = pa.array([format_from_log(log, 7) for log in logs[beyond]])
                text = pc.replace_with_mask(
                    column.combine_chunks().cast(pa.string()), beyond, written
                )
                table = table.set_column(index, field.name, text)
    return table
