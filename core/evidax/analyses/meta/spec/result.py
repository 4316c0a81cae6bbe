"""The result of a meta-analysis."""

from dataclasses import dataclass

from evidax.spec.columns import Floats, Mask
from evidax.spec.pooling import PooledResult
from evidax.spec.regions import OTHER_WAY
from evidax.spec.results import Exponential, Result, output

FACTORS = ("log_bf_fixed", "log_bf_random", "log_bf_effect", "log_bf_heterogeneity")


def _slope(factor: str, scale: str) -> str:
    return f"d log_bf_{factor} / d {scale}, with gradient."


def _quantile(which: str, of: str) -> str:
    what = "posterior median" if which == "median" else f"{which} end of the credible interval"
    return f"The {what} of {of}, with posterior."


def _cumulative(field: str, needs: str = "") -> str:
    return f"{field} from this study and those before it in its group, with cumulative{needs}."


def _leave_one_out(field: str, needs: str = "") -> str:
    return f"{field} from the other studies of this one's group, with leave_one_out{needs}."


_AVERAGED = "the effect, averaged over the two models that have one"
_FIXED = "the effect under the fixed-effect model"
_RANDOM = "the mean effect under the random-effects model"
_TAU = "the between-study standard deviation under the random-effects model"
_AND_POSTERIOR = " and posterior"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _FourModels(Result):
    log_bf_effect: Floats = output(
        "Natural log of the inclusion Bayes factor for an effect, over fixed and random models."
    )
    log_bf_heterogeneity: Floats = output(
        "Natural log of the inclusion Bayes factor for heterogeneity, with an effect or without."
    )
    log_bf_fixed: Floats = output("Natural log of the Bayes factor for an effect, if it is fixed.")
    log_bf_random: Floats = output(
        "Natural log of the Bayes factor for a mean effect, if effects vary between studies."
    )
    probability_fixed_null: Floats = output("Posterior probability: no effect, no heterogeneity.")
    probability_fixed_effect: Floats = output("Posterior probability: an effect, no heterogeneity.")
    probability_random_null: Floats = output("Posterior probability: no effect, but heterogeneity.")
    probability_random_effect: Floats = output(
        "Posterior probability: an effect and heterogeneity."
    )
    prior_scale: Floats = output("The scale of the prior that was used for the effect.")
    heterogeneity_prior_scale: Floats = output("The scale of that used for the heterogeneity.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MetaAnalysisResult(PooledResult, _FourModels):
    """A row per group. Fields that have a value per study follow the order of the input."""

    clusters: Floats | None = output("How many independent estimates were left, with cluster.")
    other_way: Floats | None = output(
        "If one-sided, 1 where bf_effect < 1/3 while the two-sided one exceeds 3, and else 0."
    )

    dlog_bf_effect_dscale: Floats | None = output(_slope("effect", "scale"))
    dlog_bf_heterogeneity_dscale: Floats | None = output(_slope("heterogeneity", "scale"))
    dlog_bf_fixed_dscale: Floats | None = output(_slope("fixed", "scale"))
    dlog_bf_random_dscale: Floats | None = output(_slope("random", "scale"))
    dlog_bf_effect_dheterogeneity_scale: Floats | None = output(
        _slope("effect", "heterogeneity_scale")
    )
    dlog_bf_heterogeneity_dheterogeneity_scale: Floats | None = output(
        _slope("heterogeneity", "heterogeneity_scale")
    )
    dlog_bf_fixed_dheterogeneity_scale: Floats | None = output(
        _slope("fixed", "heterogeneity_scale")
    )
    dlog_bf_random_dheterogeneity_scale: Floats | None = output(
        _slope("random", "heterogeneity_scale")
    )

    effect_median: Floats | None = output(_quantile("median", _AVERAGED))
    effect_lower: Floats | None = output(_quantile("lower", _AVERAGED))
    effect_upper: Floats | None = output(_quantile("upper", _AVERAGED))
    fixed_effect_median: Floats | None = output(_quantile("median", _FIXED))
    fixed_effect_lower: Floats | None = output(_quantile("lower", _FIXED))
    fixed_effect_upper: Floats | None = output(_quantile("upper", _FIXED))
    random_effect_median: Floats | None = output(_quantile("median", _RANDOM))
    random_effect_lower: Floats | None = output(_quantile("lower", _RANDOM))
    random_effect_upper: Floats | None = output(_quantile("upper", _RANDOM))
    heterogeneity_median: Floats | None = output(_quantile("median", _TAU))
    heterogeneity_lower: Floats | None = output(_quantile("lower", _TAU))
    heterogeneity_upper: Floats | None = output(_quantile("upper", _TAU))
    prediction_lower: Floats | None = output(_quantile("lower", "a new study's true effect"))
    prediction_upper: Floats | None = output(_quantile("upper", "a new study's true effect"))
    shrunken_effect: Floats | None = output(
        "The posterior mean of the study's true effect under the random-effects model, "
        "with posterior.",
        per_study=True,
    )
    shrunken_sd: Floats | None = output(
        "The posterior standard deviation of the same, with posterior.", per_study=True
    )

    cumulative_studies: Floats | None = output(
        _cumulative("The number of independent estimates"), per_study=True
    )
    cumulative_log_bf_effect: Floats | None = output(_cumulative("log_bf_effect"), per_study=True)
    cumulative_log_bf_heterogeneity: Floats | None = output(
        _cumulative("log_bf_heterogeneity"), per_study=True
    )
    cumulative_log_bf_fixed: Floats | None = output(_cumulative("log_bf_fixed"), per_study=True)
    cumulative_log_bf_random: Floats | None = output(_cumulative("log_bf_random"), per_study=True)
    cumulative_effect_median: Floats | None = output(
        _cumulative("effect_median", _AND_POSTERIOR), per_study=True
    )
    cumulative_effect_lower: Floats | None = output(
        _cumulative("effect_lower", _AND_POSTERIOR), per_study=True
    )
    cumulative_effect_upper: Floats | None = output(
        _cumulative("effect_upper", _AND_POSTERIOR), per_study=True
    )

    leave_one_out_log_bf_effect: Floats | None = output(
        _leave_one_out("log_bf_effect"), per_study=True
    )
    leave_one_out_log_bf_heterogeneity: Floats | None = output(
        _leave_one_out("log_bf_heterogeneity"), per_study=True
    )
    leave_one_out_log_bf_fixed: Floats | None = output(
        _leave_one_out("log_bf_fixed"), per_study=True
    )
    leave_one_out_log_bf_random: Floats | None = output(
        _leave_one_out("log_bf_random"), per_study=True
    )
    leave_one_out_effect_median: Floats | None = output(
        _leave_one_out("effect_median", _AND_POSTERIOR), per_study=True
    )
    leave_one_out_effect_lower: Floats | None = output(
        _leave_one_out("effect_lower", _AND_POSTERIOR), per_study=True
    )
    leave_one_out_effect_upper: Floats | None = output(
        _leave_one_out("effect_upper", _AND_POSTERIOR), per_study=True
    )

    bf_effect = Exponential[Floats]()
    bf_heterogeneity = Exponential[Floats]()
    bf_fixed = Exponential[Floats]()
    bf_random = Exponential[Floats]()

    def remarks(self) -> dict[str, Mask]:
        estimates = self.studies if self.clusters is None else self.clusters
        alone = "With one estimate, only the priors tell an effect from heterogeneity."
        remarks = {**super().remarks(), alone: estimates == 1}
        if self.other_way is not None:
            absorbed = "It also counts as heterogeneity here; judge that by a two-sided test."
            remarks[f"{OTHER_WAY} {absorbed}"] = self.other_way == 1
        return remarks
