"""Arguments that carry labels, such as pandas Series, put into one order by those labels."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evidax.spec.columns import PLAIN_TYPES, without_masks
from evidax.spec.problems import ArgumentError

_BY_POSITION = "to match by position, pass arrays such as .to_numpy()"
_SHOWN = 5  # labels in a message


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of one axis."""

    entries: Any  # a pandas index, or a sequence
    source: str  # the argument that they came from
    are_headers: bool = False

    def __len__(self) -> int:
        return len(self.entries)

    def __str__(self) -> str:
        return ", ".join([*map(_text, self.entries[:_SHOWN]), *["..."] * (len(self) > _SHOWN)])

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(map(_text, self.entries))

    @property
    def are_text(self) -> bool:
        """Whether they are names, as against numbers such as row numbers or doses."""
        return any(isinstance(part, str) for label in self.entries for part in _parts(label))

    @property
    def stems(self) -> list[str]:
        """Without what all begin and end with: mean_a, mean_b has the stems of sd_a, sd_b."""
        texts = [text.casefold() for text in self.texts]
        for _ in ("front", "back"):
            letters = zip(*texts, strict=False)
            shared = next((place for place, at in enumerate(letters) if len(set(at)) > 1), 0)
            texts = [text[shared:][::-1] for text in texts]
        return texts

    def places_of(self, wanted: "Labels") -> slice | list[int] | None:
        """Where each wanted label is among these. None unless they pair up one to one."""
        own, other = self.entries, wanted.entries
        are_indexes = hasattr(own, "equals") and hasattr(other, "equals")
        if (are_indexes and own.equals(other)) or list(own) == list(other):
            return slice(None)
        position = {label: place for place, label in enumerate(own)}
        places = [position.get(label, -1) for label in other]
        if sorted(places) == list(range(len(own))):
            return places
        is_wide_table = self.are_headers and wanted.are_headers and self.stems == wanted.stems
        return slice(None) if is_wide_table else None


# The axes of a call are numbered: those over studies from −1 backwards, as they broadcast, and
# those within a study from 0.
AxisLabels = Mapping[int, Labels]


def aligned(
    values: Mapping[str, Any], axes: Mapping[str, int], given: AxisLabels | None = None
) -> tuple[Mapping[str, Any], AxisLabels]:
    """The values without labels and in one order, and the labels of each axis that has any.

    `axes` counts each argument's trailing axes within a study. An axis has the order that is
    `given`, or else that of the first argument with labels on it.
    """
    plain, order = dict(values), dict(given or {})
    labelled = {name: found for name, v in values.items() if (found := unlabelled(name, v))}
    moved: dict[int, str] = {}
    for name, (array, own) in labelled.items():
        for place, labels in enumerate(own):
            if labels is None:
                continue
            axis = place - array.ndim + axes.get(name, 0)
            wanted = order.setdefault(axis, labels)
            if (places := labels.places_of(wanted)) is None:
                raise ArgumentError(
                    name,
                    f"its labels ({labels}) do not pair up with those of {wanted.source} "
                    f"({wanted}); {_BY_POSITION}",
                )
            if isinstance(places, list):
                array, moved[axis] = array.take(places, place), name
        plain[name] = array
    for axis, mover in moved.items():
        for name, value in plain.items():
            place = axis - axes.get(name, 0)
            if place < 0 and _varies(value, place) and not _has_labels(labelled.get(name), place):
                raise ArgumentError(
                    name,
                    f"has no labels, and {order[axis].source} and {mover} are in different "
                    "orders; give it labels too, or put those two into one order",
                )
    return plain, order


Unlabelled = tuple[np.ndarray[Any, Any], Sequence[Labels | None]]


def unlabelled(name: str, value: Any) -> Unlabelled | None:
    """A Series, a data frame or a list of them as an array and each axis's labels; else None."""
    if type(value) in PLAIN_TYPES:
        return None
    if isinstance(value, (list, tuple)):
        return None if PLAIN_TYPES.issuperset(map(type, value)) else _stacked(name, value)
    pandas = sys.modules.get("pandas")  # whoever has a Series has imported it
    if pandas and isinstance(value, pandas.Series | pandas.DataFrame):
        array = value.to_numpy()
        if array.dtype == object:  # where pandas has its own kinds of missing value
            array = np.where(pandas.isna(array), np.nan, array)
        return array, [Labels(index, name, place == 1) for place, index in enumerate(value.axes)]
    if (headers := getattr(value, "column_names", getattr(value, "columns", None))) is not None:
        return np.asarray(value), [None, Labels(list(headers), name, are_headers=True)]
    return None


def has_text_labels(value: Any) -> bool:
    found = unlabelled("", value)
    return found is not None and any(labels and labels.are_text for labels in found[1])


def _stacked(name: str, entries: Sequence[Any]) -> Unlabelled | None:
    first = next(filter(None, (unlabelled(name, entry) for entry in entries)), None)
    if first is None:
        return None
    keys = [f"{name}[{place}]" for place in range(len(entries))]
    arrays, order = aligned(dict(zip(keys, entries, strict=True)), {})
    try:
        stack = np.array(without_masks(list(arrays.values())))
    except ValueError:
        raise ArgumentError(name, "needs entries of one shape") from None
    return stack, [order.get(axis) for axis in range(-stack.ndim, 0)]


def _has_labels(found: Unlabelled | None, place: int) -> bool:
    return found is not None and found[1][place] is not None


def _varies(value: Any, place: int) -> bool:
    """Whether the order along that axis, counted from the end, could matter."""
    try:
        array = value if hasattr(value, "shape") else np.asarray(value)
    except (TypeError, ValueError):  # ragged, or a list of traced values
        return True
    if len(array.shape) < -place or array.shape[place] <= 1:
        return False
    return not isinstance(array, np.ndarray) or bool((array != array.take([0], place)).any())


def _parts(label: Any) -> tuple[Any, ...]:
    return label if isinstance(label, tuple) else (label,)


def _text(label: Any) -> str:
    """The levels of a label from several factors are joined as in `sex:age`."""
    return ":".join(map(str, _parts(label)))
