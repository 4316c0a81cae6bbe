"""The correction for a restriction, applied to anyone's unrestricted comparison."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import NOT_GIVEN, Check, Column, Columns, Floats, Mask
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import Options, option
from evidax.spec.problems import ArgumentError, Cause
from evidax.spec.regions import LOG_CONCLUSIVE
from evidax.spec.results import Exponential, Result, output

Measure = Literal["bf", "log-bf", "bic", "aic", "dic"]
Rule = Literal["probability", "p-value", "one-sided-p"]
RULE_COLUMNS: dict[Rule, str] = {
    "probability": "posterior_probability",
    "p-value": "p_value",
    "one-sided-p": "p_one_sided",
}

_SMALLEST = 1e-300  # of a probability or a Bayes factor: below it, floats lose their digits

UNRESTRICTED = Column(
    "unrestricted",
    "The Bayes factor of the unrestricted model over the other model, or its log; or the other "
    "model's BIC, AIC or DIC minus the unrestricted model's.",
    typical=1.0,
)
POSTERIOR_PROBABILITY = Column(
    "posterior_probability",
    "The probability of the restriction under the unrestricted model's posterior.",
    typical=0.5,
    lower=0,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
)
P_VALUE = Column(
    "p_value",
    "For the p value rule: the two-sided p value for the restriction's boundary.",
    typical=0.5,
    lower=0,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
    headers=("p_value", "p", "p_val", "pvalue"),
)
P_ONE_SIDED = Column(
    "p_one_sided",
    "The one-sided p value whose alternative is the restriction; above 0.5 where the estimate "
    "contradicts it.",
    typical=0.5,
    lower=0,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
    headers=(
        "p_one_sided",
        "p_value_one_sided",
        "one_sided_p",
        "one_sided_p_value",
        "p_one_tailed",
    ),
)
DIRECTION = Column(
    "direction",
    "Positive where the estimate meets the restriction, else 0 or negative. p_value needs it, "
    "and p_one_sided is checked against it.",
    typical=1.0,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
)
PRIOR_PROBABILITY = Column(
    "prior_probability",
    "The probability of the restriction under the unrestricted model's prior.",
    typical=0.5,
    lower=_SMALLEST,
    upper=1,
    default=0.5,
    is_setting=True,
)


def _needed_by(rule: Rule, name: str, upper: float = math.inf) -> tuple[Check, ...]:
    """Checks on a column that one rule needs."""
    given = Check(
        Cause(f"{name}_required", f"the {rule} rule needs a finite {name}"),
        lambda row, options: (row[name] != NOT_GIVEN) | (options.rule != rule),
    )
    in_range = Check(
        Cause(f"{name}_too_large", f"{name} must be at most {upper:g}"),
        lambda row, options: (row[name] <= upper) | (options.rule != rule),
    )
    return (given,) if upper == math.inf else (given, in_range)


def _is_possible(row: Mapping[str, Any], options: Any) -> Any:
    if options.rule == "probability":
        return row["posterior_probability"] >= _SMALLEST
    if options.rule == "one-sided-p":
        return row["p_one_sided"] < 1
    return (row["p_value"] >= _SMALLEST) | (row["direction"] > 0)


def _suits_direction(row: Mapping[str, Any], options: Any) -> Any:
    p, direction = row["p_one_sided"], row["direction"]
    agrees = ((direction > 0) & (p <= 0.5)) | ((direction <= 0) & (p >= 0.5))
    return agrees | (direction == NOT_GIVEN) | (options.rule != "one-sided-p")


CHECKS = (
    *_needed_by("probability", "posterior_probability", upper=1),
    *_needed_by("p-value", "p_value", upper=1),
    *_needed_by("p-value", "direction"),
    *_needed_by("one-sided-p", "p_one_sided", upper=1),
    Check(
        Cause(
            "direction_mismatch",
            "p_one_sided must be at most 0.5 where the estimate meets the restriction, and at "
            "least 0.5 elsewhere; for one taken on the other side, give 1 − p",
        ),
        _suits_direction,
    ),
    Check(
        Cause(
            "zero_probability",
            "the restriction's posterior probability is 0, which is a rounded or counted value; "
            "give an upper bound on it for an upper bound on the result",
        ),
        _is_possible,
    ),
    Check(
        Cause("bf_not_positive", "a Bayes factor must be positive; for its log, use log-bf"),
        lambda row, options: (row["unrestricted"] >= _SMALLEST) | (options.measure != "bf"),
    ),
)


@dataclass(frozen=True, kw_only=True)
class RestrictOptions(Options):
    measure: Measure = option("bf", "What the unrestricted comparison is.")
    rule: Rule = option(
        "probability", "Correct by posterior_probability, or roughly by p_value or p_one_sided."
    )

    @property
    def gives_bayes_factor(self) -> bool:
        return self.measure not in ("aic", "dic")

    @property
    def gives_difference(self) -> bool:
        return self.measure in ("bic", "aic", "dic")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RestrictResult(Result):
    """The restricted model against the model that the unrestricted one was compared with."""

    log_correction: Floats = output("Log of the restriction's posterior over prior probability.")
    log_bf_r0: Floats | None = output(
        "Log Bayes factor of the restricted model over the other one; not from AIC or DIC."
    )
    difference: Floats | None = output(
        "The corrected BIC, AIC or DIC difference; positive favours the restricted model."
    )

    bf_r0 = Exponential[Floats | None]()

    def remarks(self) -> dict[str, Mask]:
        remarks, scored = {}, np.asarray(self.ok)
        if self.options.rule != "probability":
            remarks["The p value rule is an approximation, poor far out in the tail."] = scored
        if self.options.measure == "bic":
            remarks["A Bayes factor from BIC is a large-sample approximation."] = scored
        if self.log_bf_r0 is None:
            criterion = self.options.measure.upper()
            remarks[f"A corrected {criterion} difference is not a Bayes factor."] = scored
        else:
            rejects = self.log_bf_r0 - self.log_correction > LOG_CONCLUSIVE
            remarks[
                "The restricted test favours the null, but the unrestricted test rejects it: "
                "the effect runs the other way."
            ] = rejects & (self.log_bf_r0 < -LOG_CONCLUSIVE)
        return {**super().remarks(), **remarks}


_HOW: dict[Rule, str] = {
    "probability": "by its posterior",
    "p-value": "approximately, by the p value rule",
    "one-sided-p": "approximately, by the p value rule on one-sided p values",
}


def _method(columns: Columns, options: RestrictOptions) -> str:
    subject = (
        f"{options.measure.upper()} difference" if options.gives_difference else "Bayes factor"
    )
    how = _HOW[options.rule]
    prior = describe_setting(columns["prior_probability"])
    return f"{subject} corrected for a restriction of prior probability {prior}, {how}."


ANALYSIS = Analysis(
    name="restrict",
    scorer="evidax.analyses.order.scoring.restrict:score_restrict",
    columns=(
        UNRESTRICTED,
        POSTERIOR_PROBABILITY,
        P_VALUE,
        P_ONE_SIDED,
        DIRECTION,
        PRIOR_PROBABILITY,
    ),
    checks=CHECKS,
    options=RestrictOptions,
    result=RestrictResult,
    method=_method,
    cost=lambda shapes, options: 0.05,
)


def rule_for(values: Mapping[str, object]) -> Rule:
    """The rule that a caller chose by giving some columns, and leaving the others out or None."""
    rules = [rule for rule, name in RULE_COLUMNS.items() if values.get(name) is not None]
    if len(rules) != 1:
        message = "give exactly one of this, p_one_sided, and p_value with direction"
        raise ArgumentError("posterior_probability", message)
    has_direction = values.get("direction") is not None
    if rules == ["p-value"] and not has_direction:
        raise ArgumentError("direction", "must be given with the two-sided p_value")
    if rules == ["probability"] and has_direction:
        raise ArgumentError("direction", "goes with p_value or p_one_sided only")
    return rules[0]


def restrict(
    unrestricted: ArrayLike,
    posterior_probability: ArrayLike | None = None,
    *,
    prior_probability: ArrayLike = 0.5,
    p_value: ArrayLike | None = None,
    p_one_sided: ArrayLike | None = None,
    direction: ArrayLike | None = None,
    measure: Measure = "bf",
) -> Job[RestrictResult]:
    """Correct a two-sided comparison, from any method, for a sign or order restriction.

    B_r0 = B_e0 × posterior probability / prior probability of the restriction (Morey and
    Wagenmakers, 2014). The other model need not be a null, nor nested. Arguments broadcast.

    Args:
        unrestricted: The comparison of the model to be restricted with the other one. In every
            measure, a larger value favours the former.
        posterior_probability: The restriction's probability under that model's posterior.
        prior_probability: Its probability under that model's prior: ½ for a sign and 1/K! for
            a full order only where the prior is symmetric.
        p_value: In place of the posterior probability, a two-sided p value that approximates it.
        p_one_sided: In place of either, the one-sided p value whose alternative is the
            restriction. It is above ½ where the estimate contradicts that.
        direction: Positive where the estimate meets the restriction. `p_value` needs it, and
            `p_one_sided` is checked against it.
        measure: "bf" is a Bayes factor and "log-bf" its log. "bic", "aic" and "dic" are the other
            model's criterion minus this model's.

    >>> import evidax
    >>> print(evidax.restrict(0.4835, p_one_sided=0.9386).bf_r0.round(4))
    0.0594
    """
    values = {
        "unrestricted": unrestricted,
        "posterior_probability": posterior_probability,
        "p_value": p_value,
        "p_one_sided": p_one_sided,
        "direction": direction,
        "prior_probability": prior_probability,
    }
    return make_job(ANALYSIS, RestrictOptions.among(locals(), rule=rule_for(values)), values)


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(restrict(2, 0.9), "log_bf_r0", math.log(3.6))]
