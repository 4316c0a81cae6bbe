"""Pearson's correlation."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from evidax.vocabulary.analysis import Analysis, describe_setting
from evidax.vocabulary.columns import LARGEST_COUNT, Check, Column, Columns
from evidax.vocabulary.jobs import Job, make_job
from evidax.vocabulary.options import Alternative, option
from evidax.vocabulary.problems import Cause
from evidax.vocabulary.scaled import GradientOptions, ScaledResult, scale_column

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
class CorrelationOptions(GradientOptions):
    alternative: Alternative = option("two-sided", "The side of zero that ρ may take.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CorrelationResult(ScaledResult):
    """The Bayes factor for a correlation against none."""


def _method(columns: Columns, options: CorrelationOptions) -> str:
    return (
        f"Test of Pearson's correlation, alternative {options.alternative}, with a stretched beta "
        f"prior of width κ {describe_setting(columns['scale'])}."
    )


ANALYSIS = Analysis(
    name="correlation",
    columns=(R, N, SCALE),
    checks=(IMPERFECT,),
    options=CorrelationOptions,
    result=CorrelationResult,
    method=_method,
    cost=lambda shapes, options: 0.1 if options.alternative == "two-sided" else 0.7,
)


def correlation(
    r: ArrayLike,
    n: ArrayLike,
    *,
    alternative: Alternative = "two-sided",
    scale: ArrayLike = DEFAULT_SCALE,
    gradient: bool = False,
) -> Job[CorrelationResult]:
    """Bayes factors for Pearson correlations, with the exact likelihood. Arguments broadcast.

    Args:
        r: The sample correlation.
        n: The number of pairs.
        alternative: "greater" is ρ > 0.
        scale: The prior's width κ, where (ρ + 1)/2 ~ Beta(1/κ, 1/κ). The default is
            BayesFactor's; JASP and pingouin use 1, which is uniform.
        gradient: Also give `dlog_bf10_dscale`.

    >>> import evidax
    >>> print(evidax.correlation([0.6, -0.6], 20, alternative="greater", scale=1).bf10.round(4))
    [21.1848  0.0824]
    """
    options = CorrelationOptions.of(alternative=alternative, gradient=gradient)
    return make_job(ANALYSIS, options, {"r": r, "n": n, "scale": scale})
