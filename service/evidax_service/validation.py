"""pydantic's verdicts as the library's own error."""

import functools
from collections.abc import Mapping
from typing import Any, TypeVar

import pydantic

from evidax.spec.problems import ArgumentError

T = TypeVar("T")

_adapter = functools.cache(pydantic.TypeAdapter[Any])


def validated(model: type[T], values: Mapping[str, Any]) -> T:
    """A dataclass or pydantic model from outside values, or ArgumentError for a mistake."""
    try:
        instance: T = _adapter(model).validate_python(values)  # type: ignore[arg-type]
    except pydantic.ValidationError as failure:
        first = failure.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), ArgumentError):
            raise cause from None
        raise ArgumentError(str((first["loc"] or ["options"])[0]), first["msg"]) from None
    return instance
