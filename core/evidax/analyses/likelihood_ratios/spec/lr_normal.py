"""The posterior likelihood ratio for a normal mean with unknown variance."""

from numpy.typing import ArrayLike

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
from evidax.analyses.ttests.spec.ttest import T
from evidax.spec.analysis import Analysis
from evidax.spec.columns import LARGEST_COUNT, NOT_GIVEN, Check, Column, Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.problems import Cause

DF = Column(
    "df",
    "The residual degrees of freedom: n − 1 for one sample or pairs, n1 + n2 − 2 for two groups.",
    typical=20.0,
    lower=1,
    upper=LARGEST_COUNT,
)
T_ALTERNATIVE = Column(
    "t_alternative",
    "The t statistic against a specified alternative mean; infinite where there is none.",
    typical=NOT_GIVEN,
    lower=T.lower,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
)
ALTERNATIVE_IN_RANGE = Check(
    Cause("t_alternative_too_large", f"t_alternative must be at most {T.upper:g}"),
    lambda row, _: (row["t_alternative"] <= T.upper) | (row["t_alternative"] == NOT_GIVEN),
)


def _method(columns: Columns, options: SimulationOptions) -> str:
    return (
        "Posterior likelihood ratio of the null mean to the true one, or to the one that "
        "t_alternative specifies, with flat priors on the mean and on log σ, "
        f"{describe_method(options)}."
    )


ANALYSIS = Analysis(
    name="lr_normal",
    scorer="evidax.analyses.likelihood_ratios.scoring.ratios:score_lr_normal",
    columns=(T, DF, T_ALTERNATIVE),
    checks=(ALTERNATIVE_IN_RANGE,),
    options=SimulationOptions,
    result=RatioResult,
    method=_method,
    cost=lambda shapes, options: ratio_cost(options, per_value=0.7),
)


def lr_normal(
    t: ArrayLike,
    df: ArrayLike,
    k: ArrayLike = DEFAULT_K,
    *,
    t_alternative: ArrayLike | None = None,
    quantiles: ArrayLike = (),
    method: Method = "exact",
    draws: int = DEFAULT_DRAWS,
    seed: int = 0,
    keep_draws: bool = False,
) -> Job[RatioResult]:
    """Pr[LR < k | y] for a normal mean, where LR is null over alternative.

    Args:
        t: The t statistic of a one-sample, paired or two-sample test against the null mean.
        df: Its degrees of freedom.
        k: A number, or a list that adds a last axis to the results.
        t_alternative: The t statistic against one specified alternative mean. Without it, the
            alternative is the true mean, whatever that is.
        quantiles: Levels at which to give the quantiles of LR and of D = −2 log LR.
        method: "monte-carlo" simulates the probabilities and gives their `mc_error`.
        draws: Monte Carlo draws for each study.
        seed: Seeds the draws, together with each study's data.
        keep_draws: Also give `deviance_draws`.

    >>> import evidax
    >>> print(evidax.lr_normal(2.0, 24, [1, 0.1]).probability_below.round(6))
    [0.94306  0.155075]
    """
    options = SimulationOptions.among(locals(), **ratio_fields(k, quantiles))
    return make_job(ANALYSIS, options, {"t": t, "df": df, "t_alternative": t_alternative})


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(lr_normal(2, 24, 0.1), "probability_below", 0.15507526)]
