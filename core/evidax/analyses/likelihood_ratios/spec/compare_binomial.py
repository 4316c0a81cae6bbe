"""The p value, the Bayes factor and the posterior likelihood ratio of a proportion."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from evidax.analyses.counts.spec import CHECKS, COLUMNS, PARTICLES, binomial_columns, describe_beta
from evidax.analyses.likelihood_ratios.spec.comparison import (
    BF_THRESHOLD,
    P_THRESHOLD,
    ComparisonOptions,
    ComparisonResult,
)
from evidax.analyses.likelihood_ratios.spec.lr_binomial import APPROXIMATION_CHECKS
from evidax.analyses.likelihood_ratios.spec.shared import DEFAULT_K, thresholds
from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import option
from evidax.spec.priors import Beta

Method = Literal["exact", "normal-approximation"]


@dataclass(frozen=True, kw_only=True)
class BinomialComparisonOptions(ComparisonOptions):
    method: Method = option("exact", "Use the binomial likelihood, or its normal approximation.")


def _method(columns: Columns, options: BinomialComparisonOptions) -> str:
    how = "exactly" if options.method == "exact" else "by the normal approximation"
    return (
        f"Two-sided test of the null {describe_setting(columns['null'])}, {how}: the p value as "
        "twice the smaller tail, and the Bayes factor and the posterior likelihood ratio with "
        f"{describe_beta(columns)}."
    )


ANALYSIS = Analysis(
    name="compare_binomial",
    scorer="evidax.analyses.likelihood_ratios.scoring.comparison:score_compare_binomial",
    columns=COLUMNS,
    checks=CHECKS + APPROXIMATION_CHECKS,
    options=BinomialComparisonOptions,
    result=ComparisonResult,
    method=_method,
    cost=lambda shapes, options: 0.5 + 0.6 * len(options.k),
)


def compare_binomial(
    successes: ArrayLike,
    trials: ArrayLike,
    null: ArrayLike,
    *,
    k: ArrayLike = DEFAULT_K,
    prior: Beta = Beta(),
    method: Method = "exact",
    p_threshold: float = P_THRESHOLD,
    bf_threshold: float = BF_THRESHOLD,
) -> Job[ComparisonResult]:
    """The p value, Bayes factor and Pr[LR < k | y] of proportions, and where they conflict.

    Args:
        successes: The number of successes.
        trials: The number of trials.
        null: The proportion under the null hypothesis.
        k: A number, or a list that adds a last axis to the likelihood ratio's fields.
        prior: The prior on the proportion. By default it is uniform.
        method: "normal-approximation" gives all three as Boys, Chadwick and Aitkin do.
        p_threshold: A conflict has a p value below this,
        bf_threshold: and a Bayes factor BF10 below this.

    >>> import evidax
    >>> stone = evidax.compare_binomial(106_298, 527_135, 0.2)
    >>> print(f"{stone.p_value:.4f} {stone.bf10:.4f} {stone.probability_below:.4f}")
    0.0027 0.1232 0.9634
    """
    options = BinomialComparisonOptions.among(locals(), **thresholds(k))
    return make_job(ANALYSIS, options, binomial_columns(successes, trials, null, prior))


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(compare_binomial(*PARTICLES), "probability_below", 0.96344887)]
