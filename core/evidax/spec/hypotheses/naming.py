"""The names of groups and predictors, from the caller and from the data's own labels."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from evidax.spec.hypotheses.parsing import mentioned_names
from evidax.spec.labelled import Labels, unlabelled
from evidax.spec.options import list_of
from evidax.spec.problems import ArgumentError

Names = tuple[str, ...] | None


def group_names(values: Mapping[str, Any], names: Sequence[str] | None, hypothesis: str) -> Names:
    """The `names` option of a one-way design, whose groups are on the values' last axis.

    Labels that are text are the names, since `groupby` sorts them in a way that is easy to
    overlook. Others, such as row numbers or doses, give way to `names`, or to m1, m2, and so on.
    """
    labels = _last_labels({name: values[name] for name in ("means", "sds", "ns")})
    if names is None:
        if labels is None:
            return None
        by_position = {f"m{place + 1}" for place in range(len(labels))}
        is_positional = not labels.are_text and by_position.issuperset(mentioned_names(hypothesis))
        return None if is_positional else labels.texts
    listed, renamed = _listed(names, labels)
    if renamed and renamed.are_text and renamed.stems != Labels(listed, "names").stems:
        raise _conflict(renamed)
    return listed


def predictor_names(x: Any, names: Sequence[str] | None) -> Names:
    """The `names` option of a regression. They may rename a frame's columns, but not move some."""
    labels = _last_labels({"x": x})
    if names is None:
        return labels.texts if labels else None
    listed, renamed = _listed((names,) if isinstance(names, str) else names, labels)
    if renamed:
        places = {text.casefold(): place for place, text in enumerate(renamed.texts)}
        if any(places.get(name.casefold(), place) != place for place, name in enumerate(listed)):
            raise _conflict(renamed)
    return listed


def _last_labels(values: Mapping[str, Any]) -> Labels | None:
    found = (unlabelled(name, value) for name, value in values.items())
    return next((own[-1] for _, own in filter(None, found) if own[-1]), None)


def _listed(names: Any, labels: Labels | None) -> tuple[tuple[str, ...], Labels | None]:
    """The names, and the labels that they replace by position. A Series gives each label's name."""
    listed = list_of(str, "names", names)
    if labels is None or set(listed) == set(labels.texts):
        return listed, None
    with contextlib.suppress(TypeError, ValueError):  # "1" is the dose 1.0
        by_number = {float(name): name for name in listed}
        if len(listed) == len(labels) and by_number.keys() == set(map(float, labels.texts)):
            return tuple(by_number[float(text)] for text in labels.texts), None
    index = _last_labels({"names": names})
    if index is None or (places := index.places_of(labels)) is None:
        return listed, labels
    return tuple(listed[place] for place in places) if isinstance(places, list) else listed, None


def _conflict(labels: Labels) -> ArgumentError:
    return ArgumentError(
        "names",
        f"conflict with the labels of {labels.source} ({labels}); leave names out to use those, "
        "or pass arrays such as .to_numpy() to name them by position",
    )
