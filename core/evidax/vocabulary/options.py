"""Options: the settings that hold for a whole call."""

import functools
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal, Self, TypeVar, get_args, get_origin, get_type_hints

from evidax.vocabulary.problems import ArgumentError

T = TypeVar("T")

Alternative = Literal["two-sided", "greater", "less"]
SIGN: dict[Alternative, int] = {"two-sided": 0, "greater": 1, "less": -1}


def option(default: T, doc: str) -> T:
    """Declare a field of an `Options` class. `doc` is its help text in every way in."""
    return field(default=default, metadata={"doc": doc})


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of each analysis's options.

    A field is a bool, int, float, str, Literal of strings, tuple of floats or tuple of
    strings, or one of these or None. Subclasses check the rest in `__post_init__`.
    """

    @classmethod
    def of(cls, **values: Any) -> Self:
        """`cls(**values)`, checked only once where a loop passes the same values again."""
        try:
            return _remembered(cls, **values)  # type: ignore[no-any-return, arg-type]
        except TypeError:  # a list or an array cannot be looked up
            return cls(**values)

    def __post_init__(self) -> None:
        for name, allowed in _choices(type(self)).items():  # type: ignore[arg-type]
            value = getattr(self, name)
            if not isinstance(value, str | None) or value not in allowed:
                listed = ", ".join(repr(choice) for choice in allowed)
                raise ArgumentError(name, f"must be one of {listed}, not {value!r}")

    def require_number(self, name: str, lower: float, upper: float, *, whole: bool = False) -> None:
        """Raise ArgumentError unless a field is one number in the range."""
        value, numbers = getattr(self, name), (int, Integral) if whole else (float, Real)
        if not issubclass(type(value), numbers) or not lower <= value <= upper:
            kind = "a whole number" if whole else "one number"
            raise ArgumentError(
                name, f"must be {kind} from {lower:,.10g} to {upper:,.10g}, not {value!r}"
            )
        object.__setattr__(self, name, int(value) if whole else float(value))


@functools.lru_cache(32, typed=True)
def _remembered(options: Any, **values: Any) -> Any:
    return options(**values)


@functools.cache
def _choices(options: type[Any]) -> dict[str, tuple[str | None, ...]]:
    """The values that each Literal or optional Literal field may take."""
    choices = {}
    for name, hint in get_type_hints(options).items():
        if get_origin(hint) is Literal:
            choices[name] = get_args(hint)
        elif get_args(hint) and get_origin(get_args(hint)[0]) is Literal:
            choices[name] = (*get_args(get_args(hint)[0]), None)
    return choices
