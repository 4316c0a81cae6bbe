"""Robust Bayesian meta-analysis: averaged over models of publication bias too."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from evidax.analyses.meta.spec import meta_analysis as plain
from evidax.analyses.meta.spec import priors as meta_priors
from evidax.analyses.meta.spec.bias import DEFAULT_MODELS, NONE, BiasModels
from evidax.analyses.meta.spec.measures import (
    MODERATOR_SCALE_FOR_D,
    DefaultPriors,
    Measure,
    PriorSet,
)
from evidax.analyses.meta.spec.robust_result import RobustMetaAnalysisResult
from evidax.analyses.meta.spec.shared import MetaOptions, options_and_priors
from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import NOT_GIVEN, Check, Columns
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import SIGN, Alternative, option
from evidax.spec.priors import EffectPrior, HeterogeneityPrior
from evidax.spec.problems import Cause

Direction = Literal["greater", "less"]

DEFAULT_TOLERANCE, _PEESE_SCALE_FOR_D = 0.02, 5.0
NULL_SE = replace(
    plain.SE,
    name="null_se",
    doc="The standard error that the study would have at no effect, on which PET and PEESE "
    "regress; by default, se.",
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
    headers=(),
)
PET_SCALE = replace(
    meta_priors.HETEROGENEITY_SCALE,
    name="pet_scale",
    doc="The scale of the half-Cauchy prior on PET's slope.",
    typical=1.0,
    upper=meta_priors.LARGEST_PARAMETER,
    default=1.0,
)
PEESE_SCALE = replace(
    meta_priors.HETEROGENEITY_SCALE,
    name="peese_scale",
    doc="That on PEESE's slope; by default 5 over the measure's unit, or for raw effects over the "
    "scale of their prior.",
    typical=_PEESE_SCALE_FOR_D,
)


@dataclass(frozen=True, kw_only=True)
class RobustOptions(MetaOptions):
    direction: Direction | None = option(
        None, "The side of zero that publication favours; by default, that of the studies' median."
    )
    bias_models: tuple[str, ...] = option(
        DEFAULT_MODELS,
        "The models of bias: PET, PEESE, weight functions by their sides and p values, or none.",
    )
    prior_probability_bias: float = option(0.5, "The prior probability of publication bias.")
    tolerance: float = option(
        DEFAULT_TOLERANCE, "The root mean square error allowed in a log Bayes factor."
    )
    seed: int = option(0, "The seed of the draws; each meta-analysis has its own stream.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_number("prior_probability_bias", 0, 1)
        self.require_number("tolerance", 1e-3, 0.1)
        self.require_number("seed", 0, 2**63 - 1, whole=True)
        vars(self)["bias_models"] = self.bias.names or (NONE,)

    @functools.cached_property
    def bias(self) -> BiasModels:
        return BiasModels.named(self.bias_models)

    @property
    def unit(self) -> float | None:
        """What a Cohen's d of 1 is in this measure."""
        own = super().defaults
        return own and own.moderator_scale / MODERATOR_SCALE_FOR_D

    @property
    def defaults(self) -> DefaultPriors | None:
        """A normal prior takes the place of the Cauchy ones. Those from Cochrane's data stay."""
        own = super().defaults
        if own is None or own.prior != "cauchy":
            return own
        return own._replace(
            prior="normal", scale=self.unit or 1, source="Bartoš, Maier et al., 2023"
        )

    @property
    def prior_probabilities(self) -> tuple[float, float, float]:
        return *super().prior_probabilities[:2], self.prior_probability_bias

    def side(self, sign: float) -> str:
        """Such as "effects above 0" or "ratios below 1"."""
        null = self.to_natural(0.0) or 0
        noun = {1: "ratios", 0.5: "proportions"}.get(null, "effects")
        return f"{noun} {'above' if sign > 0 else 'below'} {null:g}"

    @property
    def favoured(self) -> str:
        return (
            self.side(SIGN[self.direction]) if self.direction else "the side of the studies' median"
        )

    def peese_scale(self, scale: Any) -> Any:
        """The default, from the scale of the effect's prior."""
        return _PEESE_SCALE_FOR_D / (self.unit or scale)


def _settle(options: RobustOptions, columns: Columns) -> tuple[Any, Columns]:
    columns = meta_priors.with_defaults(columns, options)
    # A bad scale is reported as such, not as a bad default.
    scale = np.nan_to_num(columns["scale"], nan=1).clip(1e-5, 1e6)
    given = columns["peese_scale"]
    if (given == NOT_GIVEN).any():
        given = np.where(given == NOT_GIVEN, options.peese_scale(scale), given)
    return options, {**columns, "peese_scale": given}


