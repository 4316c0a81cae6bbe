"""Write evidax.proto from the analyses' descriptions.

Fields and enum values keep the numbers that they have in the generated code, and new ones get the
next. Run it through `make proto`, which then generates that code anew.
"""

import itertools
import math
import sys
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

from evidax import analyses
from evidax.analyses.sensitivity.spec import sensitivity
from evidax.analyses.sensitivity.spec.scales import PooledSensitivityResult
from evidax.analyses.ttests.spec.effect_prior import Family
from evidax.spec.columns import Column
from evidax.spec.options import Alternative
from evidax.spec.results import Result
from evidax_service.wire.evidax_pb2 import DESCRIPTOR

_TEMPLATE = Path(__file__).with_name("evidax.proto.in")
_WIDTH = 100
_SCALARS = {bool: "bool", int: "int64", float: "double", str: "string"}
_SHARED_ENUMS = {Alternative: "Alternative", Family: "PriorFamily"}
_ROOTS = {0.5**0.5: "√½", 1 / 3: "⅓", 2**0.5 / 4: "√2/4"}


class Member(NamedTuple):
    """A field or an enum value, without its number."""

    name: str
    doc: str
    kind: str = ""
    is_choice: bool = False  # in the message's oneof


_GROUP = Member(
    "group",
    "Studies with the same number are pooled; groups count in order of first appearance. "
    "Default: all studies are pooled as one.",
    "repeated double",
)
_GROUP_OF_ROW = _GROUP._replace(doc="Each row's group number, if the request had any.")
_COMMON = (
    Member("method", "The model and the priors, as a sentence.", "string"),
    Member("problems", 'The rows whose status is not "ok".', "repeated Problem"),
    Member("remarks", "What readers of the result should be told.", "repeated Remark"),
)


def proto() -> str:
    methods = itertools.chain.from_iterable(map(_method, analyses.ANALYSES))
    blocks = [
        *(_enum(name, get_args(hint), DESCRIPTOR, 0) for hint, name in _SHARED_ENUMS.items()),
        _message(
            "ScoreStreamRequest",
            "One part of a long input. It is complete in itself, so a group must not span two.",
            _choices(analyses.ANALYSES, "Request"),
        ),
        _message(
            "ScoreStreamResponse",
            "The answer to one request.",
            _choices(analyses.ANALYSES, "Response"),
        ),
        *itertools.chain.from_iterable(map(_messages, analyses.ANALYSES)),
    ]
    head = _TEMPLATE.read_text(encoding="utf-8").replace("  METHODS", "\n".join(methods))
    return "\n".join([head, *("\n".join(block) + "\n" for block in blocks)])


def _method(name: str) -> Iterator[str]:
    own = _camel(name)
    yield from _comment(analyses.ANALYSES[name].summary, 1)
    yield f"  rpc {own}({own}Request) returns ({own}Response);"


def _messages(name: str) -> Iterator[Iterator[str]]:
    own = _camel(name)
    result: type[Result] = PooledSensitivityResult
    if name in analyses.DESCRIBED:
        analysis = analyses.load(name)
        options, result, pools = analysis.options, analysis.result, analysis.pools
        inputs = [*(_column(column, pools) for column in analysis.columns), *[_GROUP] * pools]
    else:
        options, pools = sensitivity.SensitivityOptions, True
        inputs = _choices(sensitivity.bases(), "Request")
    hints = {key: _required(hint) for key, hint in get_type_hints(options).items()}
    sent = [field for field in fields(options) if field.name not in ("analysis", "base")]
    inputs += [_option(field, hints[field.name]) for field in sent]
    enums = {
        _camel(field.name): get_args(hints[field.name])
        for field in sent
        if get_origin(hints[field.name]) is Literal and hints[field.name] not in _SHARED_ENUMS
    }
    yield _message(f"{own}Request", f"The input of {own}.", inputs, enums)

    outputs = [*_COMMON, *[_GROUP_OF_ROW] * pools]
    for key, output in result.outputs().items():
        doc = output["doc"] + " One value per study." * output["per_study"]
        outputs.append(Member(key, doc, _numbers(output["has_axes"])))
    row = "group, where studies are pooled" if pools else "row of the request"
    yield _message(f"{own}Response", f"The result of {own}, a row per {row}.", outputs)


