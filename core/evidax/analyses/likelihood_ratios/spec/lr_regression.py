"""The posterior likelihood ratio for a set of regression coefficients, from F."""

from dataclasses import replace

from numpy.typing import ArrayLike

from evidax.analyses.likelihood_ratios.spec.lr_asymptotic import WHOLE_DIMENSION
from evidax.analyses.likelihood_ratios.spec.lr_normal import DF
from evidax.analyses.likelihood_ratios.spec.shared import (
    DEFAULT_DRAWS,
    DEFAULT_K,
    Method,
    RatioResult,
    SimulationOptions,
    describe_method,
    ratio_cost,
    ratio_fields,
)
from evidax.spec.analysis import Analysis
from evidax.spec.columns import Column, Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job

MOST_COEFFICIENTS = 1000
MICROSECONDS_PER_VALUE = 2.5

F = Column(
    "f",
    "The F statistic for the null that the tested coefficients are all 0.",
    typical=1.0,
    lower=0,
    upper=1e60,
    headers=("f", "f_value", "f_stat", "f_statistic"),
)
DIMENSION = Column(
    "dimension",
    "How many coefficients are tested: the numerator's degrees of freedom.",
    typical=1.0,
    lower=1,
    upper=MOST_COEFFICIENTS,
    headers=("dimension", "df1"),
)
RESIDUAL_DF = replace(
    DF, doc="The full model's residual degrees of freedom.", headers=("df", "df2")
)


def describe_regression(columns: Columns, options: SimulationOptions) -> str:
    return (
        "Posterior likelihood ratio of zero to the true values of the tested coefficients, with "
        "the others orthogonal to them and flat priors on all and on log σ, "
        f"{describe_method(options)}."
    )


ANALYSIS = Analysis(
    name="lr_regression",
    scorer="evidax.analyses.likelihood_ratios.scoring.ratios:score_lr_regression",
    columns=(F, DIMENSION, RESIDUAL_DF),
    checks=(WHOLE_DIMENSION,),
    options=SimulationOptions,
    result=RatioResult,
    method=describe_regression,
    cost=lambda shapes, options: ratio_cost(options, MICROSECONDS_PER_VALUE),
)


def lr_regression(
    f: ArrayLike,
    dimension: ArrayLike,
    df: ArrayLike,
    k: ArrayLike = DEFAULT_K,
    *,
    quantiles: ArrayLike = (),
    method: Method = "exact",
    draws: int = DEFAULT_DRAWS,
    seed: int = 0,
    keep_draws: bool = False,
) -> Job[RatioResult]:
    """Pr[LR < k | y] for the null that some coefficients of a normal linear model are 0.

    Args:
        f: The F statistic for those coefficients.
        dimension: How many they are: the numerator's degrees of freedom.
        df: The full model's residual degrees of freedom.
        k: A number, or a list that adds a last axis to the results.

    The other arguments are those of `lr_normal`.

    >>> import evidax
    >>> print(evidax.lr_regression(4.2, 3, 40, 1).probability_below.round(4))  # 1 − p
    0.9887
    """
    options = SimulationOptions.among(locals(), **ratio_fields(k, quantiles))
    return make_job(ANALYSIS, options, {"f": f, "dimension": dimension, "df": df})


def known_answers() -> list[KnownAnswer]:
    return [
        KnownAnswer(lr_regression(4, 1, 24, 0.1), "probability_below", 0.15507526),
        KnownAnswer(lr_regression(4, 2, 24, 1), "probability_below", 1 - 0.75**12),  # 1 − p
    ]