def _method(columns: Columns, options: RobustOptions) -> str:
    text = f"Robust Bayesian meta-analysis, {options.describe(columns)}"
    if not options.bias.names:
        return f"{text} No model of publication bias takes part."
    scales = {
        name: describe_setting(columns[f"{name.lower()}_scale"])
        for name in options.bias.regressions
    }
    names = [
        f"{name} (scale {scales[name]})" if name in scales else name for name in options.bias.names
    ]
    return (
        f"{text} Publication bias has the prior probability {options.prior_probability_bias:g}, "
        f"favours {options.favoured}, and has the models {', '.join(names)}. "
        f"The tolerance is {options.tolerance:g}."
    )


def _cost(shapes: Mapping[str, tuple[int, ...]], options: RobustOptions) -> float:
    """Per study in groups of about ten."""
    rounds = max(1.0, DEFAULT_TOLERANCE / options.tolerance) ** 2
    fit = (20 + 10 * rounds) * max(1, len(options.bias.names)) * (1 + options.gradient)
    each = fit * (1 + 3 * options.posterior)
    return float(each * (1 + 10 * (options.cumulative + options.leave_one_out)))


ANALYSIS = Analysis(
    name="robust_meta_analysis",
    parameter="Effect",
    scorer="evidax.analyses.meta.scoring.robust_meta_analysis:score_robust_meta_analysis",
    columns=(plain.EFFECT, plain.SE, NULL_SE, *meta_priors.COLUMNS, PET_SCALE, PEESE_SCALE),
    checks=(
        *meta_priors.CHECKS,
        meta_priors.scale_checks("peese_scale", "")[1],
        Check(
            Cause("null_se_too_large", f"null_se must be at most {plain.SE.upper:g}"),
            lambda row, _: (row["null_se"] <= plain.SE.upper) | (row["null_se"] == NOT_GIVEN),
        ),
    ),
    options=RobustOptions,
    result=RobustMetaAnalysisResult,
    method=_method,
    block_factor=4,
    settle=_settle,
    validate=meta_priors.require_measure,
    cost=_cost,
    pools=True,
)


def robust_meta_analysis(
    effect: ArrayLike,
    se: ArrayLike,
    *,
    group: ArrayLike | None = None,
    measure: Measure | None = None,
    direction: Direction | None = None,
    alternative: Alternative = "two-sided",
    prior: EffectPrior | None = None,
    heterogeneity: HeterogeneityPrior | None = None,
    prior_set: PriorSet = "standard",
    bias_models: Sequence[str] = DEFAULT_MODELS,
    null_se: ArrayLike | None = None,
    pet_scale: ArrayLike | None = None,
    peese_scale: ArrayLike | None = None,
    prior_probability_effect: float = 0.5,
    prior_probability_heterogeneity: float = 0.5,
    prior_probability_bias: float = 0.5,
    tolerance: float = DEFAULT_TOLERANCE,
    seed: int = 0,
    gradient: bool = False,
    posterior: bool = False,
    per_study: bool | None = None,
    credible_level: float = 0.95,
    cumulative: bool = False,
    leave_one_out: bool = False,
    drop_bad_rows: bool = False,
) -> Job[RobustMetaAnalysisResult]:
    """Weigh the evidence for an effect, for heterogeneity and for publication bias, all together.

    Args:
        effect: Each study's estimate. The studies must be independent.
        se: Its standard error.
        direction: The side of zero that publication favours. By default, that of the median.
        prior: The prior on the effect; by default N(0, 1) for d, and in proportion for Fisher's z
            and log odds.
        bias_models: Any of "PET", "PEESE" and weight functions such as "one-sided .025 .05" or
            "two-sided .05". Without any, the result is that of `meta_analysis` with these priors.
        null_se: The standard error that each study would have at no effect, such as
            √(1/n₁ + 1/n₂) for d. PET and PEESE regress on it, and by default on `se`.
        pet_scale: The scale of the half-Cauchy prior on PET's slope; by default 1.
        peese_scale: That on PEESE's slope; by default 5 for d, and inversely to other units.
        prior_probability_bias: The prior probability that there is bias.
        tolerance: The root mean square error allowed in a log Bayes factor.
        seed: The seed of the draws.
        posterior: Also give the adjusted and the unadjusted estimates, the publication weights
            and the slopes.

    The other arguments are those of `meta_analysis`.

    >>> import evidax
    >>> effect, se = [0.62, 0.51, 0.45, 0.33, 0.21, 0.04], [0.3, 0.25, 0.21, 0.16, 0.1, 0.05]
    >>> result = evidax.robust_meta_analysis(effect, se, measure="d")
    >>> print(f"{result.bf_effect:.1f} {result.log_bf_bias:.0f}")
    0.1 6
    """
    options, priors = options_and_priors(RobustOptions, locals())
    columns = {"effect": effect, "se": se, "null_se": null_se, **priors}
    return make_job(ANALYSIS, options, columns, group)


def known_answers() -> list[KnownAnswer]:
    studies = [0.6478, 0.5251, 0.4679], [0.4163, 0.1299, 0.0637]
    job = robust_meta_analysis(*studies, measure="d")
    return [KnownAnswer(job, "log_bf_bias", -0.3323, 0.02, most_copies=64)]
