"""Arrays from what users hold their data and draws in: lists, Series and data frames."""

from collections.abc import Iterator
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series
from numpy.typing import NDArray

from evidax.spec.problems import ArgumentError


def numeric(values: Any) -> NDArray[Any] | None:
    """Real numbers as an array, with float64 for floats and NaN where masked; otherwise None."""
    if is_into_series(values):  # its missing values become NaN
        series = nw.from_native(values, series_only=True)
        values = series.to_numpy() if series.dtype.is_numeric() else series.to_list()
    try:
        array = np.ma.asarray(values) if _has_mask(values) else np.asarray(values)
    except (TypeError, ValueError):
        return None
    if array.dtype.kind not in "biuf":
        return None
    if np.ma.is_masked(array):
        return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
    return np.asarray(array, np.float64 if array.dtype.kind == "f" else None)


def by_name(source: Any) -> dict[str, Any] | None:
    """The columns of any data frame, or the items of a mapping or labelled Series; else None."""
    if is_into_dataframe(source):
        columns = nw.from_native(source, eager_only=True).iter_columns()
        return {str(column.name): column.to_native() for column in columns}
    if not hasattr(source, "keys"):
        return None
    names = list(source.keys())
    return {str(name): source[name] for name in names}


def readings(arguments: Any) -> Iterator[Any]:
    """A model's arguments as arrays; then with its frames left whole; then as they were given.

    Which of these a model is written for shows only when it runs.
    """
    aligned = in_one_order("data", arguments)
    for frames in (True, False):
        yield _as_arrays(aligned, frames)
    yield aligned


def in_one_order(argument: str, values: Any) -> Any:
    """With each pandas object in the order of the first one that has the same labels."""
    indexes: list[Any] = []

    def aligned(leaf: Any) -> Any:
        if not hasattr(leaf, "reindex") or not hasattr(leaf, "index"):
            return leaf
        for index in indexes:
            if index.equals(leaf.index):
                return leaf
            if len(index) == len(leaf) and set(index) == set(leaf.index):
                if not (index.is_unique and leaf.index.is_unique):
                    message = "has Series in different orders, with labels that repeat"
                    raise ArgumentError(argument, message)
                return leaf.reindex(index)
        indexes.append(leaf.index)
        return leaf

    return _map(aligned, values)


def _as_arrays(arguments: Any, frames: bool) -> Any:
    def converted(value: Any) -> Any:
        array = None
        if frames and is_into_dataframe(value):
            columns = [numeric(column) for column in (by_name(value) or {}).values()]
            array = numeric(columns)
            array = None if array is None else array.T
        elif isinstance(value, list | np.ma.MaskedArray) or is_into_series(value):
            array = numeric(value)
        if array is None and isinstance(value, list):
            return list(map(converted, value))
        return value if array is None else array

    return _map(converted, arguments)


def _map(function: Any, values: Any) -> Any:
    """Over the values in plain dicts and tuples, in their own order."""
    if type(values) is dict:
        return {name: _map(function, value) for name, value in values.items()}
    if type(values) is tuple:
        return tuple(_map(function, value) for value in values)
    return function(values)


def _has_mask(values: Any) -> bool:
    return any(map(np.ma.is_masked, values if isinstance(values, list) else [values]))
