"""Columns: the inputs that have a value per study, and the checks that a row must pass."""

import functools
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evidax.spec.problems import ArgumentError, Cause

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Columns = Mapping[str, Floats]

LARGEST = sys.float_info.max
NOT_GIVEN = math.inf  # the default of a column that may be left out; NaN would make a bad row
LARGEST_COUNT = 1e15  # float64 holds every whole number up to here
PLAIN_TYPES = frozenset({float, int, bool, str, type(None), np.float64, np.int64, np.ndarray})


@dataclass(frozen=True)
class Column:
    """One input of an analysis. A value outside [lower, upper] makes its row a bad one."""

    name: str
    doc: str
    _: KW_ONLY
    typical: float  # stands in for bad values under a trace, where rows cannot be left out
    lower: float = -LARGEST
    upper: float = LARGEST
    default: float | None = None  # None: the caller must give the column
    axes: int = 0  # trailing axes that belong to one study, such as its groups
    is_setting: bool = False  # chosen, not observed: also a flag, and one value per pooled group
    is_label: bool = False  # any values; the scorer gets a number for each distinct one
    headers: tuple[str, ...] | None = None  # what tables call it; by default, its name

    def accepts(self, values: Any) -> Any:
        """Which values are valid, for NumPy and JAX arrays alike."""
        return (values >= self.lower) & (values <= self.upper)

    def to_array(self, values: ArrayLike) -> Floats:
        """The values as float64, with NaN for those that are masked or None."""
        array = to_floats(
            self.name, number_labels(self.name, values)[0] if self.is_label else values
        )
        if array.ndim < self.axes:
            raise ArgumentError(self.name, f"needs at least {self.axes} axes, not {array.ndim}")
        return array

    @functools.cached_property
    def default_array(self) -> Floats:
        """Read-only, since every call that does not give the column shares it."""
        if self.default is None:
            raise ArgumentError(self.name, "is required")
        array = self.to_array(self.default)
        array.flags.writeable = False
        return array

    def faults(self, values: Floats) -> dict[Cause, Mask]:
        """The rows that each cause applies to. Quick, and empty, where all are valid."""
        if values.size == 1 and self.lower <= values.item() <= self.upper:
            return {}
        if values.size and values.strides == (0,):
            lowest = highest = values.item(0)
        else:
            lowest, highest = values.min(initial=self.upper), values.max(initial=self.lower)
        if self.lower <= lowest and highest <= self.upper:
            return {}
        masks = (np.isnan(values), values < self.lower, values > self.upper)
        within_study = tuple(range(1, values.ndim))
        return {
            cause: np.asarray(mask.any(within_study))
            for cause, mask in zip(self.causes, masks, strict=True)
        }

    @functools.cached_property
    def causes(self) -> tuple[Cause, Cause, Cause]:
        at_least = "finite" if self.lower == -LARGEST else f"at least {self.lower:g}"
        at_most = "finite" if self.upper == LARGEST else f"at most {self.upper:g}"
        return (
            Cause(f"{self.name}_missing", f"{self.name} is missing or not a number"),
            Cause(f"{self.name}_too_small", f"{self.name} must be {at_least}"),
            Cause(f"{self.name}_too_large", f"{self.name} must be {at_most}"),
        )


@dataclass(frozen=True)
class Check:
    """A condition on a row beyond its columns' ranges.

    `passes(columns, options)` gives one truth value per row. It uses operators and array
    methods alone, so that it serves NumPy and JAX arrays. A column that all rows share may
    come without its axis over rows.
    """

    cause: Cause
    passes: Callable[[Mapping[str, Any], Any], Any]


def to_floats(name: str, values: ArrayLike) -> Floats:
    """The values as float64, with NaN for those that are masked or None."""
    try:
        if isinstance(values, (float, int)):
            return np.array(values, float)
        array = np.asarray(values := without_masks(values))
        if array.dtype.kind in "cmM":
            raise TypeError("they are complex" if array.dtype.kind == "c" else "they are times")
        return np.asarray(array if array.dtype.kind in "biuf" else values, np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        traced = type(error).__name__.startswith("Tracer")  # named, since this layer has no JAX
        remedy = "under jit, vmap or grad, use evidax.kernels" if traced else error
        raise ArgumentError(name, f"needs real numbers: {remedy}") from None


def without_masks(values: Any) -> Any:
    """NaN for each masked value, also in nested lists, where NumPy would take the hidden one."""
    if isinstance(values, (list, tuple)):
        is_plain = PLAIN_TYPES.issuperset(map(type, values))
        return values if is_plain else [without_masks(entry) for entry in values]
    if type(values) in PLAIN_TYPES or not np.ma.isMaskedArray(values):
        return values
    if not np.ma.is_masked(values):
        return values.data
    return np.ma.filled(values.astype(float if values.dtype.kind in "biuf" else object), np.nan)


def without_repeats(values: Floats) -> Floats:
    """The first row alone, where the column is one value broadcast over all rows."""
    return values[:1] if values.strides[0] == 0 else values


def is_zero(values: Floats) -> bool:
    """Whether every value is 0."""
    return not (values.item() if values.size == 1 else without_repeats(values).any())


def number_labels(name: str, labels: ArrayLike) -> tuple[Indices, NDArray[Any]]:
    """A number for each label, counting in order of first appearance, and the distinct labels."""
    try:
        array = np.asarray(labels := without_masks(labels))
        became_text = array.dtype.kind == "U" and isinstance(labels, list | tuple)
        if became_text and (array != np.asarray(labels, object)).any():
            raise TypeError("some are text, and others are numbers or missing")
        if (array != array).any() or (array.dtype == object and None in array):
            raise TypeError("some are missing")
        distinct, first, numbers = np.unique(array, return_index=True, return_inverse=True)
    except (TypeError, ValueError) as error:
        raise ArgumentError(name, f"needs a label of one kind for every study: {error}") from None
    order = np.argsort(first)
    return np.argsort(order)[numbers], distinct[order]
