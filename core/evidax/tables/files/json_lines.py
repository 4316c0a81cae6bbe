"""JSON Lines: one object per line, whose keys are the columns."""

import itertools
import json
from collections.abc import Iterator
from typing import Any, TextIO

import pyarrow as pa

from evidax.tables.errors import TableError
from evidax.tables.files.batches import ROWS_PER_BATCH, OpenFile
from evidax.tables.files.delimited import read_line
from evidax.tables.numbers import Notation

_NO_OBJECT = "is not one whole JSON object, as each line of JSON Lines must be"


def read(text: TextIO) -> OpenFile:
    return OpenFile(_batches(text), Notation(has_typed_numbers=True))


def _batches(text: TextIO) -> Iterator[pa.Table]:
    lines = enumerate(iter(lambda: read_line(text), ""), 1)
    records = (_record(number, line) for number, line in lines if line.strip())
    names: dict[str, None] = {}
    while batch := list(itertools.islice(records, ROWS_PER_BATCH // 2)):
        keys = dict.fromkeys(key for record in batch for key in record)
        names = names or keys
        if late := keys.keys() - names.keys():
            raise TableError(f"the key {min(late)!r} must appear in the first {len(batch):,} lines")
        yield pa.table({n: pa.array([_text(r.get(n)) for r in batch], pa.string()) for n in names})


def _record(number: int, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise TableError(f"line {number:,} {_NO_OBJECT}: {error}") from None
    if not isinstance(record, dict):
        raise TableError(f"line {number:,} {_NO_OBJECT}")
    return record


def _text(value: Any) -> str:
    if value is None:
        return ""
    return str(value) if type(value) in (str, int, float) else json.dumps(value, ensure_ascii=False)
