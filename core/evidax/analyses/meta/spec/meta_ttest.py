"""The meta-analytic t test: one effect common to all studies."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike

from evidax.analyses.ttests.spec import ttest
from evidax.analyses.ttests.spec.effect_prior import split_prior
from evidax.analyses.ttests.spec.effect_test import EffectOptions, EffectResult
from evidax.spec.analysis import Analysis
from evidax.spec.columns import Columns, Floats
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import Alternative, option
from evidax.spec.pooling import PooledOptions, PooledResult
from evidax.spec.priors import Cauchy, EffectPrior
from evidax.spec.regions import Interval
from evidax.spec.results import output

_TABLE_COST = 1.0  # microseconds to tabulate and add up one study


@dataclass(frozen=True, kw_only=True)
class MetaTTestOptions(PooledOptions, EffectOptions):
    cumulative: bool = option(False, "Also give the log Bayes factor after each study in turn.")
    leave_one_out: bool = option(False, "Also give the log Bayes factor without each study.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MetaTTestResult(PooledResult, EffectResult):
    cumulative_log_bf10: Floats | None = output(
        "log_bf10 of this study and those before it in its group, with cumulative.", per_study=True
    )
    leave_one_out_log_bf10: Floats | None = output(
        "log_bf10 of the other studies in its group, with leave_one_out.", per_study=True
    )


def _method(columns: Columns, options: MetaTTestOptions) -> str:
    return f"Meta-analytic t test of one common effect, {options.describe(columns)}."


def _cost(shapes: Mapping[str, tuple[int, ...]], options: MetaTTestOptions) -> float:
    """As if each study were a group of its own, which is the dearest case."""
    return (1 + options.cumulative + options.leave_one_out) * (_TABLE_COST + options.cost)


ANALYSIS = Analysis(
    name="meta_ttest",
    scorer="evidax.analyses.meta.scoring.meta_ttest:score_meta_ttest",
    columns=ttest.ANALYSIS.columns,
    checks=ttest.ANALYSIS.checks,
    options=MetaTTestOptions,
    result=MetaTTestResult,
    method=_method,
    cost=_cost,
    pools=True,
)


def meta_ttest(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    group: ArrayLike | None = None,
    alternative: Alternative = "two-sided",
    prior: EffectPrior = Cauchy(),
    interval: Interval | None = None,
    null_interval: Interval | None = None,
    gradient: bool = False,
    location_gradient: bool | None = None,
    posterior: bool = False,
    credible_level: float = 0.95,
    cumulative: bool = False,
    leave_one_out: bool = False,
    drop_bad_rows: bool = False,
) -> Job[MetaTTestResult]:
    """The Bayes factor for one standardised effect common to several t tests, by exact likelihood.

    Args:
        t: Each study's t statistic.
        n1: The number of observations or pairs, or the size of group 1.
        n2: The size of group 2. Absent or 0 for a one-sample or paired test.
        group: A label per study. Each distinct one gets a result, in order of first appearance.
            Without it, all studies are pooled.
        alternative: As in `ttest`, like `interval`, `null_interval`, `posterior` and
            `credible_level`.
        prior: A Cauchy, Normal or StudentT prior. Its parameters may differ by group.
        gradient: Also give `dlog_bf10_dscale`.
        location_gradient: Also give `dlog_bf10_dlocation`. By default it comes with `gradient`.
        cumulative: Also give `cumulative_log_bf10`, a value per study in the order given.
        leave_one_out: Also give `leave_one_out_log_bf10`, a value per study.
        drop_bad_rows: Leave bad studies out, and count them in `dropped`. By default a bad study
            gives its group NaN and a `status` that names the cause.

    >>> import evidax
    >>> t, n = [-0.15, 2.39, 2.42, 2.43], [100, 150, 97, 99]
    >>> print(evidax.meta_ttest(t, n, alternative="greater", prior=evidax.Cauchy(1)).bf10.round(2))
    38.68
    """
    family, settings = split_prior(prior)
    options = MetaTTestOptions.among(
        locals(),
        prior=family,
        location_gradient=gradient if location_gradient is None else location_gradient,
    )
    return make_job(ANALYSIS, options, {"t": t, "n1": n1, "n2": n2, **settings}, group)


def known_answers() -> list[KnownAnswer]:
    bem = [-0.15, 2.39, 2.42, 2.43], [100, 150, 97, 99]
    return [
        KnownAnswer(
            meta_ttest(*bem, alternative="greater", prior=Cauchy(1)),
            "log_bf10",
            math.log(38.682476),
        )
    ]
