"""The prior and the posterior density of an effect.

A prior that is a spike at δ makes an analysis's Bayes factor the likelihood ratio of δ to the
null. So the likelihood comes from the analysis itself, and the posterior is the prior times that
ratio, over the Bayes factor of the whole prior.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats
from scipy.interpolate import CubicSpline

from evidax.plots import canvas, estimates
from evidax.plots.batch import (
    MOST_CURVES,
    Batch,
    Subject,
    asking,
    describe,
    from_job,
    omissions,
    take,
)
from evidax.plots.evidence_axis import written
from evidax.tables.scoring import Runner, run_here
from evidax.vocabulary import effect_prior
from evidax.vocabulary.columns import Floats
from evidax.vocabulary.effect_test import EffectOptions
from evidax.vocabulary.jobs import Job

ANALYSES = ("ttest", "meta_ttest", "meta_analysis")
_NODES = 48  # at which the likelihood is scored; its log is smooth, so a spline fills in
_SMOOTH = 400  # points of a drawn curve
_SPIKE = 1e-3  # the spike's width in units of the credible interval's, which errs by its square


class _Prior(NamedTuple):
    """Student's t, cut down to an interval."""

    df: float
    location: float
    scale: float
    lower: float
    upper: float

    def log_density(self, effects: Floats) -> Floats:
        ends = (np.array([self.lower, self.upper]) - self.location) / self.scale
        mass = np.ptp(stats.t.cdf(-ends if ends[0] > 0 else ends, self.df))  # from the near tail
        whole = stats.t.logpdf(effects, self.df, self.location, self.scale)
        return np.asarray(whole - np.log(mass))


def prior_posterior(
    analysis: Subject,
    /,
    *args: Any,
    labels: Iterable[Any] | None = None,
    ax: Axes | None = None,
    run: Runner = run_here,
    **kwargs: Any,
) -> Figure:
    """Draw the effect's prior density under the alternative, and each result's posterior.

    Args:
        analysis: `evidax.ttest`, `evidax.meta_ttest` or `evidax.meta_analysis`.
        *args: That function's arguments.
        labels: A name for each study.
        ax: The axes to draw on; by default, those of a new figure.
        run: What scores the jobs. Pass a client's `run` to have a server do it.
        **kwargs: That function's keyword arguments.
    """
    return draw(from_job(describe(analysis, ANALYSES, args, kwargs), labels, run), ax)


def draw(batch: Batch, ax: Axes | None = None) -> Figure:
    ax = canvas.axes(ax)
    ax.set(xlabel=estimates.effect_title(batch.job), ylabel="Density")
    entries: list[tuple[Artist, str]] = []
    notes, drawn = [], 0
    for job, rows in batch.sample():  # these analyses have one job
        null_interval = getattr(job.options, "null_interval", None)
        if null_interval is not None:  # the posterior is then that of the whole prior
            job = asking(job, null_interval=None, alternative="two-sided")
            band = ax.axvspan(*np.clip(null_interval, -1e6, 1e6), color="0.9", lw=0, zorder=0)
            entries.append((band, "Null interval"))
        result = batch.run(asking(job, posterior=True))
        summary = estimates.posterior(result)
        scored = np.flatnonzero(summary[2] > summary[1])
        if not len(scored):
            continue
        log_bf = next(iter(result.values().values()))[scored]
        scales = getattr(result, "prior_scale", job.columns["scale"])[scored]
        job, summary = take(job, scored), summary[:, scored]
        priors = _priors(job, scales)
        window = _window(priors, summary)
        effects, logs = _log_posteriors(job, batch.run, priors, summary, log_bf, window)
        names = [batch.row_name(row) for row in rows[scored]]
        complete = np.flatnonzero(~np.isnan(logs).any(1))
        drawn = len(complete)
        entries += _draw_priors(ax, priors, window)
        for index, row in enumerate(complete):
            (line,) = ax.plot(effects[row], np.exp(logs[row]), **canvas.curve_style(index, drawn))
            if canvas.is_few(drawn) or index == 0:
                named = batch.rows > 1 and canvas.is_few(drawn)
                entries.append((line, names[row] if named else "Posterior"))
        if drawn == 1:
            (row,) = complete
            entries.append(_shade(ax, effects[row], np.exp(logs[row]), summary[:, row], job))
            evidence = "" if null_interval else f"; Bayes factor {written(log_bf[row])}"
            notes.append(f"Median {estimates.written(*summary[:, row])}{evidence}.")
        ax.set_xlim(window + 0.02 * np.ptp(window) * np.array([-1, 1]))
    ax.axvline(0, color=canvas.GREY, linewidth=0.7, zorder=1)
    ax.set_ylim(bottom=0)
    canvas.legend(ax, entries)
    if batch.job.analysis.name == "meta_analysis":
        notes.append("Averaged over the fixed-effect and the random-effects model.")
    notes += omissions(batch.rows, min(batch.rows, MOST_CURVES), drawn, batch.noun)
    return canvas.finish(ax, notes)


