"""Model-averaged meta-analysis of estimates and their standard errors, on two levels or three."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evidax.analyses.meta.spec import priors as meta_priors
from evidax.analyses.meta.spec.measures import Measure, PriorSet
from evidax.analyses.meta.spec.result import MetaAnalysisResult
from evidax.analyses.meta.spec.shared import MetaOptions, options_and_priors
from evidax.spec.analysis import Analysis
from evidax.spec.columns import NOT_GIVEN, Column, Columns, Floats
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import Alternative, option
from evidax.spec.priors import Cauchy, EffectPrior, HeterogeneityPrior
from evidax.spec.problems import ArgumentError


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
    "A label that dependent estimates share, such as their paper, for a model of three levels.",
    typical=NOT_GIVEN,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
    is_label=True,
)


@dataclass(frozen=True, kw_only=True)
class MetaAnalysisOptions(MetaOptions):
    # In a job it is None just where there are no clusters.
    cluster_correlation: float | None = option(
        None, "The correlation of the sampling errors within a cluster, from 0 (the default) to 1."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cluster_correlation is not None:
            self.require_number("cluster_correlation", 0, 0.999999)

    @property
    def is_clustered(self) -> bool:
        return self.cluster_correlation is not None

    def describe(self, columns: Columns) -> str:
        if not self.is_clustered:
            return super().describe(columns)
        return (
            f"{super().describe(columns)} There are three levels, with a uniform prior on the "
            "share of the heterogeneity's variance that lies between clusters, and sampling "
            f"errors correlated at {self.cluster_correlation:g} within a cluster."
        )


def settle(options: MetaAnalysisOptions, columns: Columns) -> tuple[Any, Columns]:
    if not options.is_clustered and (columns["cluster"] < NOT_GIVEN).any():
        options = replace(options, cluster_correlation=0.0)
    return options, meta_priors.with_defaults(columns, options)


def correlation_option(cluster: Any, cluster_correlation: Any) -> Any:
    """The value of the option, from a library function's arguments."""
    if cluster is None and cluster_correlation:
        raise ArgumentError("cluster", "is required with a cluster_correlation")
    return None if cluster is None else cluster_correlation


def cost(shapes: Mapping[str, tuple[int, ...]], options: MetaAnalysisOptions) -> float:
    """Per study in groups of about ten. Much of the work is per group, so larger ones cost less."""
    one_sided = options.alternative != "two-sided"
    analysis = (20.0 if options.prior == "t" else 10.0) * (2 if one_sided else 1)
    analysis *= 15 if options.is_clustered else 1
    interval = 4 * analysis * options.posterior
    whole = analysis * (3 if options.gradient else 1) + interval * (12 if one_sided else 2)
    return whole / 10 + (options.cumulative + options.leave_one_out) * (2 * analysis + interval)


ANALYSIS = Analysis(
    name="meta_analysis",
    parameter="Effect",
    scorer="evidax.analyses.meta.scoring.meta_analysis:score_meta_analysis",
    columns=(EFFECT, SE, CLUSTER, *meta_priors.COLUMNS),
    checks=meta_priors.CHECKS,
    options=MetaAnalysisOptions,
    result=MetaAnalysisResult,
    method=lambda columns, options: f"Model-averaged meta-analysis, {options.describe(columns)}",
    settle=settle,
    validate=meta_priors.require_measure,
    cost=cost,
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
    prior_set: PriorSet = "standard",
    prior_probability_effect: float = 0.5,
    prior_probability_heterogeneity: float = 0.5,
    gradient: bool = False,
    posterior: bool = False,
    per_study: bool | None = None,
    credible_level: float = 0.95,
    cumulative: bool = False,
    leave_one_out: bool = False,
    cluster: ArrayLike | None = None,
    cluster_correlation: float = 0,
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
        prior_set: "cochrane" has the default priors that were fitted to the Cochrane database.
        prior_probability_effect: The prior probability that there is an effect.
        prior_probability_heterogeneity: That of heterogeneity. 0 and 1 choose one kind of model.
        gradient: Also give the derivatives of the log Bayes factors in both priors' scales.
        posterior: Also give medians and credible intervals of the effect, τ and I², and a
            prediction interval.
        per_study: Also give each study's weight and shrunken effect. By default they come with
            `posterior`.
        credible_level: The probability of the intervals.
        cumulative: Also give, per study, the evidence from it and the studies before it.
        leave_one_out: Also give, per study, the evidence from the others.
        cluster: A label per study, such as its paper, for a model of three levels.
        cluster_correlation: The correlation of the sampling errors within a cluster.
        drop_bad_rows: Leave bad studies out and count them. By default their group has no result.

    Publication bias is not modelled. For 2×2 tables see `meta_counts`, and for moderators
    `meta_regression`.

    >>> import evidax
    >>> result = evidax.meta_analysis([0.41, 0.12, 0.35, 0.28], [0.2, 0.15, 0.18, 0.1], measure="d")
    >>> print(result.bf_effect.round(2), result.bf_heterogeneity.round(2))
    10.54 0.5
    """
    correlation = correlation_option(cluster, cluster_correlation)
    options, priors = options_and_priors(
        MetaAnalysisOptions, locals(), cluster_correlation=correlation
    )
    columns = {"effect": effect, "se": se, "cluster": cluster, **priors}
    return make_job(ANALYSIS, options, columns, group)


def known_answers() -> list[KnownAnswer]:
    effects = [1.0386, 0.4613, 0.9044, 1.0994, 0.5888], [0.0731, 0.3388, 0.4879, 0.1023, 0.4396]
    return [
        KnownAnswer(
            meta_analysis(*effects, measure="d", alternative="greater", prior=Cauchy(1.1926)),
            "log_bf_effect",
            6.54008961,
        )
    ]