def _choices(names: Iterable[str], suffix: str) -> list[Member]:
    return [Member(n, f"As for {_camel(n)}.", _camel(n) + suffix, is_choice=True) for n in names]


def _column(column: Column, pools: bool) -> Member:
    doc = column.doc + " One value per group." * (pools and column.is_setting)
    if column.axes:
        doc += f" Each study has {column.axes} {'axis' if column.axes == 1 else 'axes'}."
    doc += " Required." if column.default is None else _default(column.default) or " Optional."
    return Member(column.name, doc, _numbers(column.axes > 0))


def _numbers(has_axes: bool) -> str:
    return "Array" if has_axes else "repeated double"


def _option(field: Field[Any], hint: Any) -> Member:
    if get_origin(hint) is Literal:
        kind = _SHARED_ENUMS.get(hint, _camel(field.name))
    elif get_origin(hint) is tuple:
        kind = f"repeated {_SCALARS[get_args(hint)[0]]}"
    else:
        kind = f"optional {_SCALARS[hint]}"  # or an omitted one would be zero
    return Member(field.name, field.metadata["doc"] + _default(field.default), kind)


def _required(hint: Any) -> Any:
    """Without its `| None`."""
    return get_args(hint)[0] if type(None) in get_args(hint) else hint


def _default(value: Any) -> str:
    if value in (None, MISSING, (), "", math.inf):
        return ""
    entries = value if isinstance(value, tuple) else (value,)
    texts = (
        _ROOTS.get(x, f"{x:.15g}") if isinstance(x, float) else str(x).lower() for x in entries
    )
    return f" Default: {', '.join(texts)}."


def _message(
    name: str, doc: str, members: Iterable[Member], enums: dict[str, Any] | None = None
) -> Iterator[str]:
    known = DESCRIPTOR.message_types_by_name.get(name)
    yield from (*_comment(doc, 0), f"message {name} {{")
    for own, words in (enums or {}).items():
        yield from (*_enum(own, words, known, 1), "")
    numbered = _numbered(members, known.fields if known else ())
    if choices := [pair for pair in numbered if pair[1].is_choice]:
        yield from ("  // Exactly one of these.", "  oneof analysis {")
        yield from (*_lines(choices, 2), "  }")
    yield from (*_lines([pair for pair in numbered if not pair[1].is_choice], 1), "}")


def _enum(name: str, words: Iterable[str], parent: Any, depth: int) -> Iterator[str]:
    known = parent.enum_types_by_name.get(name) if parent else None
    prefix = "".join(f"_{c}" if c.isupper() else c.upper() for c in name)[1:]
    members = [Member(f"{prefix}_UNSPECIFIED", "The field's default.")]
    members += [Member(f"{prefix}_{w.upper().replace('-', '_')}", f'"{w}".') for w in words]
    yield from _comment("Choices, by their words in the library and the manual.", depth)
    yield f"{'  ' * depth}enum {name} {{"
    yield from _lines(_numbered(members, known.values if known else (), first=0), depth + 1)
    yield f"{'  ' * depth}}}"


def _numbered(
    members: Iterable[Member], known: Iterable[Any], first: int = 1
) -> list[tuple[int, Member]]:
    numbers = {entry.name: entry.number for entry in known}
    unused = itertools.count(max(numbers.values(), default=first - 1) + 1)
    return sorted((numbers[m.name] if m.name in numbers else next(unused), m) for m in members)


def _lines(numbered: Iterable[tuple[int, Member]], depth: int) -> Iterator[str]:
    for number, member in numbered:
        yield from _comment(member.doc, depth)
        yield "  " * depth + f"{member.kind} {member.name} = {number};".lstrip()


def _comment(text: str, depth: int) -> list[str]:
    start = f"{'  ' * depth}// "
    return textwrap.wrap(text, _WIDTH, initial_indent=start, subsequent_indent=start)


def _camel(name: str) -> str:
    return name.title().replace("_", "").replace("Ttest", "TTest")


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(proto(), encoding="utf-8")
