"""The p value, the Bayes factor and the posterior likelihood ratio of a t test."""

from numpy.typing import ArrayLike

from evidax.analyses.likelihood_ratios.spec.comparison import (
    BF_THRESHOLD,
    P_THRESHOLD,
    ComparisonOptions,
    ComparisonResult,
)
from evidax.analyses.likelihood_ratios.spec.shared import DEFAULT_K, thresholds
from evidax.analyses.ttests.spec.ttest import N1, N2, SCALE, SECOND_GROUP, T
from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.priors import DEFAULT_SCALE


def _method(columns: Columns, options: ComparisonOptions) -> str:
    return (
        "Two-sided t test: the p value, the JZS Bayes factor with a Cauchy prior of scale "
        f"{describe_setting(columns['scale'])}, and the posterior likelihood ratio with flat "
        "priors on the mean and on log σ."
    )


ANALYSIS = Analysis(
    name="compare_ttest",
    scorer="evidax.analyses.likelihood_ratios.scoring.comparison:score_compare_ttest",
    columns=(T, N1, N2, SCALE),
    checks=(SECOND_GROUP,),
    options=ComparisonOptions,
    result=ComparisonResult,
    method=_method,
    cost=lambda shapes, options: 0.3 + 0.7 * len(options.k),
)


def compare_ttest(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    k: ArrayLike = DEFAULT_K,
    scale: ArrayLike = DEFAULT_SCALE,
    p_threshold: float = P_THRESHOLD,
    bf_threshold: float = BF_THRESHOLD,
) -> Job[ComparisonResult]:
    """The p value, Bayes factor and Pr[LR < k | y] of two-sided t tests, and where they conflict.

    Args:
        t: The t statistic.
        n1: The number of observations or pairs, or the size of group 1.
        n2: The size of group 2. Absent or 0 for a one-sample or paired test.
        k: A number, or a list that adds a last axis to the likelihood ratio's fields.
        scale: The scale of the Bayes factor's Cauchy prior on the standardised effect.
        p_threshold: A conflict has a p value below this,
        bf_threshold: and a Bayes factor BF10 below this.

    >>> import evidax
    >>> print(evidax.compare_ttest(2.2, [30, 30_000]).in_conflict)
    [False  True]
    """
    options = ComparisonOptions.among(locals(), **thresholds(k))
    return make_job(ANALYSIS, options, {"t": t, "n1": n1, "n2": n2, "scale": scale})


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(compare_ttest(2, 25), "probability_below", 0.15507526)]
