"""The base of all results: one array per field, and a status per row."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from evidax.spec.columns import Floats, Indices, Mask
from evidax.spec.evidence import format_from_log
from evidax.spec.problems import OK, Cause, summarise

T = TypeVar("T")


class Exponential(Generic[T]):
    """e to the field log_NAME. It is 0 or infinite beyond a float's range; the log is not."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._field = f"log_{name}"

    def __get__(self, result: Any, owner: type) -> T:
        log = getattr(result, self._field, None)
        with np.errstate(over="ignore"):
            return cast("T", self if result is None else None if log is None else np.exp(log))


def output(doc: str, *, per_study: bool = False, has_axes: bool = False) -> Any:
    """Declare a field of a result. It is None where the options do not ask for it.

    In a pooled analysis a field has a value per group, unless it is `per_study`. With
    `has_axes`, a row may have several values.
    """
    return field(default=None, metadata={"doc": doc, "per_study": per_study, "has_axes": has_axes})


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """Read-only arrays of the inputs' shape, or scalars where the inputs were scalars."""

    shape: tuple[int, ...]
    options: Any
    method: str  # a sentence that states the model and the priors
    problems: Mapping[Cause, Indices]  # the rows that each cause applies to, as flat indices

    @classmethod
    @functools.cache
    def outputs(cls) -> dict[str, Mapping[str, Any]]:
        """The declared fields. The first is the main one: NaN there means no result."""
        return {f.name: f.metadata for f in fields(cls) if "doc" in f.metadata}

    @functools.cached_property
    def status(self) -> Any:
        """ "ok", or the name of the row's problem."""
        names = np.empty(math.prod(self.shape), object)
        names.fill(OK)
        for cause, rows in self.problems.items():
            names[rows] = cause.status
        return freeze(names.reshape(self.shape))

    @property
    def ok(self) -> Any:
        """Whether the row's status is "ok"."""
        mask = np.ones(self.shape, bool)
        for rows in self.problems.values():
            mask.flat[rows] = False
        return mask[()]

    def values(self) -> dict[str, Floats]:
        """The fields that were computed, by name."""
        return {n: value for n in self.outputs() if (value := getattr(self, n)) is not None}

    def axis_labels(self, name: str) -> Sequence[str] | None:
        """Names for the entries on a field's extra axes, flattened. Tables head columns by them."""
        return None

    def remarks(self) -> dict[str, Mask]:
        """What a summary should tell the reader, and the rows that each remark is about."""
        return {}

    def remarked_rows(self) -> dict[str, Indices]:
        """The remarks that apply to any row, each with those rows as flat indices."""
        found = {}
        for text, mask in self.remarks().items():
            extra_axes = tuple(range(len(self.shape), np.ndim(mask)))
            found[text] = np.flatnonzero(np.broadcast_to(np.any(mask, extra_axes), self.shape))
        return {text: rows for text, rows in found.items() if rows.size}

    def __repr__(self) -> str:
        shown: dict[str, tuple[Any, Any]] = {}  # each line's values, and how floats are written
        for name, value in {**self.values(), "status": self.status}.items():
            shown[name] = value, None
            if "_log_bf" in f"_{name}":
                plain = name.removeprefix("log_")
                label = plain if plain != name and hasattr(self, plain) else f"exp({name})"
                shown[label] = value, {"float": lambda log_bf: format_from_log(log_bf, 6)}
        width = max(map(len, shown))
        lines = [f"{type(self).__name__}: {self.method}"]
        for name, (value, formatter) in shown.items():
            prefix = f"  {name:<{width}}  "
            text = np.array2string(
                np.asarray(value), precision=6, threshold=12, prefix=prefix, formatter=formatter
            )
            lines.append(prefix + text)
        lines += [f"  Note: {text}" for text in self.remarked_rows()]
        if self.problems:
            lines.append(f"  {self.problem_summary()}")
        return "\n".join(lines)

    def problem_summary(self) -> str:
        counts = {cause: len(rows) for cause, rows in self.problems.items()}
        return summarise(counts, math.prod(self.shape))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BayesFactorResult(Result):
    """A result whose main field is one Bayes factor."""

    log_bf10: Floats = output("Natural log of the Bayes factor, alternative over null.")

    bf10 = Exponential[Floats]()


def freeze(array: NDArray[Any]) -> Any:
    """The array made read-only, or its one value if it has no axes."""
    array.flags.writeable = False
    return array[()]
