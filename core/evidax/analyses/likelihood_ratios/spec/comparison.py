"""What the side-by-side analyses share: their options and their result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evidax.analyses.likelihood_ratios.spec.shared import (
    ThresholdOptions,
    require_within,
    threshold_labels,
)
from evidax.spec.columns import Floats, Mask
from evidax.spec.options import option
from evidax.spec.results import BayesFactorResult, output

P_THRESHOLD, BF_THRESHOLD = 0.05, 1 / 3


@dataclass(frozen=True, kw_only=True)
class ComparisonOptions(ThresholdOptions):
    p_threshold: float = option(P_THRESHOLD, "A conflict has a p value below this.")
    bf_threshold: float = option(BF_THRESHOLD, "A conflict has a Bayes factor BF10 below this.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("p_threshold", [self.p_threshold], 1e-300, 1)
        require_within("bf_threshold", [self.bf_threshold], 1e-300, 1e300)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ComparisonResult(BayesFactorResult):
    """Measures of the evidence against one point null."""

    p_value: Floats = output("The two-sided p value.")
    log_p_value: Floats = output("Its natural log, which does not underflow.")
    probability_below: Floats = output(
        "Pr[LR < k | y], where LR is null over alternative.", has_axes=True
    )
    log_probability_above: Floats = output("Natural log of Pr[LR ≥ k | y].", has_axes=True)
    conflict: Floats = output("1 where p rejects the null and the Bayes factor favours it, or 0.")
    maximised_ratio: Floats = output("The likelihood at the null over that at its maximum.")
    log_maximised_ratio: Floats = output("Its natural log, which does not underflow.")

    @property
    def in_conflict(self) -> Mask:
        """`conflict` as truth values. A bad row is not in conflict."""
        return np.equal(self.conflict, 1)

    def axis_labels(self, name: str) -> Sequence[str] | None:
        if name in ("probability_below", "log_probability_above"):
            return threshold_labels(self.options)
        return super().axis_labels(name)

    def remarks(self) -> dict[str, Mask]:
        text = (
            f"The p value rejects the null (p < {self.options.p_threshold:.3g}) where the Bayes "
            f"factor favours it (BF10 < {self.options.bf_threshold:.3g}): the effect is small "
            "beside what the prior expects."
        )
        return {**super().remarks(), text: self.in_conflict}
