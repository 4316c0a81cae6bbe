"""Match a call's columns by their labels: with each other, its names and its groups."""

from collections.abc import Mapping
from typing import Any

from evidax.spec.analysis import Analysis
from evidax.spec.columns import PLAIN_TYPES, number_labels
from evidax.spec.labelled import AxisLabels, Labels, aligned, unlabelled
from evidax.spec.options import Options


def matched(
    analysis: Analysis[Any], options: Options, values: Mapping[str, Any]
) -> tuple[Mapping[str, Any], AxisLabels]:
    """As `aligned`. In a pooled analysis the studies are axis 0, and `values` may hold `group`."""
    if PLAIN_TYPES.issuperset(map(type, values.values())):
        return values, {}
    if analysis.pools:
        return _matched_pool(analysis, values)
    plain, order = aligned(values, analysis.axes)
    if order and (names := getattr(options, "names", None)):
        axis = max(analysis.axes.values()) - 1  # that of the groups, or of the predictors
        if (labels := order.get(axis)) and sorted(names) == sorted(labels.texts):
            by_text = dict(zip(labels.texts, labels.entries, strict=True))
            named = Labels([by_text[name] for name in names], "names", labels.are_headers)
            return aligned(values, analysis.axes, {axis: named})
    return plain, order


def _matched_pool(
    analysis: Analysis[Any], values: Mapping[str, Any]
) -> tuple[Mapping[str, Any], AxisLabels]:
    settings = {c.name: values.get(c.name) for c in analysis.columns if c.is_setting}
    studies = {name: value for name, value in values.items() if name not in settings}
    # Counted from the front, so that a Series of effects pairs up with a frame's rows.
    plain, order = aligned(studies, {name: 1 + analysis.axes.get(name, 0) for name in studies})
    if not any(unlabelled(name, value) for name, value in settings.items()):
        return {**values, **plain}, order
    if (group := plain.get("group")) is not None:
        order = {**order, -1: Labels(number_labels("group", group)[1], "group")}
    priors, order = aligned({n: v for n, v in settings.items() if n in values}, {}, order)
    return {**plain, **priors}, order
