"""Options: the settings that hold for a whole call."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, Self, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from evidax.spec.labelled import has_text_labels
from evidax.spec.problems import ArgumentError

T = TypeVar("T")

Alternative = Literal["two-sided", "greater", "less"]
SIGN: dict[Alternative, int] = {"two-sided": 0, "greater": 1, "less": -1}

# For each type of option: what may be given for it, and that in words.
_KINDS: dict[type, tuple[Any, str]] = {
    bool: (np.bool_, "True or False"),
    int: (Integral, "a whole number"),
    float: (Real, "one number"),
    str: (str, "text"),
}


def option(default: T, doc: str) -> T:
    """Declare a field of an `Options` class. `doc` is its flag's help and its proto comment."""
    return field(default=default, metadata={"doc": doc})


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base of each analysis's options.

    A field is a bool, int, float, str, Literal of strings, tuple of floats or tuple of
    strings, or one of these or None. That is checked here, and the rest in the subclass's
    `__post_init__`.
    """

    @classmethod
    def of(cls, **values: Any) -> Self:
        """`cls(**values)`, checked only once where a loop passes the same values again."""
        try:
            return _remembered(cls, **values)  # type: ignore[no-any-return, arg-type]
        except TypeError:  # a list or an array cannot be looked up
            return cls(**values)

    @classmethod
    def among(cls, arguments: Mapping[str, Any], **others: Any) -> Self:
        """The options among a function's `locals()`, so that it cannot forget to pass one on."""
        names = cls.__dataclass_fields__
        return cls.of(**{name: arguments[name] for name in names if name in arguments} | others)

    def __post_init__(self) -> None:
        values = vars(self)
        for name, default, read in _readers(type(self)):  # type: ignore[arg-type]
            if values[name] is not default:
                values[name] = read(name, values[name])

    def require_number(self, name: str, lower: float, upper: float, *, whole: bool = False) -> None:
        """Raise ArgumentError unless a field is one number in the range."""
        if not lower <= (value := getattr(self, name)) <= upper:
            kind = _KINDS[int if whole else float][1]
            raise ArgumentError(
                name, f"must be {kind} from {lower:,.10g} to {upper:,.10g}, not {value!r}"
            )


@functools.lru_cache(32, typed=True)
def _remembered(options: Any, **values: Any) -> Any:
    return options(**values)


@functools.cache
def _readers(options: type[Any]) -> tuple[tuple[str, Any, Callable[[str, Any], Any]], ...]:
    """Each field's name, its default, and what checks a value for it and makes that plain."""
    hints = get_type_hints(options)
    return tuple((f.name, f.default, _reader(hints[f.name])) for f in fields(options))


def _reader(hint: Any) -> Callable[[str, Any], Any]:
    origin, parts = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType) and parts[1:] == (NoneType,):
        read = _reader(parts[0])
        return lambda name, value: None if value is None else read(name, value)
    if origin is Literal:
        return functools.partial(_choice, parts)
    if origin is tuple and parts[0] in _KINDS:
        return functools.partial(list_of, parts[0])
    return functools.partial(_one, hint) if hint in _KINDS else lambda name, value: value


def _choice(allowed: tuple[str, ...], name: str, value: Any) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise ArgumentError(name, f"must be one of {', '.join(map(repr, allowed))}, not {value!r}")
    return value


def _is(kind: type, value: Any) -> bool:
    """To Python True is a number, but given for one it is a slip."""
    is_slip = isinstance(value, bool) and kind is not bool
    return type(value) is kind or (isinstance(value, _KINDS[kind][0]) and not is_slip)


def _one(kind: type, name: str, value: Any) -> Any:
    if not _is(kind, value):
        raise ArgumentError(name, f"must be {_KINDS[kind][1]}, not {value!r}")
    return _plain(kind, name, value)


def list_of(kind: type, name: str, value: Any) -> tuple[Any, ...]:
    """An option's strings or numbers, from anything that has them in an order."""
    is_list = np.iterable(value) and not isinstance(value, str | bytes | Mapping | set | frozenset)
    entries = tuple(value) if is_list else ()
    if not is_list or not all(_is(kind, entry) for entry in entries):
        raise ArgumentError(name, f"must be a list of {'strings' if kind is str else 'numbers'}")
    if kind is not str and has_text_labels(value):
        raise ArgumentError(name, "is taken in order, so give a list, not labelled values")
    return tuple(_plain(kind, name, entry) for entry in entries)


def _plain(kind: type, name: str, value: Any) -> Any:
    try:
        return kind(value)
    except OverflowError:
        raise ArgumentError(name, "is too large") from None
