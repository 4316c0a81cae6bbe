"""The Bayesian t test."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from evidax.analyses.ttests.spec.effect_prior import DF_SUITS_FAMILY, PRIOR_COLUMNS, split_prior
from evidax.analyses.ttests.spec.effect_prior import SCALE as SCALE
from evidax.analyses.ttests.spec.effect_test import (
    EffectOptions,
    EffectResult,
    wants_location_slope,
)
from evidax.spec.analysis import Analysis
from evidax.spec.columns import LARGEST_COUNT, Check, Column, Columns, Floats, is_zero
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import Alternative, option
from evidax.spec.priors import Cauchy, EffectPrior, Normal
from evidax.spec.problems import ArgumentError, Cause
from evidax.spec.regions import Interval
from evidax.spec.results import output
from evidax.spec.sampling import Diagnostics, SamplerOptions, sampling_cost

Method = Literal["quadrature", "nuts"]

T = Column(
    "t",
    "The t statistic; positive when the mean exceeds the null value, or group 1 exceeds group 2.",
    typical=1.0,
    lower=-1e30,
    upper=1e30,
    headers=("t", "t_value", "t_stat", "t_statistic", "t_val", "t_obs"),
)
N1 = Column(
    "n1",
    "The number of observations or pairs, or the size of group 1.",
    typical=20.0,
    lower=2,
    upper=LARGEST_COUNT,
)
N2 = Column(
    "n2",
    "The size of group 2; 0 for a one-sample or paired test.",
    typical=0.0,
    lower=0,
    upper=LARGEST_COUNT,
    default=0.0,
)
SECOND_GROUP = Check(
    Cause("n2_below_2", "n2 must be at least 2, or 0 for a one-sample or paired test"),
    lambda row, _: (row["n2"] == 0) | (row["n2"] >= 2),
)


@dataclass(frozen=True, kw_only=True)
class TTestOptions(SamplerOptions, EffectOptions):
    method: Method = option(
        "quadrature", "With nuts, posterior probabilities and summaries come from NumPyro draws."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method == "nuts" and (self.gradient or self.location_gradient):
            raise ArgumentError("method", "nuts gives no gradient; use quadrature")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TTestResult(Diagnostics, EffectResult):
    mc_error: Floats | None = output("With NUTS, the Monte Carlo standard error of log_bf10.")


def _method(columns: Columns, options: TTestOptions) -> str:
    jzs = options.prior == "cauchy" and is_zero(columns["location"])
    sentence = f"{'JZS' if jzs else 'Bayesian'} t test, {options.describe(columns)}."
    if options.method == "nuts":
        sentence += " The two-sided Bayes factor is by quadrature, and the posterior by NUTS."
    return sentence


def _cost(shapes: Mapping[str, tuple[int, ...]], options: TTestOptions) -> float:
    if options.method == "nuts":
        return sampling_cost(options, parameters=3)
    # A location other than 0 costs as much as another family, but no option shows it.
    return 0.1 if options.suits_jzs and not options.posterior else options.cost


ANALYSIS = Analysis(
    name="ttest",
    scorer="evidax.analyses.ttests.scoring.ttest:score_ttest",
    columns=(T, N1, N2, *PRIOR_COLUMNS),
    checks=(SECOND_GROUP, DF_SUITS_FAMILY),
    options=TTestOptions,
    result=TTestResult,
    method=_method,
    cost=_cost,
)


def ttest(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    alternative: Alternative = "two-sided",
    prior: EffectPrior = Cauchy(),
    interval: Interval | None = None,
    null_interval: Interval | None = None,
    gradient: bool = False,
    location_gradient: bool | None = None,
    posterior: bool = False,
    credible_level: float = 0.95,
    method: Method = "quadrature",
    draws: int = SamplerOptions.draws,
    warmup: int = SamplerOptions.warmup,
    chains: int = SamplerOptions.chains,
    seed: int = SamplerOptions.seed,
) -> Job[TTestResult]:
    """Bayes factors for t tests, by default the JZS ones. Arguments broadcast as in NumPy.

    Args:
        t: The t statistic.
        n1: The number of observations or pairs, or the size of group 1.
        n2: The size of group 2. Absent or 0 for a one-sample or paired test.
        alternative: "greater" is mean > null value, or group 1 > group 2. It cuts the
            alternative's effects down to that side, with either kind of interval too.
        prior: A Cauchy, Normal or StudentT prior on the standardised effect δ. Its parameters
            may differ by study.
        interval: (lower, upper): test the effects within it against δ = 0.
        null_interval: (lower, upper): test the effects outside it against those within.
        gradient: Also give `dlog_bf10_dscale`.
        location_gradient: Also give `dlog_bf10_dlocation`. By default it comes with `gradient`,
            except under a Cauchy prior at 0, whose quick rule cannot give it.
        posterior: Also give `posterior_median`, `credible_lower`, `credible_upper` and
            `probability_positive`: under the alternative, or with a null interval under the
            whole prior.
        credible_level: The posterior probability of the credible interval.
        method: "nuts" takes the posterior from the NumPyro model, as a cross-check.
        draws: With NUTS, the draws kept from each chain.
        warmup: With NUTS, the steps of each chain that tune the sampler.
        chains: With NUTS, the number of chains.
        seed: With NUTS, the seed of the random numbers.

    A bad row gets NaN and a `status` that names the cause, and a `StatusWarning` counts them.

    >>> import evidax
    >>> print(evidax.ttest([0.11, -1.57, -0.29], 50, alternative="greater").bf10.round(4))
    [0.1679 0.064  0.1247]
    """
    family, settings = split_prior(prior)
    options = TTestOptions.among(
        locals(),
        prior=family,
        location_gradient=wants_location_slope(location_gradient, gradient, prior),
    )
    return make_job(ANALYSIS, options, {"t": t, "n1": n1, "n2": n2, **settings})


def known_answers() -> list[KnownAnswer]:
    return [
        KnownAnswer(ttest(2, 20, 20), "log_bf10", 0.37427065),  # by the quick rule
        KnownAnswer(ttest(-1.57, 50, alternative="greater"), "log_bf10", -2.74929019),
        KnownAnswer(ttest(6, 20), "log_bf10", 7.79491634),  # by the general one
        KnownAnswer(ttest(6, 20, alternative="less"), "log_bf10", -2.93605901),
        KnownAnswer(ttest(2, 20, 20, prior=Normal(0.707)), "log_bf10", math.log(2.04756225)),
    ]
