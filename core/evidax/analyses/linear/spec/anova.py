"""The one-way design, from each group's mean, standard deviation and size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import LARGEST_COUNT, Check, Column, Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.problems import ArgumentError, Cause
from evidax.spec.scaled import GradientOptions, ScaledResult, scale_column

MOST_GROUPS = 1000
# Between these, squares and their ratios stay within float64.
_LARGEST_VALUE, _SMALLEST_SD = 1e50, 1e-50

MEANS = Column(
    "means",
    "Each group's mean.",
    typical=0.0,
    lower=-_LARGEST_VALUE,
    upper=_LARGEST_VALUE,
    axes=1,
    headers=("mean", "means", "m"),
)
SDS = Column(
    "sds",
    "Each group's standard deviation, with n − 1 in the denominator.",
    typical=1.0,
    lower=0,
    upper=_LARGEST_VALUE,
    axes=1,
    headers=("sd", "sds", "std", "stdev"),
)
NS = Column(
    "ns",
    "Each group's size; 0 for a group that the study does not have.",
    typical=20.0,
    lower=0,
    upper=LARGEST_COUNT,
    axes=1,
    headers=("n", "ns", "size"),
)
SCALE = scale_column("The scale of the prior on the standardised group effects.", 0.5)


def count_groups(mask: Any) -> Any:
    """How many of each row's groups meet a condition. NumPy's `sum` is slow on a short axis."""
    if isinstance(mask, np.ndarray) and (mask.all() or not mask.any()):
        return np.full(mask.shape[:-1], mask.shape[-1] * mask.any(), np.int16)
    return mask @ np.ones(mask.shape[-1], np.int16)


CHECKS = (
    Check(
        Cause("ns_below_1", "a group's size must be at least 1, or 0 where it is absent"),
        lambda row, _: count_groups((row["ns"] > 0) & (row["ns"] < 1)) == 0,
    ),
    Check(
        Cause("one_group", "at least two groups must have observations"),
        lambda row, _: count_groups(row["ns"] > 0) >= 2,
    ),
    Check(
        Cause("no_variance", "some group must have two or more observations that differ"),
        lambda row, _: count_groups((row["ns"] > 1) & (row["sds"] >= _SMALLEST_SD)) > 0,
    ),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AnovaResult(ScaledResult):
    """The Bayes factor for different against equal group means."""


def validate_groups(shapes: Mapping[str, tuple[int, ...]], most: int = MOST_GROUPS) -> None:
    """Raise unless means, sds and ns describe the same number of groups, from 2 to `most`."""
    (groups,) = shapes["means"]
    if not 2 <= groups <= most:
        raise ArgumentError("means", f"needs 2 to {most:,} groups on its last axis, not {groups:,}")
    for name in ("sds", "ns"):
        if shapes[name] != (groups,):
            raise ArgumentError(name, f"has {shapes[name][0]:,} groups, but means has {groups:,}")


def method(columns: Columns, options: Any) -> str:
    return (
        "One-way JZS analysis of variance, with a multivariate Cauchy prior of scale "
        f"{describe_setting(columns['scale'])} on the standardised fixed effects."
    )


def _cost(shapes: Mapping[str, tuple[int, ...]], options: GradientOptions) -> float:
    (groups,) = shapes["means"]
    return 0.15 * (groups + 3) * (1 + math.sqrt(groups) / 4)  # the nodes grow with the root


ANALYSIS = Analysis(
    name="anova",
    scorer="evidax.analyses.linear.scoring:score_anova",
    columns=(MEANS, SDS, NS, SCALE),
    checks=CHECKS,
    options=GradientOptions,
    result=AnovaResult,
    method=method,
    validate=lambda shapes, options: validate_groups(shapes),
    cost=_cost,
)


def anova(
    means: ArrayLike,
    sds: ArrayLike,
    ns: ArrayLike,
    *,
    scale: ArrayLike = 0.5,
    gradient: bool = False,
) -> Job[AnovaResult]:
    """JZS Bayes factors for one-way designs, balanced or not: different against equal means.

    Args:
        means: The group means, with the groups on the last axis. The other axes broadcast.
        sds: The groups' standard deviations. Give 0 for a group of one.
        ns: The groups' sizes. A group of size 0 is left out, so studies may differ in their
            number of groups.
        scale: The prior's scale, BayesFactor's `rscaleFixed`. It may differ by study.
        gradient: Also give `dlog_bf10_dscale`.

    >>> import evidax
    >>> print(evidax.anova([28.72, 30, 31.94], [6.4366, 7.4038, 6.2578], [50] * 3).bf10.round(4))
    0.7738
    """
    values = {"means": means, "sds": sds, "ns": ns, "scale": scale}
    return make_job(ANALYSIS, GradientOptions.among(locals()), values)


DISGUST = [28.72, 30, 31.94], [6.43662987, 7.403804868, 6.257762526], [50, 50, 50]  # Morey's


def known_answers() -> list[KnownAnswer]:
    unbalanced = [9.207, 9.931, 10.32, 9.949], [1.956, 1.943, 1.954, 2.162], [15, 30, 44, 141]
    return [
        KnownAnswer(anova(*DISGUST), "log_bf10", math.log(0.773816)),
        KnownAnswer(anova(*unbalanced), "log_bf10", -2.22548404),
    ]
