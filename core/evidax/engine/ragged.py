"""Run a JAX function on groups of unequal size, compiling it for a few shapes only.

No group is padded. The studies stay in flat columns, a group is a run within them, and groups
of like size share a call, whose loop is as long as its largest group.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from evidax.engine.batching import batched
from evidax.numerics.runs import Runs
from evidax.spec.columns import Floats, Indices

# The flat columns are padded to this length, times a power of the growth. The second length
# holds any block of work.
_SHORTEST_COLUMN, _COLUMN_GROWTH = 4096, 64


class RaggedStudies(NamedTuple):
    """Group j is `column[start[j] : start[j] + size[j]]` of each column. Groups may overlap."""

    columns: tuple[Floats, ...]
    start: Indices
    size: Indices  # at least 1

    @classmethod
    def consecutive(cls, size: NDArray[Any], *columns: Floats) -> "RaggedStudies":
        """Groups that follow one another, as a pooled analysis's scorer gets them."""
        whole = size.astype(np.intp)
        return cls(columns, np.cumsum(whole) - whole, whole)

    def take(self, groups: Indices | slice) -> "RaggedStudies":
        return RaggedStudies(self.columns, self.start[groups], self.size[groups])


def ragged(
    sizes: tuple[int, ...], *, shared: tuple[str, ...] = ()
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """As `batched`, for a function whose first argument is `Runs`; callers pass `RaggedStudies`.

    The other positional arguments and all results have a leading axis over groups, and `sizes`
    counts groups.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        static = [
            name for name in inspect.getfullargspec(function).kwonlyargs if name not in shared
        ]

        @batched(sizes, shared=("columns", "traced"))
        def on_batch(
            start: jax.Array,
            size: jax.Array,
            *rows: jax.Array,
            columns: Any,
            traced: Any,
            fixed: Any,
        ) -> Any:
            return function(Runs(columns, start, size, size.max()), *rows, **traced, **dict(fixed))

        @functools.wraps(function)
        def call(studies: RaggedStudies, *rows: NDArray[Any], **settings: Any) -> Any:
            fixed = tuple((name, settings.pop(name)) for name in static if name in settings)
            with jax.enable_x64(True):
                columns = jax.device_put(tuple(map(_pad_column, studies.columns)))

            def on_some(groups: Indices | slice) -> Any:
                chosen = (values[groups] for values in (studies.start, studies.size, *rows))
                return on_batch(*chosen, columns=columns, traced=settings, fixed=fixed)

            if studies.size.max() <= 1.25 * studies.size.min():  # too alike to be worth sorting
                return on_some(slice(None))
            classes = classes_of_like_size(studies.size)
            places = np.empty_like(studies.size)
            places[np.concatenate(classes)] = np.arange(len(places))
            return jax.tree.map(
                lambda *parts: np.concatenate(parts)[places], *map(on_some, classes)
            )

        return call

    return decorate


def classes_of_like_size(size: Indices) -> list[Indices]:
    """The rows, ordered by size and cut into classes within which it at most doubles."""
    order = np.argsort(size, kind="stable")
    doublings = np.frexp(size[order] / size.min())[1]
    return list(np.split(order, np.flatnonzero(np.diff(doublings)) + 1))


def _pad_column(values: Floats) -> Floats:
    length = _SHORTEST_COLUMN
    while length < len(values):
        length *= _COLUMN_GROWTH
    padded = np.zeros(length)
    padded[: len(values)] = values
    return padded
