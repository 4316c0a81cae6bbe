"""Order-restricted tests for one-way designs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evidax.analyses.linear.spec import anova
from evidax.analyses.linear.spec.anova import DISGUST
from evidax.analyses.order.spec.shared import DEFAULT_TOLERANCE, Method, OrderOptions, OrderResult
from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import Check, Columns
from evidax.spec.hypotheses.naming import group_names
from evidax.spec.hypotheses.restrictions import Restrictions, restrictions_of
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import option
from evidax.spec.problems import Cause

MOST_GROUPS = 20
_LARGEST_EFFECT = 1e8  # in standard deviations; beyond it, rounding in the means hides the noise

# Log likelihoods grow with n, and their rounding error must stay far below the tolerance.
NS = replace(anova.NS, upper=1e9)


@dataclass(frozen=True, kw_only=True)
class OrderTestOptions(OrderOptions):
    names: tuple[str, ...] | None = option(None, "Each group's name; by default m1, m2, ...")

    def restrictions(self, groups: int) -> Restrictions:
        return restrictions_of(self.hypothesis, self.parameter_names(groups, "m"), True)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OrderTestResult(OrderResult):
    """Restrictions of group means, against the null that all are equal."""


def _named_groups_have_data(row: Mapping[str, Any], options: OrderTestOptions) -> Any:
    hypotheses = options.restrictions(row["ns"].shape[-1]).hypotheses
    named = np.any([c.coefficients != 0 for h in hypotheses for c in h.constraints], axis=0)
    return ((row["ns"] > 0) | ~named).all(-1)


def _effects_are_in_range(row: Mapping[str, Any], options: OrderTestOptions) -> Any:
    means, ns = row["means"], row["ns"]
    centre = (ns * means).sum(-1, keepdims=True) / ns.sum(-1, keepdims=True)
    widest = (row["sds"] * (ns > 1)).max(-1)
    return (abs(means - centre) * (ns > 0)).max(-1) <= _LARGEST_EFFECT * widest


CHECKS = (
    *anova.CHECKS,
    Check(
        Cause("empty_group", "a group that the hypothesis names has no observations"),
        _named_groups_have_data,
    ),
    Check(
        Cause("effect_too_large", f"the means differ by over {_LARGEST_EFFECT:g} times the sds"),
        _effects_are_in_range,
    ),
)


def _validate(shapes: Mapping[str, tuple[int, ...]], options: OrderTestOptions) -> None:
    anova.validate_groups(shapes, MOST_GROUPS)
    restrictions = options.restrictions(*shapes["means"])
    options.model_set(restrictions)
    for hypothesis, restriction in zip(restrictions.hypotheses, restrictions.each, strict=True):
        if options.method == "nuts" and not restriction.subspace.only_merges:
            raise hypothesis.place.error("with method='nuts', '=' may only set groups equal")


def _method(columns: Columns, options: OrderTestOptions) -> str:
    restrictions = options.restrictions(columns["means"].shape[-1])
    return (
        f"Test of {options.hypothesis.strip()} in a one-way JZS design, with a multivariate Cauchy "
        f"prior of scale {describe_setting(columns['scale'])} on the standardised effects. "
        + options.describe(restrictions)
    )


ANALYSIS = Analysis(
    name="order_test",
    scorer="evidax.analyses.order.scoring.order_tests:score_order_test",
    columns=(anova.MEANS, anova.SDS, NS, anova.SCALE),
    checks=CHECKS,
    options=OrderTestOptions,
    result=OrderTestResult,
    method=_method,
    validate=_validate,
    cost=lambda shapes, options: options.cost(options.restrictions(*shapes["means"])),
)


def order_test(
    means: ArrayLike,
    sds: ArrayLike,
    ns: ArrayLike,
    hypothesis: str,
    *,
    names: Sequence[str] | None = None,
    scale: ArrayLike = 0.5,
    gradient: bool = False,
    seed: int = 0,
    tolerance: float = DEFAULT_TOLERANCE,
    rivals: Sequence[str] | None = None,
    prior_weights: Sequence[float] | None = None,
    method: Method = "integrate",
    draws: int = OrderOptions.draws,
    warmup: int = OrderOptions.warmup,
    chains: int = OrderOptions.chains,
) -> Job[OrderTestResult]:
    """Bayes factors for restrictions of group means: B_r0 = B_e0 × posterior / prior probability.

    Args:
        means: The group means, with 2 to 20 groups on the last axis. The other axes broadcast.
        sds: The groups' standard deviations.
        ns: The groups' sizes. A group that the hypothesis does not name may have size 0.
        hypothesis: Such as "m1 < m2 < m3", "a = b > (c, d)" or "a - b > c - d". Several, split
            by ";", add a last axis to the results and give `model_probabilities`.
        names: What the hypothesis calls the groups; by default the labels of a Series or a
            data frame, or else m1, m2, and so on.
        scale: The prior's scale, BayesFactor's `rscaleFixed`. It may differ by study.
        gradient: Also give `dlog_bf_r0_dscale` and the other derivatives.
        seed: With each study's data, it fixes the random numbers.
        tolerance: The root mean square error allowed in log P and log(1 − P).
        rivals: The models that join the hypotheses in `model_probabilities`: any of "null",
            "encompassing" and "complement". By default the first two.
        prior_weights: One for each hypothesis and then each rival. By default all equal.
        method: "nuts" counts draws from the NumPyro model, with `draws`, `warmup` and `chains`.

    >>> import evidax
    >>> disgust = [28.72, 30, 31.94], [6.4366, 7.4038, 6.2578], [50, 50, 50]
    >>> print(evidax.order_test(*disgust, "m1 < m2 < m3", tolerance=1e-3).bf_r0.round(2))
    3.36
    """
    values = {"means": means, "sds": sds, "ns": ns, "scale": scale}
    names = group_names(values, names, hypothesis)
    options = OrderTestOptions.among(locals())
    return make_job(ANALYSIS, options, values)


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(order_test(*DISGUST, "m1 < m2 < m3"), "log_bf_r0", math.log(3.36041), 0.04)]
