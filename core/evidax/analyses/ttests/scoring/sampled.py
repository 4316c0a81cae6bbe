"""The t test by NUTS: Theorem 1, with the posterior probabilities measured by sampling."""

import numpy as np
from jax import Array

from evidax.analyses.ttests.kernels.effect_posterior import StudentPrior
from evidax.analyses.ttests.scoring import informed
from evidax.analyses.ttests.spec.ttest import TTestOptions
from evidax.engine.batching import batched
from evidax.engine.screening import first_causes
from evidax.sampling import nuts
from evidax.sampling.counting import Counted, join
from evidax.spec.columns import Columns, Floats
from evidax.spec.hypotheses.walls import Region, cell_of
from evidax.spec.jobs import Scores
from evidax.spec.regions import EMPTY, LOG_CONCLUSIVE, SUMMARY_FIELDS, WHOLE_LINE, Interval
from evidax.spec.sampling import NO_HITS

MODEL = nuts.Shipped("evidax.analyses.ttests.kernels.model:ttest", "delta")


def score(columns: Columns, options: TTestOptions) -> Scores:
    rows = informed.t_tests(columns, options)
    *alternative, null = options.regions
    hypotheses = [alternative] if null == EMPTY else [alternative, [null]]
    events = [_region(intervals) for intervals in hypotheses]
    (t, n1, n2), (location, scale, df) = rows.data, rows.prior
    df = np.full_like(df, np.inf) if options.prior == "normal" else df
    data = {"t": t, "n1": n1, "n2": n2, "scale": scale, "location": location, "df": df}
    summaries = np.full((len(t), len(SUMMARY_FIELDS)), np.nan)
    support = _region([options.posterior_support]) if options.posterior else None

    def count_row(row: int) -> Counted:
        study = {name: values[row] for name, values in data.items()}
        counted, draws = nuts.measure(MODEL, study, events, options, support)
        if draws is not None:
            summaries[row] = *np.quantile(draws, options.levels), np.mean(draws > 0)
        return counted

    counted = join(map(count_row, range(len(t))))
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
        fields |= dict(zip(SUMMARY_FIELDS, summaries.T, strict=True))
    unmeasured = np.isnan(value) | (np.isnan(summaries[:, 0]) & options.posterior)
    return Scores(fields, first_causes({**counted.faults(), NO_HITS: unmeasured}))


def _region(intervals: list[Interval]) -> Region:
    ends = (np.array([lower, -upper]) for lower, upper in intervals if lower < upper)
    rows = np.array([[1.0], [-1.0]])
    return Region(tuple(cell_of(rows, bounds)[np.isfinite(bounds)] for bounds in ends))


def _log_prior_probability(rows: informed.Rows, regions: list[Interval]) -> Floats:
    whole, *parts = (
        _log_mass(*rows.prior, interval=np.array(region))
        for region in (WHOLE_LINE, *regions)
        if region != EMPTY
    )
    return np.asarray(np.logaddexp.reduce(parts) - whole)


@batched(informed.SIZES[:1], shared=("interval",))
def _log_mass(*prior: Array, interval: Array) -> Array:
    truncated = StudentPrior(*prior).within(interval)
    return truncated.log_mass() + truncated.log_anchor_density()
