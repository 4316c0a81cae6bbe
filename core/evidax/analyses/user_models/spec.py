"""The options and results of the analyses that take a user's own model or draws."""

from collections.abc import Sequence
from dataclasses import dataclass

from evidax.analyses.likelihood_ratios.spec.shared import (
    RatioOptions,
    RatioResult,
    threshold_labels,
)
from evidax.analyses.order.spec.shared import OrderResult
from evidax.spec.columns import Floats, Mask
from evidax.spec.options import option
from evidax.spec.problems import Cause
from evidax.spec.results import output
from evidax.spec.sampling import Diagnostics, SamplerOptions

NO_PRIOR_HITS = Cause(
    "no_prior_hits", "no draw from the prior fell in the region; give prior_probability"
)
ALL_PRIOR_HITS = Cause(
    "all_prior_hits", "the prior puts no measurable mass on the complement, so log_bf_rc is NaN"
)
PRIOR_TIES = Cause(
    "prior_ties",
    "draws from the prior fall on the restriction's boundary, as those of a very vague one do "
    "when they underflow; give prior_probability",
)
PRIOR_NOT_CONVERGED = Cause("prior_not_converged", "the draws from the prior have not mixed")
NOT_ORTHOGONAL = Cause(
    "not_orthogonal",
    "the nuisance parameters could not be made orthogonal to the tested ones, nor integrated out; "
    "centre the predictors, and write the likelihood with any random effects integrated out",
)
RESTS_ON_PRIORS = Cause(
    "rests_on_priors",
    "the priors of the nuisance parameters, more than the data, settle the tested ones; centre "
    "the predictors or widen those priors, and write one that stands for data as an observed site",
)
BAD_LOG_BF_E0 = Cause("log_bf_e0_missing", "log_bf_e0 is missing or not finite")
ALL_BELOW = Cause(
    "all_hits",
    "every draw has LR < k, so log_probability_above has only its bound; more draws lower that",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelOrderResult(OrderResult):
    """Restrictions of a user's model. `log_bf_r0` is None unless `log_bf_e0` was given."""

    hits: Floats | None = output("How many posterior draws meet the restriction.")
    log_bf_r0_upper: Floats | None = output("A 95% upper bound, where no draw measures log_bf_r0.")
    log_bf_re_upper: Floats | None = output("The same for log_bf_re.")
    log_bf_rc_upper: Floats | None = output("The same for log_bf_rc.")
    log_bf_rc_lower: Floats | None = output(
        "A 95% lower bound, where all draws meet the restriction."
    )

    @property
    def bf_r0(self) -> Floats:  # type: ignore[override]
        if "log_bf_r0" not in self.values():
            raise AttributeError("bf_r0 needs log_bf_e0")
        return super().bf_r0

    def remarks(self) -> dict[str, Mask]:
        return super().remarks() if "log_bf_r0" in self.values() else {}


@dataclass(frozen=True, kw_only=True)
class ModelRatioOptions(RatioOptions, SamplerOptions):
    keep_draws: bool = option(False, "Also give the posterior draws of the deviance.")
    orthogonalise: bool = option(
        True, "Make the nuisance parameters orthogonal to the tested ones."
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelRatioResult(Diagnostics, RatioResult):
    """The posterior likelihood ratio under a user's model."""

    hits: Floats = output("How many draws have LR < k.")
    log_probability_above_upper: Floats | None = output(
        "A 95% upper bound on log_probability_above, where every draw has LR < k."
    )
    deviance_quantile_errors: Floats | None = output("The standard errors of deviance_quantiles.")

    def axis_labels(self, name: str) -> Sequence[str] | None:
        if name in ("hits", "log_probability_above_upper"):
            return threshold_labels(self.options)
        return super().axis_labels(name.replace("quantile_errors", "quantiles"))
