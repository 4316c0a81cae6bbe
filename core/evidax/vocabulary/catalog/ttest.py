"""The Bayesian t test."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from evidax.vocabulary.analysis import Analysis, describe_setting
from evidax.vocabulary.columns import LARGEST_COUNT, Check, Column, Columns, Floats
from evidax.vocabulary.jobs import Job, make_job
from evidax.vocabulary.options import Alternative, Options, option
from evidax.vocabulary.priors import DEFAULT_SCALE, Cauchy
from evidax.vocabulary.problems import ArgumentError, Cause
from evidax.vocabulary.results import BayesFactorResult, output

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
SCALE = Column(
    "scale",
    "The scale of the prior on the standardised effect.",
    typical=DEFAULT_SCALE,
    lower=1e-6,  # the gradient's rounding error grows as 1/scale
    upper=1e6,
    default=DEFAULT_SCALE,
    is_setting=True,
    headers=("scale", "prior_scale", "rscale"),
)
SECOND_GROUP = Check(
    Cause("n2_below_2", "n2 must be at least 2, or 0 for a one-sample or paired test"),
    lambda row, _: (row["n2"] == 0) | (row["n2"] >= 2),
)


@dataclass(frozen=True, kw_only=True)
class TTestOptions(Options):
    alternative: Alternative = option("two-sided", "The side of zero that the effect may take.")
    gradient: bool = option(False, "Also give the log Bayes factor's derivative in the scale.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TTestResult(BayesFactorResult):
    dlog_bf10_dscale: Floats | None = output("d log_bf10 / d scale, with gradient.")


def _method(columns: Columns, options: TTestOptions) -> str:
    return (
        f"JZS t test, alternative {options.alternative}, with a Cauchy prior of scale "
        f"{describe_setting(columns['scale'])} on the standardised effect."
    )


ANALYSIS = Analysis(
    name="ttest",
    summary="Bayes factors for one-sample, paired and independent t tests.",
    columns=(T, N1, N2, SCALE),
    checks=(SECOND_GROUP,),
    options=TTestOptions,
    result=TTestResult,
    method=_method,
    cost=lambda shapes, options: 0.1,
)


def ttest(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    alternative: Alternative = "two-sided",
    prior: Cauchy = Cauchy(),
    gradient: bool = False,
) -> Job[TTestResult]:
    """JZS Bayes factors for t tests. Arguments broadcast as in NumPy.

    Args:
        t: The t statistic.
        n1: The number of observations or pairs, or the size of group 1.
        n2: The size of group 2. Absent or 0 for a one-sample or paired test.
        alternative: "greater" is mean > null value, or group 1 > group 2.
        prior: The prior on the standardised effect. Its scale may differ by study.
        gradient: Also give `dlog_bf10_dscale`.

    A bad row gets NaN and a `status` that names the cause, and a `StatusWarning` counts them.

    >>> import evidax
    >>> print(evidax.ttest([0.11, -1.57, -0.29], 50, alternative="greater").bf10.round(4))
    [0.1679 0.064  0.1247]
    """
    if not isinstance(prior, Cauchy):
        raise ArgumentError("prior", f"must be a prior such as evidax.Cauchy(1.0), not {prior!r}")
    options = TTestOptions(alternative=alternative, gradient=gradient)
    return make_job(ANALYSIS, options, {"t": t, "n1": n1, "n2": n2, "scale": prior.scale})
