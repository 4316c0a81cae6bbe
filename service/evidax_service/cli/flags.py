"""Command-line flags from described options, so that each is declared in one place."""

import contextlib
import enum
import inspect
import os
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer

from evidax.spec.problems import ArgumentError

_choices: Any = enum.StrEnum  # typer takes choices as an enum

MISTAKE = 2  # the exit status for a wrong option or an unreadable file, as for a usage error
_CLOSED_PIPE = 141  # as a shell reports a program that SIGPIPE ended


@dataclass(frozen=True)
class Flag:
    name: str
    hint: Any
    doc: str
    default: Any = None  # shown in the help; a flag that is not given is not passed on
    variable: str | None = None  # in the environment

    @property
    def kind(self) -> Any:
        """The type without its `| None` and its annotations."""
        hint = self.hint
        while get_origin(hint) in (Union, types.UnionType, Annotated):
            hint = get_args(hint)[0]
        return hint

    def parameter(self) -> inspect.Parameter:
        kind, spelling, metavar = self.kind, f"--{self.name.replace('_', '-')}", None
        if get_origin(kind) is Literal:
            kind = _choices(self.name, {choice: choice for choice in get_args(kind)})
        elif get_origin(kind) is tuple:
            kind, metavar = list[str], "A,B,..."
        elif get_origin(kind) is list:
            metavar = "<str>"
        elif kind is bool and self.default:
            spelling += f"/--no-{spelling[2:]}"
        shown = (
            ",".join(map(str, self.default)) if isinstance(self.default, tuple) else self.default
        )
        if shown is True:
            shown = "on"
        elif isinstance(shown, float):
            shown = f"{shown:.4g}"
        option = typer.Option(
            spelling,
            *(["-o"] if self.name == "output" else []),
            help=f"{self.doc} Default: {shown}."
            if shown or (shown == 0 and kind is not bool)
            else self.doc,
            envvar=self.variable,
            metavar=metavar,
            case_sensitive=False,
            show_default=False,
        )
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        return inspect.Parameter(
            self.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )

    def convert(self, value: Any) -> Any:
        if isinstance(value, enum.Enum):
            return value.value
        if get_origin(self.kind) is not tuple:
            return value
        entries = (entry.strip() for text in value for entry in text.split(","))
        try:
            return tuple(map(get_args(self.kind)[0], entries))
        except ValueError:
            raise ArgumentError(self.name, "needs numbers, separated by commas") from None


def with_flags(function: Callable[..., None], flags: Iterable[Flag]) -> Callable[..., None]:
    """A command with the function's own parameters, and the flags in place of its `**options`."""
    by_name = {flag.name: flag for flag in flags}

    def command(**arguments: Any) -> None:
        with _mistakes_reported(by_name):
            given = {name: arguments.pop(name) for name in by_name}
            options = {
                n: by_name[n].convert(v) for n, v in given.items() if v is not None and v != []
            }
            function(**arguments, **options)

    parameters = inspect.signature(function).parameters.values()
    positional = [p for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]
    keywords = [p for p in parameters if p.kind == p.KEYWORD_ONLY]
    listed = [*positional, *(flag.parameter() for flag in by_name.values()), *keywords]
    command.__signature__ = inspect.Signature(listed)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in listed}
    return command


def fail(message: object, status: int = MISTAKE) -> typer.Exit:
    print(f"Error: {printable(str(message))}", file=sys.stderr)
    return typer.Exit(status)


def printable(text: str) -> str:
    """Text from a file, without the control characters that a terminal would act on."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


@contextlib.contextmanager
def _mistakes_reported(flags: Iterable[str]) -> Iterator[None]:
    try:
        yield
    except ArgumentError as error:
        flag = (
            f"--{error.argument.replace('_', '-')}" if error.argument in flags else error.argument
        )
        raise fail(f"{flag}: {error.message}") from None
    except BrokenPipeError:  # as under `| head`; the last flush must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(_CLOSED_PIPE) from None
    except OSError as error:
        raise fail(f"{error.filename}: {error.strerror}" if error.filename else error) from None
