"""Dempster's large-sample formula for the posterior likelihood ratio."""

from typing import Any

from numpy.typing import ArrayLike

from evidax.analyses.likelihood_ratios.spec.shared import (
    DEFAULT_K,
    RatioOptions,
    RatioResult,
    ratio_cost,
    ratio_fields,
)
from evidax.spec.analysis import Analysis
from evidax.spec.columns import NOT_GIVEN, Check, Column
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.problems import ArgumentError, Cause

_LARGEST_STATISTIC = 1e60

P_VALUE = Column(
    "p_value",
    "The p value of the likelihood ratio test; infinite where the statistic is given instead.",
    typical=0.5,
    lower=1e-307,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
    headers=("p_value", "p", "p_val"),
)
DIMENSION = Column(
    "dimension",
    "How many parameters the null hypothesis fixes.",
    typical=1.0,
    lower=1,
    upper=1e9,
    default=1.0,
)
STATISTIC = Column(
    "statistic",
    "The test's χ² statistic, which takes precedence over p_value; infinite where there is none.",
    typical=1.0,
    lower=0,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
    headers=("statistic", "chi2", "chisq", "chi_square"),
)
WHOLE_DIMENSION = Check(
    Cause("dimension_not_whole", "dimension must be a whole number"),
    lambda row, _: row["dimension"] == row["dimension"].round(),
)
CHECKS = (
    Check(
        Cause("no_evidence", "a finite p_value or statistic is needed"),
        lambda row, _: (row["p_value"] != NOT_GIVEN) | (row["statistic"] != NOT_GIVEN),
    ),
    Check(
        Cause("p_value_too_large", "p_value must be at most 1"),
        lambda row, _: (row["p_value"] <= 1) | (row["p_value"] == NOT_GIVEN),
    ),
    Check(
        Cause("statistic_too_large", f"statistic must be at most {_LARGEST_STATISTIC:g}"),
        lambda row, _: (row["statistic"] <= _LARGEST_STATISTIC) | (row["statistic"] == NOT_GIVEN),
    ),
    WHOLE_DIMENSION,
)

ANALYSIS = Analysis(
    name="lr_asymptotic",
    scorer="evidax.analyses.likelihood_ratios.scoring.ratios:score_lr_asymptotic",
    columns=(P_VALUE, DIMENSION, STATISTIC),
    checks=CHECKS,
    options=RatioOptions,
    result=RatioResult,
    method=lambda columns, options: (
        "Posterior likelihood ratio by Dempster's formula, a large-sample approximation that is "
        "exact for normal likelihoods of known variance with flat priors."
    ),
    cost=lambda shapes, options: 0.2 + ratio_cost(options, per_value=0.08),
)


def asymptotic_columns(p_value: Any, dimension: Any, statistic: Any) -> dict[str, Any]:
    if (p_value is None) == (statistic is None):
        raise ArgumentError("p_value", "give either this or statistic")
    return {"p_value": p_value, "dimension": dimension, "statistic": statistic}


def lr_asymptotic(
    p_value: ArrayLike | None = None,
    dimension: ArrayLike = 1,
    k: ArrayLike = DEFAULT_K,
    *,
    statistic: ArrayLike | None = None,
    quantiles: ArrayLike = (),
) -> Job[RatioResult]:
    """Pr[LR < k | y] = F(F⁻¹(1 − p) + 2 log k) in large samples, with F the χ² distribution.

    Args:
        p_value: The p value of the likelihood ratio test.
        dimension: How many parameters the null hypothesis fixes.
        k: A number, or a list that adds a last axis to the results.
        statistic: The χ² statistic, in place of a p value. It serves where p would underflow.
        quantiles: Levels at which to give the quantiles of LR and of D = −2 log LR.

    >>> import evidax
    >>> print(evidax.lr_asymptotic(0.05, 1, [1, 0.2]).probability_below.round(4))
    [0.95   0.5699]
    """
    options = RatioOptions.of(**ratio_fields(k, quantiles))
    return make_job(ANALYSIS, options, asymptotic_columns(p_value, dimension, statistic))


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(lr_asymptotic(0.05, 3, 1), "probability_below", 0.95)]
