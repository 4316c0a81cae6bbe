"""What tests of one standardised effect share: hypotheses as regions, options and results."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from evidax.vocabulary.columns import Columns, Floats, Mask
from evidax.vocabulary.effect_prior import FAMILY_DOC, LOCATION, Family, describe_prior
from evidax.vocabulary.options import Alternative, Options, option
from evidax.vocabulary.priors import Cauchy, EffectPrior
from evidax.vocabulary.problems import ArgumentError, Cause
from evidax.vocabulary.results import BayesFactorResult, output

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
GRADIENT_IMPRECISE = Cause(
    "gradient_imprecise",
    "log_bf10 is right, but the prior is so narrow that its gradient may be off by over 1e-6",
)


@dataclass(frozen=True, kw_only=True)
class EffectOptions(Options):
    alternative: Alternative = option("two-sided", "The side of zero that the effect may take.")
    prior: Family = option("cauchy", FAMILY_DOC)
    interval: tuple[float, ...] | None = option(
        None, "Lower and upper end of the effects that the alternative allows."
    )
    null_interval: tuple[float, ...] | None = option(
        None, "Lower and upper end of the effects that count as null; the rest is the alternative."
    )
    gradient: bool = option(False, "Also give the log Bayes factor's derivative in the scale.")
    location_gradient: bool = option(False, "Also give its derivative in the prior's location.")
    posterior: bool = option(
        False, "Also give the effect's posterior median, credible interval and P(effect > 0)."
    )
    credible_level: float = option(0.95, "The posterior probability of the credible interval.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.interval is not None and self.null_interval is not None:
            raise ArgumentError("null_interval", "cannot be combined with interval")
        for name in ("interval", "null_interval"):
            if (given := getattr(self, name)) is not None:
                _require_interval(name, given)
                if self.regions[:2] == (EMPTY, EMPTY):
                    message = f"leaves no effect for the alternative {self.alternative!r}"
                    raise ArgumentError(name, message)
        self.require_number("credible_level", 1e-6, 0.999999)

    @functools.cached_property
    def regions(self) -> tuple[Interval, Interval, Interval]:
        """The alternative's two parts and the null's interval. An empty null is δ = 0."""
        side = _SIDES[self.alternative]
        if self.null_interval is None:
            return side if self.interval is None else _overlap(side, self.interval), EMPTY, EMPTY
        lower, upper = self.null_interval
        return _overlap(side, (-math.inf, lower)), _overlap(side, (upper, math.inf)), (lower, upper)

    @functools.cached_property
    def sign(self) -> int | None:
        """The side that is tested against δ = 0, with 0 for both; None for other hypotheses."""
        return _SIGNS.get(self.regions[0]) if self.null_interval is None else None

    @functools.cached_property
    def suits_jzs(self) -> bool:
        """Whether the JZS rules give the Bayes factor's fields, in rows whose location is 0."""
        return self.prior == "cauchy" and self.sign is not None and not self.location_gradient

    @property
    def cost(self) -> float:
        """Estimated microseconds of one core for one row's integrals."""
        integrals = sum(region != EMPTY for region in self.regions) + bool(self.sign)
        slopes = self.gradient or self.location_gradient
        return 1.3 * (integrals * (1 + slopes) + 5 * self.posterior)

    @property
    def posterior_support(self) -> Interval:
        """The alternative; or every effect, where the null has a share of the prior too."""
        return self.regions[0] if self.null_interval is None else WHOLE_LINE

    @property
    def levels(self) -> tuple[float, float, float]:
        """Those of the median and of the credible interval's ends."""
        return 0.5, (1 - self.credible_level) / 2, (1 + self.credible_level) / 2

    def describe(self, columns: Columns) -> str:
        """The hypotheses and the prior, for a `method` sentence."""
        hypotheses = f"alternative {self.alternative}"
        if self.interval is not None:
            hypotheses += " and within ({:g}, {:g})".format(*self.interval)
        if self.null_interval is not None:
            hypotheses += " and outside the null interval ({:g}, {:g})".format(*self.null_interval)
        prior = describe_prior(self.prior, columns)
        return f"{hypotheses}, with {prior} on the standardised effect"


def wants_location_slope(asked: bool | None, gradient: bool, prior: EffectPrior) -> bool:
    """Unless the caller says, it comes with the gradient under any prior but a central Cauchy."""
    if asked is not None:
        return asked
    return gradient and not (isinstance(prior, Cauchy) and not np.any(prior.location))


def _require_interval(name: str, ends: tuple[float, ...]) -> None:
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise ArgumentError(name, "must be two numbers, lower < upper, of which either may be inf")
    if any(LOCATION.upper < abs(end) < math.inf for end in ends):
        raise ArgumentError(name, f"needs ends that are infinite or within ±{LOCATION.upper:g}")


def _overlap(first: tuple[float, ...], second: tuple[float, ...]) -> Interval:
    lower, upper = max(first[0], second[0]), min(first[1], second[1])
    return (lower, upper) if lower < upper else EMPTY


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EffectResult(BayesFactorResult):
    dlog_bf10_dscale: Floats | None = output("d log_bf10 / d scale, with gradient.")
    dlog_bf10_dlocation: Floats | None = output("d log_bf10 / d location, with location_gradient.")
    posterior_median: Floats | None = output("The effect's posterior median, with posterior.")
    credible_lower: Floats | None = output("The lower end of its central credible interval.")
    credible_upper: Floats | None = output("The upper end of its central credible interval.")
    probability_positive: Floats | None = output("The posterior probability that it exceeds 0.")
    other_way: Floats | None = output(
        "In a one-sided test, 1 where bf10 < 1/3 while the two-sided one exceeds 3, and else 0."
    )

    def remarks(self) -> dict[str, Mask]:
        remarks = {} if self.other_way is None else {OTHER_WAY: self.other_way == 1}
        return {**super().remarks(), **remarks}
