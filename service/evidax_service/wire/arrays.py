"""NumPy arrays in protobuf fields: `repeated double`, or `Array` where a study has axes."""

import functools
import math
from typing import Any

import numpy as np

from evidax.vocabulary.columns import Floats
from evidax.vocabulary.problems import ArgumentError

_LENGTH_DELIMITED = 2
_MOST_AXES = 4


def write(message: Any, name: str, values: Floats) -> None:
    field = message.DESCRIPTOR.fields_by_name[name]
    if field.message_type is not None:
        array = getattr(message, name)
        array.shape.extend(values.shape[1:])
        write(array, "values", values.reshape(-1))
        return
    assert values.ndim == 1, f"{field.full_name} must be an Array"
    # Merging a packed field's bytes is twenty times as fast as extending the field.
    packed = np.ascontiguousarray(values, "<f8")
    header = _varint(field.number << 3 | _LENGTH_DELIMITED) + _varint(packed.nbytes)
    message.MergeFromString(b"".join((header, packed.data)))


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
