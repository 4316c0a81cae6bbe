"""NumPy arrays in protobuf fields: `repeated double`, or `Array` where a study has axes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from evidax.spec.columns import Floats
from evidax.spec.problems import ArgumentError
from evidax_service.wire.schema import ARRAY

_LENGTH_DELIMITED = 2
_MOST_AXES = 4

# Joined, these are a message: protobuf merges what follows one another. An array is then copied
# once, where putting it into a message and serialising that takes five times as long.
Pieces = list[bytes | memoryview]


def encode(kind: Any, name: str, values: Floats, labels: Sequence[str] = ()) -> Pieces:
    """That field of a message of that class. An `Array` also takes labels."""
    pieces: Pieces = [np.ascontiguousarray(values, "<f8").reshape(-1).view(np.uint8).data]
    if kind.DESCRIPTOR.fields_by_name[name].message_type is None:
        assert values.ndim == 1, f"{name} must be an Array"
    else:
        head = ARRAY(shape=values.shape[1:], labels=labels).SerializeToString()
        pieces = [head, *as_field(ARRAY, "values", pieces)]
    return as_field(kind, name, pieces)


def as_field(kind: Any, name: str, content: Pieces) -> Pieces:
    """A message or packed numbers, as that field of a message of that class."""
    tag = kind.DESCRIPTOR.fields_by_name[name].number << 3 | _LENGTH_DELIMITED
    return [_varint(tag), _varint(sum(map(len, content))), *content]


def read(message: Any, name: str) -> Floats | None:
    """The field with a leading axis over rows, or None where it is empty."""
    content = getattr(message, name)
    if message.DESCRIPTOR.fields_by_name[name].message_type is None:
        return np.asarray(content, np.float64) if content else None
    if not content.values:
        return None
    shape = tuple(content.shape[: _MOST_AXES + 1])
    if len(shape) > _MOST_AXES or 0 in shape or len(content.values) % math.prod(shape):
        raise ArgumentError(name, f"its values do not fill whole studies of shape {shape}")
    return np.asarray(content.values, np.float64).reshape(-1, *shape)


@functools.lru_cache(256)
def _varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])
