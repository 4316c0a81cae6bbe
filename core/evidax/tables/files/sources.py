"""Open a file of any supported kind. Its first bytes say which, whatever its name."""

import io
import itertools
import math
import re
from typing import BinaryIO

import charset_normalizer
import pyarrow as pa

from evidax.tables.errors import TableError
from evidax.tables.files import delimited, json_lines
from evidax.tables.files.batches import ROWS_PER_BATCH, OpenFile
from evidax.tables.files.header_row import Known
from evidax.tables.numbers import Notation

_SAMPLE_BYTES = 4 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Excel and R write; the first that fits wins
_JSON = re.compile(rb"[\xef\xbb\xbf\xff\xfe\0\s\[]*\{")


def open_source(
    file: BinaryIO,
    known: Known,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
) -> OpenFile:
    """`known` tells the header from a title."""
    start = file.read(_SAMPLE_BYTES)
    if start.startswith(b"PAR1"):
        return _parquet(_rewound(file, start))
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from evidax.tables.files import workbook

        return workbook.read(_rewound(file, start), known, sheet)
    if start.startswith(b"\x1f\x8b"):
        raise TableError("the file is compressed; unpack it, or pipe it in, as in zcat FILE | ...")
    whole_lines = start if len(start) < _SAMPLE_BYTES else start.rpartition(b"\n")[0]
    encoding = encoding or _encoding(whole_lines)
    text = io.TextIOWrapper(io.BufferedReader(_Rejoined(start, file)), encoding, newline="")
    if _JSON.match(start):
        return json_lines.read(text)
    return delimited.read(text, known, separator)


def _encoding(sample: bytes) -> str:
    matches = charset_normalizer.from_bytes(sample, cp_isolation=_ENCODINGS, threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None:
        raise TableError("the file is not text in a usual encoding; name it with --encoding")
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def _rewound(file: BinaryIO, start: bytes) -> BinaryIO:
    if not file.seekable():
        return io.BytesIO(start + file.read())
    file.seek(0)
    return file


def _parquet(file: BinaryIO) -> OpenFile:
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
    batches = parquet.iter_batches(ROWS_PER_BATCH, use_threads=False)
    tables = (pa.Table.from_batches([batch]) for batch in batches)
    first = next(tables, parquet.schema_arrow.empty_table())
    return OpenFile(itertools.chain([first], tables), Notation())


class _Rejoined(io.RawIOBase):
    """The bytes that were read ahead and then the rest, since a pipe cannot be rewound."""

    def __init__(self, start: bytes, rest: BinaryIO) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
