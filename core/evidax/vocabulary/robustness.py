"""The settings and the result of a sensitivity analysis, whichever Bayes factor it is of."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evidax.vocabulary.columns import Floats, Mask
from evidax.vocabulary.options import Options, option
from evidax.vocabulary.pooling import PooledResult
from evidax.vocabulary.problems import ArgumentError, Cause
from evidax.vocabulary.results import Result, freeze, output

SMALLEST_SCALE, LARGEST_SCALE = 1e-6, 1e6
MOST_POINTS = 1000
MOST_INTERVALS = 3  # for each conclusion
# The grid's widest step in the log of the scale. A log Bayes factor is smooth on a width of
# about 1 there, so no step hides two turns that matter.
_WIDEST_STEP = 0.5

TOO_MANY_INTERVALS = Cause(
    "too_many_intervals",
    f"a conclusion holds on more than {MOST_INTERVALS} intervals, and only the first are given",
)


@dataclass(frozen=True, kw_only=True)
class ScaleRange(Options):
    """The scales to search, and what counts as a conclusion."""

    lowest_scale: float = option(0.01, "The lower end of the range of prior scales.")
    highest_scale: float = option(2.0, "The upper end of the range of prior scales.")
    points: int = option(12, "How many scales the curve has, evenly spaced in their logarithm.")
    upper_threshold: float = option(3.0, "A Bayes factor above this supports the alternative.")
    lower_threshold: float = option(1 / 3, "A Bayes factor below this supports the null.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("lowest_scale", "highest_scale"):
            self.require_number(name, SMALLEST_SCALE, LARGEST_SCALE)
        for name in ("lower_threshold", "upper_threshold"):
            self.require_number(name, 1e-300, 1e300)
        if self.lowest_scale >= self.highest_scale:
            raise ArgumentError("highest_scale", f"must be above {self.lowest_scale:g}, the lowest")
        if self.lower_threshold > self.upper_threshold:
            message = f"must not be below {self.lower_threshold:g}, the lower threshold"
            raise ArgumentError("upper_threshold", message)
        self.require_number("points", 2, MOST_POINTS, whole=True)

    @property
    def stride(self) -> int:
        """The grid's steps between two points of the curve."""
        span = math.log(self.highest_scale / self.lowest_scale)
        return max(1, math.ceil(span / (self.points - 1) / _WIDEST_STEP))

    @property
    def grid(self) -> Floats:
        """The scales at which every row is scored, to bracket its turns and crossings."""
        return _grid(self.lowest_scale, self.highest_scale, (self.points - 1) * self.stride + 1)


@functools.lru_cache(16)
def _grid(lowest: float, highest: float, count: int) -> Floats:
    grid: Floats = freeze(np.geomspace(lowest, highest, count))
    return grid


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SensitivityResult(Result):
    """How a Bayes factor depends on its prior's scale, over a range of scales."""

    log_bf: Floats = output("The log Bayes factor at the stated scale.")
    elasticity: Floats = output("d log BF / d log scale at the stated scale.")
    unchanged: Floats = output(
        "The interval around the stated scale on which its conclusion, or lack of one, holds."
    )
    log_bf_max: Floats = output(
        "The largest log Bayes factor in the range: an upper bound, not itself a Bayes factor."
    )
    scale_at_max: Floats = output("The scale at which the Bayes factor is largest.")
    log_bf_min: Floats = output("The smallest log Bayes factor in the range: a lower bound.")
    scale_at_min: Floats = output("The scale at which the Bayes factor is smallest.")
    above: Floats = output(
        "The intervals of scales on which the Bayes factor exceeds the upper threshold; then NaN."
    )
    below: Floats = output(
        "The intervals of scales on which it is under the lower threshold; then NaN."
    )
    curve: Floats = output("The log Bayes factor at each of the curve's scales.")
    curve_dscale: Floats = output("Its derivative in the scale at each of the curve's scales.")
    mc_error: Floats | None = output(
        "For an order test, the log Bayes factor's largest standard error at any scale tried."
    )

    @property
    def scales(self) -> Floats:
        """The curve's scales, which are the same for all rows."""
        scales: Floats = self.options.grid[:: self.options.stride]
        return scales

    def axis_labels(self, name: str) -> Sequence[str] | None:
        if name in ("curve", "curve_dscale"):
            return _distinct_labels(self.scales)
        if name in ("above", "below"):
            return [f"{i + 1}_{end}" for i in range(MOST_INTERVALS) for end in ("from", "to")]
        return ["from", "to"] if name == "unchanged" else None

    def remarks(self) -> dict[str, Mask]:
        edges = self.options.lowest_scale, self.options.highest_scale
        scored = ~np.isnan(self.log_bf)
        intervals = np.stack([self.above, self.below], -3)
        remarks = {
            "The largest Bayes factor is an upper bound: its scale was chosen with the data, so "
            "do not report it as the evidence.": scored,
            "The largest Bayes factor is at the edge of the range, and may be larger beyond it.": (
                np.isin(self.scale_at_max, edges)
            ),
            "A conclusion holds up to the edge of the range, and may hold beyond it.": (
                np.isin(intervals, edges).any((-3, -2, -1))
            ),
            "A conclusion holds on several intervals of scales.": (
                ~np.isnan(intervals[..., 1, 0]).all(-1)
            ),
            "The conclusion changes within the range of scales.": (
                ((intervals > edges[0]) & (intervals < edges[1])).any((-3, -2, -1))
            ),
            "The stated scale is outside the range.": scored & np.isnan(self.unchanged[..., 0]),
        }
        return {**super().remarks(), **remarks}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PooledSensitivityResult(PooledResult, SensitivityResult):
    """A sensitivity analysis for each group of studies."""


def _distinct_labels(values: Floats) -> list[str]:
    """The values with as few digits as tell them apart, and at least four."""
    candidates = ([f"{value:.{digits}g}" for value in values] for digits in range(4, 18))
    numbered = [str(place + 1) for place in range(len(values))]
    return next((labels for labels in candidates if len(set(labels)) == len(labels)), numbered)
