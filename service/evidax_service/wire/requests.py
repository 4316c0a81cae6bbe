"""A job as a request, and back. Fields have the names of the job's columns and options."""

import functools
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from google.protobuf.descriptor import EnumDescriptor
from google.protobuf.unknown_fields import UnknownFieldSet

from evidax import analyses
from evidax.analyses.sensitivity.spec import sensitivity
from evidax.spec.columns import without_repeats
from evidax.spec.jobs import Job, make_job
from evidax.spec.options import Options
from evidax.spec.problems import ArgumentError
from evidax_service.wire import arrays
from evidax_service.wire.arrays import Pieces
from evidax_service.wire.schema import METHODS


def encode(job: Job[Any]) -> Pieces:
    """The request of the job's analysis."""
    kind = METHODS[job.analysis.name].request
    if isinstance(options := job.options, sensitivity.SensitivityOptions):
        base = METHODS[options.analysis].request
        inner = [_encode_options(base, options.base), *_encode_columns(base, job)]
        return [_encode_options(kind, options), *arrays.as_field(kind, options.analysis, inner)]
    return [_encode_options(kind, options), *_encode_columns(kind, job)]


def _encode_columns(kind: Any, job: Job[Any]) -> Pieces:
    pieces = []
    for index, column in enumerate(job.analysis.columns):
        values = job.columns[column.name]
        if index:  # one value stands for all rows, but the first column has to count them
            values = without_repeats(values)
            if values.shape == (1,) and values[0] == column.default:
                continue
        pieces += arrays.encode(kind, column.name, values)
    if job.groups is not None:
        numbers = np.repeat(np.arange(float(job.rows)), np.diff(job.groups.starts))
        pieces += arrays.encode(kind, "group", numbers)
    return pieces


def read(name: str, request: Any) -> Job[Any]:
    """The job that a request asks for. Raises ArgumentError for a mistake in it."""
    from evidax_service.validation import validated  # the client starts without pydantic

    if analyses.ANALYSES[name].wraps:
        if (base := request.WhichOneof("analysis")) is None:
            raise ArgumentError("analysis", "is required")
        own = _read_options(request, sensitivity.SensitivityOptions)
        return sensitivity.around(read(base, getattr(request, base)), **own)
    analysis = analyses.load(name)
    given = _read_options(request, analysis.options)
    options = validated(analysis.options, given) if given else analysis.options.of()
    columns = {column.name: arrays.read(request, column.name) for column in analysis.columns}
    for column in analysis.columns:
        if (values := columns[column.name]) is not None and values.ndim != column.axes + 1:
            raise ArgumentError(column.name, f"needs a shape of {column.axes} entries")
        if column.is_setting and values is not None and len(values) == 1:
            columns[column.name] = values[0]  # it holds for all rows, even where there is one
    group = arrays.read(request, "group") if analysis.pools else None
    return make_job(analysis, options, columns, group)


def _encode_options(kind: Any, options: Options) -> bytes:
    request, described = kind(), kind.DESCRIPTOR.fields_by_name
    for option in fields(options):
        value = getattr(options, option.name)
        if value is None or value == option.default or option.name in ("analysis", "base"):
            continue
        field = described[option.name]
        if field.enum_type is not None:
            setattr(request, option.name, _numbers(field.enum_type)[value])
        elif field.is_repeated:
            getattr(request, option.name).extend(value if isinstance(value, tuple) else [value])
        else:
            setattr(request, option.name, value)
    return bytes(request.SerializeToString())


def _read_options(request: Any, options: type[Options]) -> dict[str, Any]:
    """The options that the request sets. An omitted one keeps its default."""
    if unknown := UnknownFieldSet(request):
        # Scoring without an option that a newer client sent would be silently wrong.
        raise ArgumentError(f"field {unknown[0].field_number}", "is not known to this server")
    names = options.__dataclass_fields__
    given = {}
    for field, value in request.ListFields():
        if field.name not in names:
            continue
        if field.enum_type is not None:
            known = {number: text for text, number in _numbers(field.enum_type).items()}
            if value not in known:
                raise ArgumentError(field.name, f"{value} is no value of {field.enum_type.name}")
            value = known[value]
        given[field.name] = tuple(value) if field.is_repeated else value
    return given


@functools.cache
def _numbers(enum: EnumDescriptor) -> Mapping[str, int]:
    """An enum's numbers by the library's words: ALTERNATIVE_TWO_SIDED is "two-sided"."""
    unspecified, *values = enum.values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    return {v.name.removeprefix(prefix).lower().replace("_", "-"): v.number for v in values}
