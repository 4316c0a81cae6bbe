"""Pearson's correlation."""

import math
from dataclasses import dataclass

from numpy.typing import ArrayLike

from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import LARGEST_COUNT, Check, Column, Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import Alternative
from evidax.spec.problems import Cause
from evidax.spec.regions import Interval, RegionOptions, RegionResult
from evidax.spec.scaled import GradientOptions, ScaledResult, scale_column

DEFAULT_SCALE = 1 / 3

R = Column(
    "r",
    "The sample correlation.",
    typical=0.2,
    lower=-1,
    upper=1,
    headers=("r", "cor", "corr", "correlation", "pearson_r"),
)
N = Column("n", "The number of pairs.", typical=50.0, lower=3, upper=LARGEST_COUNT)
SCALE = scale_column(
    "The prior's width κ: (ρ + 1)/2 ~ Beta(1/κ, 1/κ).",
    DEFAULT_SCALE,
    lower=1e-4,  # the gradient's rounding error grows as 1/κ²
)
IMPERFECT = Check(
    Cause("no_variance", "a correlation of 1 or −1 leaves no residual variance"),
    lambda row, _: abs(row["r"]) < 1,
)


@dataclass(frozen=True, kw_only=True)
class CorrelationOptions(GradientOptions, RegionOptions):
    @property
    def bounds(self) -> Interval:
        return -1.0, 1.0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CorrelationResult(RegionResult, ScaledResult):
    """The Bayes factor for a correlation against none."""


def _method(columns: Columns, options: CorrelationOptions) -> str:
    return (
        f"Test of Pearson's correlation, {options.hypotheses}, with a stretched beta "
        f"prior of width κ {describe_setting(columns['scale'])}."
    )


ANALYSIS = Analysis(
    name="correlation",
    parameter="Correlation ρ",
    scorer="evidax.analyses.linear.scoring:score_correlation",
    columns=(R, N, SCALE),
    checks=(IMPERFECT,),
    options=CorrelationOptions,
    result=CorrelationResult,
    method=_method,
    cost=lambda shapes, options: (
        {0: 0.1, None: 11.0}.get(options.sign, 0.7) + 15 * options.posterior
    ),
)


def correlation(
    r: ArrayLike,
    n: ArrayLike,
    *,
    alternative: Alternative = "two-sided",
    scale: ArrayLike = DEFAULT_SCALE,
    interval: Interval | None = None,
    null_interval: Interval | None = None,
    gradient: bool = False,
    posterior: bool = False,
    credible_level: float = 0.95,
) -> Job[CorrelationResult]:
    """Bayes factors for Pearson correlations, with the exact likelihood. Arguments broadcast.

    Args:
        r: The sample correlation.
        n: The number of pairs.
        alternative: "greater" is ρ > 0.
        scale: The prior's width κ, where (ρ + 1)/2 ~ Beta(1/κ, 1/κ). The default is
            BayesFactor's; JASP and pingouin use 1, which is uniform.
        interval: (lower, upper): test the correlations within it against ρ = 0.
        null_interval: (lower, upper): test the correlations outside it against those within.
        gradient: Also give `dlog_bf10_dscale`.
        posterior: Also give `posterior_median`, `credible_lower`, `credible_upper` and
            `probability_positive`: under the alternative, or with a null interval under the
            whole prior.
        credible_level: The posterior probability of the credible interval.

    >>> import evidax
    >>> print(evidax.correlation([0.6, -0.6], 20, alternative="greater", scale=1).bf10.round(4))
    [21.1848  0.0824]
    """
    options = CorrelationOptions.among(locals())
    return make_job(ANALYSIS, options, {"r": r, "n": n, "scale": scale})


def known_answers() -> list[KnownAnswer]:
    return [
        KnownAnswer(
            correlation(0.6, 20, scale=1), "log_bf10", math.log(10.633616)
        ),  # by the series
        KnownAnswer(
            correlation(0.6, 20, scale=1, alternative="less"), "log_bf10", math.log(0.08244773)
        ),
    ]
