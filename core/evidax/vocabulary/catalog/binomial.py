"""The Bayesian binomial test."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from evidax.vocabulary.analysis import Analysis, describe_setting
from evidax.vocabulary.columns import Check, Column, Columns
from evidax.vocabulary.jobs import Job, make_job
from evidax.vocabulary.options import Alternative, Options, option
from evidax.vocabulary.priors import Beta
from evidax.vocabulary.problems import ArgumentError, Cause
from evidax.vocabulary.results import BayesFactorResult

_MOST_TRIALS = 1e12  # the rounding error grows as the square root of this

SUCCESSES = Column("successes", "The number of successes.", typical=5, lower=0, upper=_MOST_TRIALS)
TRIALS = Column("trials", "The number of trials.", typical=20, lower=1, upper=_MOST_TRIALS)
NULL = Column(
    "null",
    "The proportion under the null hypothesis.",
    typical=0.5,
    lower=1e-30,
    upper=1,
    is_setting=True,
)
PRIOR_A, PRIOR_B = (
    Column(
        f"prior_{shape}",
        f"The shape {shape} of the beta prior on the proportion, which counts as {outcomes}.",
        typical=1.0,
        lower=1e-3,
        upper=1e6,
        default=1.0,
        is_setting=True,
    )
    for shape, outcomes in (("a", "successes"), ("b", "failures"))
)
COLUMNS = (SUCCESSES, TRIALS, NULL, PRIOR_A, PRIOR_B)
CHECKS = (
    Check(
        Cause("counts_not_whole", "successes and trials must be whole numbers"),
        lambda row, _: (
            (row["successes"] == row["successes"].round())
            & (row["trials"] == row["trials"].round())
        ),
    ),
    Check(
        Cause("successes_above_trials", "successes must be at most trials"),
        lambda row, _: row["successes"] <= row["trials"],
    ),
    Check(Cause("null_is_1", "null must be below 1"), lambda row, _: row["null"] < 1),
)


@dataclass(frozen=True, kw_only=True)
class BinomialOptions(Options):
    alternative: Alternative = option(
        "two-sided", "The side of the null that the proportion takes."
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BinomialResult(BayesFactorResult):
    """Bayes factors for proportions."""


def binomial_columns(successes: Any, trials: Any, null: Any, prior: Beta) -> dict[str, Any]:
    if not isinstance(prior, Beta):
        raise ArgumentError("prior", f"must be a prior such as evidax.Beta(1, 1), not {prior!r}")
    values = (successes, trials, null, prior.a, prior.b)
    return {column.name: value for column, value in zip(COLUMNS, values, strict=True)}


def describe_beta(columns: Columns) -> str:
    a, b = (describe_setting(columns[name]) for name in ("prior_a", "prior_b"))
    return f"a beta prior (a {a}, b {b}) on the proportion"


def _method(columns: Columns, options: BinomialOptions) -> str:
    return (
        f"Binomial test of the null {describe_setting(columns['null'])}, "
        f"alternative {options.alternative}, with {describe_beta(columns)}."
    )


ANALYSIS = Analysis(
    name="binomial",
    columns=COLUMNS,
    checks=CHECKS,
    options=BinomialOptions,
    result=BinomialResult,
    method=_method,
    cost=lambda shapes, options: 0.1 if options.alternative == "two-sided" else 0.3,
)


def binomial(
    successes: ArrayLike,
    trials: ArrayLike,
    null: ArrayLike,
    *,
    alternative: Alternative = "two-sided",
    prior: Beta = Beta(),
) -> Job[BinomialResult]:
    """Bayes factors for proportions, with a beta prior. Arguments broadcast as in NumPy.

    Args:
        successes: The number of successes.
        trials: The number of trials.
        null: The proportion under the null hypothesis.
        alternative: "greater" is proportion > null, with the prior cut off at the null.
        prior: The prior on the proportion under the alternative. By default it is uniform.

    >>> import evidax
    >>> print(round(1 / evidax.binomial(106_298, 527_135, 0.2).bf10, 6))
    8.114854
    """
    options = BinomialOptions.of(alternative=alternative)
    return make_job(ANALYSIS, options, binomial_columns(successes, trials, null, prior))
