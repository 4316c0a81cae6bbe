"""The Bayesian binomial test."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import Check, Column, Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import SIGN, Alternative
from evidax.spec.priors import Beta
from evidax.spec.problems import ArgumentError, Cause
from evidax.spec.regions import EMPTY, WHOLE_LINE, Interval, RegionOptions, RegionResult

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
class BinomialOptions(RegionOptions):
    @property
    def bounds(self) -> Interval:
        return 0.0, 1.0

    def require_end(self, name: str, end: float) -> None:
        if end and not NULL.accepts(end):
            raise ArgumentError(name, f"needs ends that are 0, or from {NULL.lower:g} to 1")

    @property
    def side(self) -> Interval:
        """The kernels cut the regions to the alternative's side, at each row's own null."""
        return WHOLE_LINE

    @functools.cached_property
    def sign(self) -> int | None:
        return SIGN[self.alternative] if self.regions == (WHOLE_LINE, EMPTY, EMPTY) else None


def _leaves_an_alternative(row: Mapping[str, Any], options: BinomialOptions) -> Any:
    if options.alternative == "two-sided":
        return np.True_
    ends = [end for part in options.regions[:2] if part != EMPTY for end in part]
    return row["null"] > min(ends) if options.alternative == "less" else row["null"] < max(ends)


HAS_ALTERNATIVE = Check(
    Cause("no_alternative", "the interval leaves no proportion on the tested side of the null"),
    _leaves_an_alternative,
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class BinomialResult(RegionResult):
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
        f"{options.hypotheses}, with {describe_beta(columns)}."
    )


ANALYSIS = Analysis(
    name="binomial",
    parameter="Proportion θ",
    scorer="evidax.analyses.counts.scoring:score_binomial",
    columns=COLUMNS,
    checks=(*CHECKS, HAS_ALTERNATIVE),
    options=BinomialOptions,
    result=BinomialResult,
    method=_method,
    cost=lambda shapes, options: {0: 0.1, None: 7.0}.get(options.sign, 0.3) + 8 * options.posterior,
)


def binomial(
    successes: ArrayLike,
    trials: ArrayLike,
    null: ArrayLike,
    *,
    alternative: Alternative = "two-sided",
    prior: Beta = Beta(),
    interval: Interval | None = None,
    null_interval: Interval | None = None,
    posterior: bool = False,
    credible_level: float = 0.95,
) -> Job[BinomialResult]:
    """Bayes factors for proportions, with a beta prior. Arguments broadcast as in NumPy.

    Args:
        successes: The number of successes.
        trials: The number of trials.
        null: The proportion under the null hypothesis.
        alternative: "greater" is proportion > null, with the prior cut off at the null.
        prior: The prior on the proportion under the alternative. By default it is uniform.
        interval: (lower, upper): test the proportions within it against the null.
        null_interval: (lower, upper): test the proportions outside it against those within.
        posterior: Also give `posterior_median`, `credible_lower`, `credible_upper` and
            `probability_positive`, which is P(proportion > null): under the alternative, or
            with a null interval under the whole prior.
        credible_level: The posterior probability of the credible interval.

    >>> import evidax
    >>> print(round(1 / evidax.binomial(106_298, 527_135, 0.2).bf10, 6))
    8.114854
    """
    options = BinomialOptions.among(locals())
    return make_job(ANALYSIS, options, binomial_columns(successes, trials, null, prior))


PARTICLES = 106_298, 527_135, 0.2  # Stone's count


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(binomial(*PARTICLES), "log_bf10", -math.log(8.114854))]
