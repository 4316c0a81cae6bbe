"""The posterior likelihood ratio for a proportion."""

from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from evidax.analyses.counts.spec import CHECKS, COLUMNS, PARTICLES, binomial_columns, describe_beta
from evidax.analyses.likelihood_ratios.spec.shared import (
    DEFAULT_DRAWS,
    DEFAULT_K,
    RatioResult,
    SimulationOptions,
    describe_method,
    ratio_cost,
    ratio_fields,
)
from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import Check, Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import option
from evidax.spec.priors import Beta
from evidax.spec.problems import Cause

BinomialMethod = Literal["exact", "normal-approximation", "monte-carlo"]

APPROXIMATION_CHECKS = (
    Check(
        Cause("no_variance", "the normal approximation needs both successes and failures"),
        lambda row, options: (
            (row["successes"] > 0) & (row["successes"] < row["trials"])
            | (options.method != "normal-approximation")
        ),
    ),
    Check(
        Cause("prior_not_uniform", "the normal approximation needs the uniform prior"),
        lambda row, options: (
            (row["prior_a"] == 1) & (row["prior_b"] == 1)
            | (options.method != "normal-approximation")
        ),
    ),
)


@dataclass(frozen=True, kw_only=True)
class BinomialRatioOptions(SimulationOptions):
    method: BinomialMethod = option(  # type: ignore[assignment]
        "exact", "Integrate the posterior, approximate the likelihood as normal, or simulate."
    )


def _method(columns: Columns, options: BinomialRatioOptions) -> str:
    is_approximate = options.method == "normal-approximation"
    return (
        f"Posterior likelihood ratio of the null {describe_setting(columns['null'])} to the true "
        f"proportion, with {describe_beta(columns)}, "
        f"{'by the normal approximation' if is_approximate else describe_method(options)}."
    )


ANALYSIS = Analysis(
    name="lr_binomial",
    scorer="evidax.analyses.likelihood_ratios.scoring.ratios:score_lr_binomial",
    columns=COLUMNS,
    checks=CHECKS + APPROXIMATION_CHECKS,
    options=BinomialRatioOptions,
    result=RatioResult,
    method=_method,
    cost=lambda shapes, options: ratio_cost(options, per_value=0.6),
)


def lr_binomial(
    successes: ArrayLike,
    trials: ArrayLike,
    null: ArrayLike,
    k: ArrayLike = DEFAULT_K,
    *,
    prior: Beta = Beta(),
    quantiles: ArrayLike = (),
    method: BinomialMethod = "exact",
    draws: int = DEFAULT_DRAWS,
    seed: int = 0,
    keep_draws: bool = False,
) -> Job[RatioResult]:
    """Pr[LR < k | y] for a proportion, where LR is null over alternative.

    Args:
        successes: The number of successes.
        trials: The number of trials.
        null: The proportion under the null hypothesis.
        k: A number, or a list that adds a last axis to the results.
        prior: The prior on the proportion. By default it is uniform.
        quantiles: Levels at which to give the quantiles of LR and of D = −2 log LR.
        method: "normal-approximation" is that of Boys, Chadwick and Aitkin. "monte-carlo"
            simulates the probabilities and gives their `mc_error`.
        draws: Monte Carlo draws for each study.
        seed: Seeds the draws, together with each study's data.
        keep_draws: Also give `deviance_draws`.

    >>> import evidax
    >>> print(evidax.lr_binomial(106_298, 527_135, 0.2, [1, 0.1]).probability_below.round(6))
    [0.997265 0.963449]
    """
    options = BinomialRatioOptions.among(locals(), **ratio_fields(k, quantiles))
    return make_job(ANALYSIS, options, binomial_columns(successes, trials, null, prior))


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(lr_binomial(*PARTICLES, 0.1), "probability_below", 0.96344887)]
