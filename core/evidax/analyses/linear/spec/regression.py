"""Linear regression, from R²."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import LARGEST_COUNT, Check, Column, Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.problems import Cause
from evidax.spec.scaled import GradientOptions, ScaledResult, scale_column

DEFAULT_SCALE = 2**0.5 / 4

R_SQUARED = Column(
    "r_squared",
    "The share of variance explained, not adjusted.",
    typical=0.1,
    lower=0,
    upper=1,
    headers=("r_squared", "r2", "rsq", "r_sq"),
)
N = Column("n", "The number of observations.", typical=50.0, lower=3, upper=LARGEST_COUNT)
PREDICTORS = Column(
    "predictors",
    "The number of predictors, without the intercept.",
    typical=1.0,
    lower=1,
    upper=1e4,
    headers=("predictors", "n_predictors", "k"),
)
SCALE = scale_column("The scale of the prior on the standardised slopes.", DEFAULT_SCALE)
CHECKS = (
    Check(
        Cause("too_many_predictors", "n must be at least the number of predictors plus 2"),
        lambda row, _: row["n"] >= row["predictors"] + 2,
    ),
    Check(
        Cause("no_variance", "a perfect fit leaves no residual variance"),
        lambda row, _: row["r_squared"] < 1,
    ),
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegressionResult(ScaledResult):
    """The Bayes factor for the predictors against the intercept alone."""


def _method(columns: Columns, options: GradientOptions) -> str:
    return (
        "JZS linear regression against the intercept alone, with a Zellner-Siow prior of scale "
        f"{describe_setting(columns['scale'])} on the standardised slopes."
    )


ANALYSIS = Analysis(
    name="regression",
    scorer="evidax.analyses.linear.scoring:score_regression",
    columns=(R_SQUARED, N, PREDICTORS, SCALE),
    checks=CHECKS,
    options=GradientOptions,
    result=RegressionResult,
    method=_method,
    cost=lambda shapes, options: 0.5,
)


def regression(
    r_squared: ArrayLike,
    n: ArrayLike,
    predictors: ArrayLike,
    *,
    scale: ArrayLike = DEFAULT_SCALE,
    gradient: bool = False,
) -> Job[RegressionResult]:
    """JZS Bayes factors for regressions against the intercept alone. Arguments broadcast.

    Args:
        r_squared: The share of variance explained, not adjusted.
        n: The number of observations.
        predictors: The number of predictors, without the intercept.
        scale: The prior's scale, BayesFactor's `rscaleCont`.
        gradient: Also give `dlog_bf10_dscale`.

    >>> import evidax
    >>> print(evidax.regression(0.82, n=51, predictors=4, scale=0.5).log_bf10.round(4))
    31.7269
    """
    values = {"r_squared": r_squared, "n": n, "predictors": predictors, "scale": scale}
    return make_job(ANALYSIS, GradientOptions.among(locals()), values)


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(regression(0.82, 51, 4, scale=0.5), "log_bf10", 31.72688588)]
