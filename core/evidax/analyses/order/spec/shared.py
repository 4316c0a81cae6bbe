"""What the order-restricted analyses share: their options, their result and their cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from evidax.spec.columns import Floats, Mask
from evidax.spec.hypotheses.algebra import Reader
from evidax.spec.hypotheses.parsing import mentioned_names
from evidax.spec.hypotheses.restrictions import Restriction, Restrictions
from evidax.spec.options import option
from evidax.spec.problems import ArgumentError, Cause
from evidax.spec.regions import LOG_CONCLUSIVE
from evidax.spec.results import Exponential, Result, output
from evidax.spec.sampling import Diagnostics, SamplerOptions, sampling_cost

Method = Literal["integrate", "nuts"]

DEFAULT_TOLERANCE = 0.01
TOLERANCES = (1e-4, 0.1)
RIVALS = ("null", "encompassing", "complement")
IMPRECISE = Cause(
    "imprecise", "the Monte Carlo error is still above the tolerance at the limit on draws"
)


@dataclass(frozen=True, kw_only=True)
class OrderOptions(SamplerOptions):
    hypothesis: str = option("", "Such as 'a < b < c' or 'a = b > (c, d)'; several, split by ';'.")
    names: tuple[str, ...] | None = option(None, "What the hypothesis calls each parameter.")
    gradient: bool = option(False, "Also give the derivatives in the scale.")
    method: Method = option("integrate", "Integrate the probability, or count NUTS draws.")
    tolerance: float = option(
        DEFAULT_TOLERANCE, "The root mean square error allowed in an integrated log probability."
    )
    rivals: tuple[str, ...] | None = option(
        None,
        "The models that join the hypotheses in model_probabilities: any of null, encompassing "
        "and complement. By default the first two.",
    )
    prior_weights: tuple[float, ...] | None = option(
        None, "The prior weight of each hypothesis and then of each rival. By default all equal."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        mentioned_names(self.hypothesis)
        if self.gradient and self.method == "nuts":
            raise ArgumentError("gradient", "needs method='integrate'; counted draws have none")
        self.require_number("tolerance", *TOLERANCES)
        if self.rivals and len(set(self.rivals) & set(RIVALS)) < len(self.rivals):
            raise ArgumentError("rivals", f"may list each of {', '.join(RIVALS)} once")
        weights = self.prior_weights
        if weights is not None and not (all(0 <= w < math.inf for w in weights) and any(weights)):
            raise ArgumentError("prior_weights", "must be finite, at least 0, and not all 0")

    def parameter_names(self, count: int, prefix: str) -> tuple[str, ...]:
        if self.names is None:
            return tuple(f"{prefix}{k + 1}" for k in range(count))
        if len(self.names) != count:
            raise ArgumentError("names", f"needs {count} entries, not {len(self.names):,}")
        return self.names

    def model_set(self, restrictions: Restrictions) -> "ModelSet | None":
        """The models that get probabilities; None for one hypothesis, unless they are asked for."""
        hypotheses = tuple(hypothesis.text for hypothesis in restrictions.hypotheses)
        if len(hypotheses) == 1 and self.rivals is None and self.prior_weights is None:
            return None
        rivals = self.rivals
        if rivals is None:
            has_null = any(not r.subspace.basis.size for r in restrictions.each)
            rivals = ("encompassing",) if has_null else ("null", "encompassing")
        if "complement" in rivals and not restrictions.complement:
            raise ArgumentError("rivals", "these hypotheses leave no complement")
        return ModelSet.weighted(hypotheses, rivals, self.prior_weights)

    def describe(self, restrictions: Restrictions) -> str:
        """How the probabilities are found, and the model set, for a `method` sentence."""
        text = f"Probabilities are integrated to a tolerance of {self.tolerance:g}."
        if self.method == "nuts":
            text = (
                f"Probabilities are counted from {self.chains * self.draws:,} NUTS draws, "
                "and small ones found by tempering."
            )
        models = self.model_set(restrictions)
        return f"{text} {models.describe()}" if models else text

    def cost(self, restrictions: Restrictions) -> float:
        """Estimated microseconds of one core for a typical study."""
        models = self.model_set(restrictions)
        pieces = restrictions.complement if models and "complement" in models.rivals else ()
        effort = max(1.0, DEFAULT_TOLERANCE / self.tolerance / 2) ** 1.4
        cost = sum(_integration_cost(r, effort) for r in (*restrictions.each, *pieces))
        if self.method == "nuts":
            runs = len({r.subspace for r in restrictions.each})
            cost += runs * sampling_cost(self, len(restrictions.encompassing.basis))
        return cost if restrictions.of_groups else 2 * cost  # a regression's prior is its own


@dataclass(frozen=True, eq=False)
class ModelSet:
    hypotheses: tuple[str, ...]
    rivals: tuple[str, ...]
    weights: Floats

    @classmethod
    def weighted(
        cls, hypotheses: tuple[str, ...], rivals: tuple[str, ...], given: Sequence[float] | None
    ) -> "ModelSet":
        count = len(hypotheses + rivals)
        weights = np.array(given or [1.0] * count, float)
        if len(weights) != count:
            listed = ", ".join((f"{len(hypotheses)} for the hypotheses", *rivals))
            message = f"needs {count} entries ({listed}), not {len(weights):,}"
            raise ArgumentError("prior_weights", message)
        weights /= weights.max()
        return cls(hypotheses, rivals, weights / weights.sum())

    def describe(self) -> str:
        pairs = zip(self.hypotheses + self.rivals, self.weights, strict=True)
        listed = "; ".join(f"{model} ({weight:.3g})" for model, weight in pairs)
        return f"Models, with their prior probabilities: {listed}."

    def probabilities(self, log_bf_re: Floats, log_bf_e0: Any, log_bf_ce: Any) -> Floats:
        """Each study's posterior, from factors over the encompassing model e.

        The null's and the complement's have a value per study, or are None if it is no rival.
        """
        rivals = {"encompassing": np.zeros(len(log_bf_re)), "complement": log_bf_ce}
        others = (-log_bf_e0 if name == "null" else rivals[name] for name in self.rivals)
        logs = np.where(self.weights > 0, np.column_stack([log_bf_re, *others]), -np.inf)
        odds = self.weights * np.exp(logs - logs.max(1, keepdims=True))
        return np.asarray(odds / odds.sum(1, keepdims=True))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _OrderFields(Result):
    log_bf_r0: Floats = output("Log Bayes factor, restricted model over the null.", has_axes=True)
    log_bf_re: Floats = output(
        "Log Bayes factor, restricted over encompassing model.", has_axes=True
    )
    log_bf_e0: Floats = output("Log Bayes factor, encompassing model over the null.", has_axes=True)
    log_bf_rc: Floats = output(
        "Log Bayes factor, restricted model over its complement.", has_axes=True
    )
    log_posterior_probability: Floats = output(
        "Log posterior probability P of the inequalities, given any equalities.", has_axes=True
    )
    log_prior_probability: Floats = output("Log prior probability of the same.", has_axes=True)
    log_complement_probability: Floats = output(
        "log(1 − P); −inf where there is no inequality.", has_axes=True
    )
    mc_error: Floats = output(
        "The standard error of log P, log_bf_r0 and log_bf_re.", has_axes=True
    )
    complement_mc_error: Floats = output("The standard error of log(1 − P).", has_axes=True)
    rc_mc_error: Floats = output("The standard error of log_bf_rc.", has_axes=True)
    model_probabilities: Floats | None = output(
        "The posterior probability of each hypothesis and then of each rival; "
        "with several hypotheses, rivals or prior_weights.",
        has_axes=True,
    )
    dlog_bf_r0_dscale: Floats | None = output(
        "d log_bf_r0 / d scale, with gradient.", has_axes=True
    )
    dlog_bf_re_dscale: Floats | None = output(
        "d log_bf_re / d scale, with gradient.", has_axes=True
    )
    dlog_bf_e0_dscale: Floats | None = output(
        "d log_bf_e0 / d scale, with gradient.", has_axes=True
    )
    dlog_bf_rc_dscale: Floats | None = output(
        "d log_bf_rc / d scale, with gradient.", has_axes=True
    )
    dlog_posterior_probability_dscale: Floats | None = output(
        "d log P / d scale, with gradient.", has_axes=True
    )
    dlog_complement_probability_dscale: Floats | None = output(
        "d log(1 − P) / d scale, with gradient.", has_axes=True
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OrderResult(Diagnostics, _OrderFields):
    """Fields have the studies' shape; several hypotheses add a last axis, in their order."""

    bf_r0 = Exponential[Floats]()
    bf_re = Exponential[Floats]()
    bf_e0 = Exponential[Floats]()
    bf_rc = Exponential[Floats]()

    @property
    def hypotheses(self) -> tuple[str, ...]:
        return hypothesis_texts(self.options.hypothesis)

    @property
    def models(self) -> tuple[str, ...] | None:
        """What the last axis of `model_probabilities` runs over."""
        if self.model_probabilities is None:
            return None
        rivals = self.options.rivals
        if rivals is None:
            count = self.model_probabilities.shape[-1] - len(self.hypotheses)
            rivals = ("null", "encompassing")[-count:]
        return (*self.hypotheses, *rivals)

    def axis_labels(self, name: str) -> Sequence[str] | None:
        if name == "model_probabilities":
            return self.models
        return self.hypotheses if np.ndim(getattr(self, name)) > len(self.shape) else None

    def remarks(self) -> dict[str, Mask]:
        opposite = (self.log_bf_r0 < -LOG_CONCLUSIVE) & (self.log_bf_e0 > LOG_CONCLUSIVE)
        by_hypothesis = np.reshape(opposite, (*self.shape, len(self.hypotheses)))
        return {
            f"The test of {text} favours the null, but the unrestricted test rejects it: "
            "the effect runs the other way.": by_hypothesis[..., index]
            for index, text in enumerate(self.hypotheses)
        }


def hypothesis_texts(text: str) -> tuple[str, ...]:
    """Each hypothesis as it was written."""
    return tuple(place.text for place, _ in Reader(text, None).hypotheses())


def _integration_cost(restriction: Restriction, effort: float) -> float:
    rows, effects = len(restriction.rows), len(restriction.subspace.basis.T)
    exact = 8.0 + effects + 0.3 * effects**2
    if rows <= 1:
        return exact
    steps = max(min(rows, effects), 3)
    one_round = (steps + 1) * (7 + 0.3 * (rows + steps)) + 0.1 * rows**2 * effects
    rounds = 1.2 if rows <= np.linalg.matrix_rank(restriction.rows) else 16
    return exact + one_round * rounds * effort