def _priors(job: Job[Any], scales: Floats) -> list[_Prior]:
    options: Any = job.options
    hypothesis = EffectOptions(
        alternative=options.alternative, interval=getattr(options, "interval", None)
    )
    dfs = effect_prior.student_df(options.prior, job.columns["prior_df"])
    return [
        _Prior(df, location, scale, *hypothesis.posterior_support)
        for df, location, scale in zip(dfs, job.columns["location"], scales, strict=True)
    ]


def _window(priors: list[_Prior], summary: Floats) -> Floats:
    """Effects that hold the posteriors, and the prior's centre unless they would vanish then."""
    _, lower, upper = summary
    ends = np.array([(lower - 0.6 * (upper - lower)).min(), (upper + 0.6 * (upper - lower)).max()])
    bulk = np.array([p.location + 1.5 * p.scale * np.array([-1, 1]) for p in priors])
    bulk = np.clip([*bulk.flat, 0], *(ends + 3 * np.ptp(ends) * np.array([-1, 1])))
    window = min(ends[0], bulk.min()), max(ends[1], bulk.max())
    return np.asarray(np.clip(window, priors[0].lower, priors[0].upper))


def _log_posteriors(
    job: Job[Any],
    run: Runner,
    priors: list[_Prior],
    summary: Floats,
    log_bf: Floats,
    window: Floats,
) -> tuple[Floats, Floats]:
    """For each row, effects that crowd around its median, and its log density at them."""
    median, width = summary[0, :, None], (summary[2] - summary[1])[:, None]
    ends = np.arcsinh((window - median) / width)

    def effects(points: int) -> Floats:
        return np.asarray(median + width * np.sinh(np.linspace(*ends.T, points, axis=1)))

    spikes = take(job, np.arange(job.rows).repeat(_NODES))
    settings = {
        "location": effects(_NODES).ravel(),
        "scale": np.maximum(_SPIKE * width, effect_prior.SCALE.lower).repeat(_NODES),
        "prior_df": np.zeros(spikes.rows),
    }
    spikes = replace(spikes, columns={**spikes.columns, **settings})
    result = run(asking(spikes, prior="normal", alternative="two-sided", interval=None))
    ratios = next(iter(result.values().values())).reshape(-1, _NODES) - log_bf[:, None]

    known = np.isfinite(ratios).all(1, keepdims=True)
    spline = CubicSpline(np.linspace(0, 1, _NODES), np.where(known, ratios, 0), axis=1)
    drawn = effects(_SMOOTH)
    log_priors = np.array([prior.log_density(x) for prior, x in zip(priors, drawn, strict=True)])
    return drawn, np.where(known, spline(np.linspace(0, 1, _SMOOTH)) + log_priors, np.nan)


def _draw_priors(ax: Axes, priors: list[_Prior], window: Floats) -> list[tuple[Artist, str]]:
    for prior in dict.fromkeys(priors):
        peak = prior.location + prior.scale * np.linspace(-4, 4, 41)  # however narrow it is
        effects = np.union1d(np.linspace(*window, _SMOOTH), np.clip(peak, *window))
        density = np.exp(prior.log_density(effects))
        (line,) = ax.plot(effects, density, color=canvas.INK, lw=1.2, ls=(0, (3, 2)), zorder=3)
    return [(line, "Prior")]


def _shade(
    ax: Axes, effects: Floats, density: Floats, summary: Floats, job: Job[Any]
) -> tuple[Artist, str]:
    inside = np.linspace(summary[1], summary[2], _SMOOTH)
    area = ax.fill_between(
        inside, np.interp(inside, effects, density), color=canvas.BLUE, alpha=0.15, lw=0
    )
    return area, f"{estimates.level(job)} credible interval"
