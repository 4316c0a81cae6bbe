"""The t test by NUTS: Theorem 1, with the posterior probabilities counted among the draws."""

import numpy as np
from jax import Array

from evidax.analyses import informed, nuts
from evidax.analyses.batching import batched
from evidax.kernels.effect_posterior import Prior
from evidax.vocabulary.catalog.ttest import TTestOptions
from evidax.vocabulary.columns import Columns, Floats, Mask
from evidax.vocabulary.effect_test import EMPTY, LOG_CONCLUSIVE, WHOLE_LINE, Interval
from evidax.vocabulary.jobs import Scores


def score(columns: Columns, options: TTestOptions) -> Scores:
    rows = informed.t_tests(columns, options)
    *alternative, null = options.regions
    hypotheses = [alternative] if null == EMPTY else [alternative, [null]]
    summaries = np.full((len(columns["t"]), len(informed.SUMMARY_FIELDS)), np.nan)

    def events(draws: Floats, row: int) -> list[Mask]:
        effects = draws[..., 0]
        supported = effects[_within(effects, [options.posterior_support])]
        if options.posterior and supported.size:
            summaries[row] = *np.quantile(supported, options.levels), np.mean(supported > 0)
        return [_within(effects, regions) for regions in hypotheses]

    (t, n1, n2), (location, scale, df) = rows.data, rows.prior
    df = np.full_like(df, np.inf) if options.prior == "normal" else df
    counted = nuts.count_ttest(t, n1, n2, scale, location, df, events, options)
    gains = [
        log_posterior - _log_prior_probability(rows, regions)
        for log_posterior, regions in zip(counted.log_probability.T, hypotheses, strict=True)
    ]
    two_sided = rows.log_bayes_factor(WHOLE_LINE)
    value = two_sided + gains[0] if null == EMPTY else gains[0] - gains[1]
    # The errors of two counts add up where one event is the other's complement, and else to less.
    fields = {"log_bf10": value, "mc_error": counted.mc_error.sum(1), **counted.diagnostics}
    if options.sign:
        fields["other_way"] = 1.0 * ((value < -LOG_CONCLUSIVE) & (two_sided > LOG_CONCLUSIVE))
    if options.posterior:
        fields |= dict(zip(informed.SUMMARY_FIELDS, summaries.T, strict=True))
    return Scores(fields, counted.problems(complement=False))


def _within(effects: Floats, regions: list[Interval]) -> Mask:
    return np.asarray(
        np.any([(effects > lower) & (effects < upper) for lower, upper in regions], 0)
    )


def _log_prior_probability(rows: informed.Rows, regions: list[Interval]) -> Floats:
    whole, *parts = (
        _log_mass(*rows.prior, interval=np.array(region))
        for region in (WHOLE_LINE, *regions)
        if region != EMPTY
    )
    return np.asarray(np.logaddexp.reduce(parts) - whole)


@batched(informed.SIZES[:1], shared=("interval",))
def _log_mass(*prior: Array, interval: Array) -> Array:
    truncated = Prior(*prior).within(interval)
    return truncated.log_mass() + truncated.log_anchor_density()
