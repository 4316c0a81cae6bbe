"""What tests of one parameter share: hypotheses as regions, and summaries of its posterior."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evidax.spec.columns import Floats, Indices, Mask
from evidax.spec.options import Alternative, Options, option
from evidax.spec.problems import ArgumentError
from evidax.spec.results import BayesFactorResult, output

Interval = tuple[float, float]

WHOLE_LINE: Interval = (-math.inf, math.inf)
EMPTY: Interval = (0.0, 0.0)
_SIDES = {"two-sided": WHOLE_LINE, "greater": (0.0, math.inf), "less": (-math.inf, 0.0)}
_SIGNS = {WHOLE_LINE: 0, _SIDES["greater"]: 1, _SIDES["less"]: -1}

CONCLUSIVE = 3.0  # a Bayes factor above this, or below its reciprocal, counts as a conclusion
LOG_CONCLUSIVE = math.log(CONCLUSIVE)
OTHER_WAY = (
    "The one-sided test favours the null, but the two-sided test rejects it: "
    "the effect runs the other way."
)
SUMMARY_FIELDS = ("posterior_median", "credible_lower", "credible_upper", "probability_positive")


@dataclass(frozen=True, kw_only=True)
class RegionOptions(Options):
    alternative: Alternative = option("two-sided", "The side of the null that the effect may take.")
    interval: tuple[float, ...] | None = option(
        None, "Lower and upper end of the values that the alternative allows."
    )
    null_interval: tuple[float, ...] | None = option(
        None, "Lower and upper end of the values that count as null; the rest is the alternative."
    )
    posterior: bool = option(
        False, "Also give the posterior median, the credible interval and P(above the null value)."
    )
    credible_level: float = option(0.95, "The posterior probability of the credible interval.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.interval is not None and self.null_interval is not None:
            raise ArgumentError("null_interval", "cannot be combined with interval")
        for name in ("interval", "null_interval"):
            if (ends := getattr(self, name)) is None:
                continue
            if len(ends) != 2 or not ends[0] < ends[1]:
                message = "must be two numbers, lower < upper, of which either may be inf"
                raise ArgumentError(name, message)
            for end in filter(math.isfinite, ends):
                self.require_end(name, end)
            if self._opened(ends) == EMPTY or self.regions[:2] == (EMPTY, EMPTY):
                message = f"leaves no values for the null or the alternative {self.alternative!r}"
                raise ArgumentError(name, message)
        self.require_number("credible_level", 1e-6, 0.999999)

    def require_end(self, name: str, end: float) -> None:
        """Raise ArgumentError unless an interval may have this finite end."""
        if not self.bounds[0] <= end <= self.bounds[1]:
            raise ArgumentError(name, "needs ends from {:g} to {:g}".format(*self.bounds))

    @property
    def bounds(self) -> Interval:
        """Those of the parameter. In `regions`, an end at a bound is infinite."""
        return WHOLE_LINE

    @property
    def side(self) -> Interval:
        return _SIDES[self.alternative]

    @functools.cached_property
    def regions(self) -> tuple[Interval, Interval, Interval]:
        """The alternative's two parts and the null's interval. An empty null is a point."""
        side = self.side
        if self.null_interval is None:
            return _overlap(side, self._opened(self.interval or WHOLE_LINE)), EMPTY, EMPTY
        lower, upper = self._opened(self.null_interval)
        return _overlap(side, (-math.inf, lower)), _overlap(side, (upper, math.inf)), (lower, upper)

    @functools.cached_property
    def sign(self) -> int | None:
        """The side that is tested against the point, with 0 for both; None for other hypotheses."""
        return _SIGNS.get(self.regions[0]) if self.null_interval is None else None

    @property
    def posterior_support(self) -> Interval:
        """The alternative; or every value, where the null has a share of the prior too."""
        return self.regions[0] if self.null_interval is None else WHOLE_LINE

    @property
    def levels(self) -> tuple[float, float, float]:
        """Those of the median and of the credible interval's ends."""
        return 0.5, (1 - self.credible_level) / 2, (1 + self.credible_level) / 2

    @functools.cached_property
    def hypotheses(self) -> str:
        """For a `method` sentence."""
        text = f"alternative {self.alternative}"
        if self.interval is not None:
            text += " and within ({:g}, {:g})".format(*self.interval)
        if self.null_interval is not None:
            text += " and outside the null interval ({:g}, {:g})".format(*self.null_interval)
        return text

    def _opened(self, ends: tuple[float, ...]) -> Interval:
        lower, upper = _overlap(ends, self.bounds)
        if lower == upper:
            return EMPTY
        return (
            -math.inf if lower == self.bounds[0] else lower,
            math.inf if upper == self.bounds[1] else upper,
        )


def _overlap(first: tuple[float, ...], second: tuple[float, ...]) -> Interval:
    lower, upper = max(first[0], second[0]), min(first[1], second[1])
    return (lower, upper) if lower < upper else EMPTY


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegionResult(BayesFactorResult):
    """List it first among a result's bases, so that its fields follow the other base's."""

    posterior_median: Floats | None = output("The tested parameter's median, with posterior.")
    credible_lower: Floats | None = output("The lower end of its central credible interval.")
    credible_upper: Floats | None = output("The upper end of its central credible interval.")
    probability_positive: Floats | None = output(
        "The posterior probability that it exceeds the null value."
    )
    other_way: Floats | None = output(
        "In a one-sided test, 1 where bf10 < 1/3 while the two-sided one exceeds 3, and else 0."
    )

    def remarks(self) -> dict[str, Mask]:
        remarks = {} if self.other_way is None else {OTHER_WAY: self.other_way == 1}
        return {**super().remarks(), **remarks}


def other_way(one_sided: Floats, two_sided_in: Callable[[Indices], Floats]) -> Floats:
    """1 where the one-sided test favours the null and the two-sided one rejects it."""
    flags = np.zeros(len(one_sided))
    if (doubted := np.flatnonzero(one_sided < -LOG_CONCLUSIVE)).size:
        flags[doubted] = np.heaviside(two_sided_in(doubted) - LOG_CONCLUSIVE, 0)  # keeps a NaN
    return flags
