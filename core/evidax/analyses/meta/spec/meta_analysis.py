"""Fixed-effect, random-effects and model-averaged meta-analysis."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from evidax.analyses.meta.spec import priors as meta_priors
from evidax.analyses.meta.spec.priors import HeterogeneityFamily, Measure
from evidax.analyses.meta.spec.result import MetaAnalysisResult
from evidax.analyses.ttests.spec.effect_prior import FAMILY_DOC, Family, describe_prior
from evidax.spec.analysis import Analysis
from evidax.spec.columns import LARGEST, NOT_GIVEN, Column, Columns, Floats
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import Alternative, option
from evidax.spec.pooling import PooledOptions
from evidax.spec.priors import Cauchy, EffectPrior, HeterogeneityPrior
from evidax.spec.problems import ArgumentError, Cause

MOST_STUDIES, MOST_STUDIES_IN_TURN = 100_000, 10_000
TOO_MANY_STUDIES = Cause(
    "too_many_studies",
    f"a group may have {MOST_STUDIES:,} studies, "
    f"or {MOST_STUDIES_IN_TURN:,} with cumulative or leave_one_out",
)
NO_CORRELATION = Cause("cluster_correlation_missing", "clusters need a cluster_correlation")


class _OptionalLabels(Column):
    """Labels, among which NOT_GIVEN stays as it is."""

    def to_array(self, values: ArrayLike) -> Floats:
        numbers = super().to_array(values)
        return np.where(np.asarray(values) == NOT_GIVEN, NOT_GIVEN, numbers)


EFFECT = Column(
    "effect",
    "The study's estimate of the effect, in the stated measure.",
    typical=0.2,
    lower=-1e12,
    upper=1e12,
    headers=("effect", "effect_size", "estimate", "es", "yi"),
)
SE = Column(
    "se",
    "The standard error of that estimate; not its variance.",
    typical=0.2,
    lower=1e-12,
    upper=1e12,
    headers=("se", "sei", "standard_error", "std_error", "std_err"),
)
CLUSTER = _OptionalLabels(
    "cluster",
    "A label that dependent estimates share, such as their paper; needs cluster_correlation.",
    typical=NOT_GIVEN,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
    is_label=True,
)


@dataclass(frozen=True, kw_only=True)
class MetaAnalysisOptions(PooledOptions):
    measure: Measure | None = option(
        None, "What the effects are. It sets the default priors; raw has none, and needs both."
    )
    alternative: Alternative = option("two-sided", "The side of zero that the effect may take.")
    prior: Family = option("cauchy", FAMILY_DOC)
    heterogeneity: HeterogeneityFamily = option(
        "inverse-gamma", "The family of the prior on the between-study standard deviation."
    )
    cluster_correlation: float | None = option(
        None, "The correlation of the sampling errors within a cluster, from 0 to below 1."
    )
    gradient: bool = option(False, "Also give each log Bayes factor's derivatives in both scales.")
    posterior: bool = option(
        False, "Also estimate the effect, the heterogeneity and the true effect of each study."
    )
    credible_level: float = option(0.95, "The probability of credible and prediction intervals.")
    cumulative: bool = option(False, "Also give the evidence after each study, in their order.")
    leave_one_out: bool = option(False, "Also give the evidence without each study.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_number("credible_level", 1e-6, 0.9999)
        if self.cluster_correlation is not None:
            self.require_number("cluster_correlation", 0, 0.999999)


def _method(columns: Columns, options: MetaAnalysisOptions) -> str:
    columns = meta_priors.with_default_scales(columns, options)
    sentence = (
        f"Model-averaged meta-analysis, measure {options.measure}, alternative "
        f"{options.alternative}, with {describe_prior(options.prior, columns)} on the effect and "
        f"{meta_priors.describe_heterogeneity(options.heterogeneity, columns)} on the "
        "between-study standard deviation."
    )
    if options.cluster_correlation is None:
        return sentence
    return f"{sentence} Clusters are combined at correlation {options.cluster_correlation:g}."


def _cost(shapes: Mapping[str, tuple[int, ...]], options: MetaAnalysisOptions) -> float:
    """Per study in groups of about ten. Much of the work is per group, so larger ones cost less."""
    one_sided = options.alternative != "two-sided"
    analysis = (20.0 if options.prior == "t" else 10.0) * (2 if one_sided else 1)
    interval = 8 * analysis * options.posterior
    whole = analysis * (3 if options.gradient else 1) + interval * (12 if one_sided else 3)
    return whole / 10 + (options.cumulative + options.leave_one_out) * (2 * analysis + interval)


ANALYSIS = Analysis(
    name="meta_analysis",
    parameter="Effect",
    scorer="evidax.analyses.meta.scoring.meta_analysis:score_meta_analysis",
    columns=(EFFECT, SE, CLUSTER, *meta_priors.COLUMNS),
    checks=meta_priors.CHECKS,
    options=MetaAnalysisOptions,
    result=MetaAnalysisResult,
    method=_method,
    validate=meta_priors.require_measure,
    cost=_cost,
    pools=True,
)


def meta_analysis(
    effect: ArrayLike,
    se: ArrayLike,
    *,
    group: ArrayLike | None = None,
    measure: Measure | None = None,
    alternative: Alternative = "two-sided",
    prior: EffectPrior | None = None,
    heterogeneity: HeterogeneityPrior | None = None,
    gradient: bool = False,
    posterior: bool = False,
    credible_level: float = 0.95,
    cumulative: bool = False,
    leave_one_out: bool = False,
    cluster: ArrayLike | None = None,
    cluster_correlation: float | None = None,
    drop_bad_rows: bool = False,
) -> Job[MetaAnalysisResult]:
    """Weigh four models of a set of studies: with an effect or not, heterogeneous or not.

    Args:
        effect: Each study's estimate.
        se: Its standard error.
        group: A label per study, for one meta-analysis per label. Without it, all are pooled.
        measure: What the effects are, which sets the default priors. Give it, or both priors.
        alternative: "greater" is effect > 0.
        prior: The prior on the effect. Its parameters may have one value per group.
        heterogeneity: The prior on the between-study standard deviation; likewise.
        gradient: Also give the derivatives of the log Bayes factors in both priors' scales.
        posterior: Also give medians and credible intervals of the effect and the heterogeneity,
            a prediction interval, and shrunken study effects.
        credible_level: The probability of those intervals.
        cumulative: Also give, per study, the evidence from it and the studies before it.
        leave_one_out: Also give, per study, the evidence from the others.
        cluster: A label per study. Within a group, those that share one are combined first.
        cluster_correlation: The correlation of the sampling errors within a cluster.
        drop_bad_rows: Leave bad studies out and count them. By default their group has no result.

    Publication bias and moderators are not modelled.

    >>> import evidax
    >>> result = evidax.meta_analysis([0.41, 0.12, 0.35, 0.28], [0.2, 0.15, 0.18, 0.1], measure="d")
    >>> print(result.bf_effect.round(2), result.bf_heterogeneity.round(2))
    10.54 0.5
    """
    if (cluster is None) != (cluster_correlation is None):
        missing = "cluster" if cluster is None else "cluster_correlation"
        raise ArgumentError(missing, "is required: cluster and cluster_correlation go together")
    choices, priors = meta_priors.split_priors(measure, prior, heterogeneity)
    options = MetaAnalysisOptions.among(locals(), **choices)
    columns = {"effect": effect, "se": se, "cluster": cluster, **priors}
    job = make_job(ANALYSIS, options, columns, group)
    # An infinite scale is a bad one, not a call for the default.
    stated = priors.keys() & {"scale", "heterogeneity_scale"}
    capped = {
        n: np.minimum(job.columns[n], LARGEST) for n in stated if np.isinf(job.columns[n]).any()
    }
    return replace(job, columns={**job.columns, **capped}) if capped else job


def known_answers() -> list[KnownAnswer]:
    effects = [1.0386, 0.4613, 0.9044, 1.0994, 0.5888], [0.0731, 0.3388, 0.4879, 0.1023, 0.4396]
    return [
        KnownAnswer(
            meta_analysis(*effects, measure="d", alternative="greater", prior=Cauchy(1.1926)),
            "log_bf_effect",
            6.54008961,
        )
    ]
