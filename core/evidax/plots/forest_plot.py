"""Each study's estimate and interval, and what they pool to."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from evidax.analyses.meta.spec import meta_analysis
from evidax.analyses.ttests.spec import ttest
from evidax.analyses.ttests.spec.effect_test import EffectOptions
from evidax.plots import canvas, estimates
from evidax.plots.batch import (
    Batch,
    Subject,
    asking,
    describe,
    evenly_spaced,
    from_job,
    omissions,
    take,
)
from evidax.spec.analysis import Analysis
from evidax.spec.columns import Floats, Indices
from evidax.spec.jobs import Job, make_job
from evidax.tables.scoring import Runner, run_here

_MOST_NAMED = 70  # lines that fit a page with their names
_MOST_RANKED = 2000  # lines that a printer tells apart without them
_RANKED_HEIGHT = 16  # the room that those take, in named lines
_MODELS = {
    "Fixed effect": "fixed_effect",
    "Random effects": "random_effect",
    "Model-averaged": "effect",
}
_NOTHING = np.full(3, np.nan)


class _Line(NamedTuple):
    kind: Literal["heading", "study", "pooled", "prediction"]
    name: str
    estimate: Floats = _NOTHING


def forest(
    analysis: Subject,
    /,
    *args: Any,
    labels: Iterable[Any] | None = None,
    ax: Axes | None = None,
    run: Runner = run_here,
    **kwargs: Any,
) -> Figure:
    """Draw each study's effect with its interval, and the pooled estimates below them.

    Args:
        analysis: `evidax.meta_analysis` or `evidax.meta_ttest`; or, to pool nothing,
            `evidax.ttest`, `evidax.binomial` or `evidax.correlation`.
        *args: That function's arguments.
        labels: A name for each study.
        ax: The axes to draw on; by default, those of a new figure.
        run: What scores the jobs. Pass a client's `run` to have a server do it.
        **kwargs: That function's keyword arguments.

    Studies that are too many to name are ranked by their effects. Several groups with too many
    studies get a line each, for their pooled estimate.
    """
    return draw(from_job(describe(analysis, suits, args, kwargs), labels, run), ax)


def suits(analysis: Analysis[Any]) -> bool:
    return analysis.takes("posterior")


def draw(batch: Batch, ax: Axes | None = None) -> Figure:
    job = batch.job
    if job.groups is not None and job.rows != 1 and job.studies + 5 * job.rows > _MOST_NAMED:
        lines, notes = _group_lines(batch)
        noun, total = "groups", job.rows
    else:
        lines, notes = _study_lines(batch)
        noun, total = "studies", job.studies

    ranked = [line.estimate for line in lines if line.kind == "study"]
    if len(ranked) <= _MOST_NAMED:
        ax = canvas.axes(ax, 1.3 + canvas.LINE_HEIGHT * len(lines), canvas.WIDTH + 0.5)
    else:
        known = np.array([row for row in ranked if not np.isnan(row).any()]).reshape(-1, 3)
        notes += omissions(total, len(ranked), len(known), noun)
        room = [_Line("heading", "")] * _RANKED_HEIGHT
        room[_RANKED_HEIGHT // 2] = _Line("heading", f"{len(known):,} {noun}, ranked")
        lines = room + [line for line in lines if line.kind != "study"]
        ax = canvas.axes(ax, 1.3 + canvas.LINE_HEIGHT * len(lines))
        _draw_ranked(ax, known)
    _draw_named(ax, lines)
    estimates.mark_null(ax, job)
    ax.set_xlabel(estimates.effect_title(job))
    return canvas.finish(ax, notes + _restriction(job))


def _study_lines(batch: Batch) -> tuple[list[_Line], list[str]]:
    job, level = batch.job, estimates.level(batch.job)
    shown = evenly_spaced(job.studies, _MOST_RANKED)
    places = shown if job.groups is None else job.groups.positions[shown]
    alone = _each_alone(job, shown, batch.run)
    studies = [_Line("study", batch.study_name(p), e) for p, e in zip(places, alone.T, strict=True)]
    note = f"Studies: two-sided posterior medians and {level} credible intervals."
    if job.analysis.takes("heterogeneity"):
        note = f"Studies: estimates and {level} confidence intervals."
    if job.groups is None:
        return studies, [note]

    result = batch.run(asking(job, posterior=True))
    lines = []
    for row in range(job.rows):
        lines += [_Line("heading", batch.row_name(row))] if job.rows > 1 else []
        lines += studies[job.groups.starts[row] : job.groups.starts[row + 1]]
        lines += _pooled_lines(job, result, row)
    return lines, [note, f"Pooled: posterior medians and {level} credible intervals."]


def _group_lines(batch: Batch) -> tuple[list[_Line], list[str]]:
    lines = []
    for job, rows in batch.sample(_MOST_RANKED):
        pooled = estimates.posterior(batch.run(asking(job, posterior=True)))
        lines += [_Line("study", batch.row_name(r), e) for r, e in zip(rows, pooled.T, strict=True)]
    averaged = "model-averaged " if batch.job.analysis.takes("heterogeneity") else ""
    level = estimates.level(batch.job)
    return lines, [f"Each group’s {averaged}posterior median and {level} credible interval."]


def _each_alone(job: Job[Any], studies: Indices, run: Runner) -> Floats:
    """What each study says by itself, on either side of the null."""
    options: Any = job.options
    if job.analysis.takes("heterogeneity"):
        effect, se = job.columns["effect"][studies], job.columns["se"][studies]
        valid = meta_analysis.EFFECT.accepts(effect) & meta_analysis.SE.accepts(se)
        reach = ndtri((1 + options.credible_level) / 2) * np.where(valid, se, np.nan)
        return np.where(valid, effect, np.nan) + np.outer([0, -1, 1], reach)
    if job.groups is not None:
        group = np.searchsorted(job.groups.starts, studies, "right") - 1
        columns = {
            column.name: job.columns[column.name][group if column.is_setting else studies]
            for column in job.analysis.columns
        }
        shared = {field.name: getattr(options, field.name) for field in fields(EffectOptions)}
        job = make_job(ttest.ANALYSIS, ttest.TTestOptions(**shared), columns)
    else:
        job = take(job, studies)
    whole_line = {"alternative": "two-sided", "interval": None, "null_interval": None}
    return estimates.posterior(run(asking(job, posterior=True, **whole_line)))


def _pooled_lines(job: Job[Any], result: Any, row: int) -> Iterator[_Line]:
    if not job.analysis.takes("heterogeneity"):
        yield _Line("pooled", "Common effect", estimates.posterior(result)[:, row])
        return
    for name, model in _MODELS.items():
        yield _Line("pooled", name, estimates.posterior(result, model)[:, row])
    ends = [np.ravel(end)[row] for end in (result.prediction_lower, result.prediction_upper)]
    yield _Line("prediction", "Prediction interval", np.array([np.mean(ends), *ends]))


def _restriction(job: Job[Any]) -> list[str]:
    options: Any = job.options
    if job.groups is None or getattr(options, "null_interval", None):
        return []
    if getattr(options, "interval", None) is None and options.alternative == "two-sided":
        return []
    return ["Pooled estimates allow only the effects of the alternative."]


def _draw_ranked(ax: Axes, known: Floats) -> None:
    centre, lower, upper = known[np.argsort(known[:, 0])].T
    heights = np.linspace(-0.3, _RANKED_HEIGHT - 1, len(known))
    width = min(1.0, 150 / max(len(known), 1))
    ax.hlines(heights, lower, upper, color=canvas.BLUE, alpha=0.55, linewidth=width)
    ax.plot(centre, heights, "o", color=canvas.INK, markersize=1.6, markeredgewidth=0)


def _draw_named(ax: Axes, lines: Sequence[_Line]) -> None:
    widths = [np.ptp(line.estimate) for line in lines if line.kind == "study"]
    narrowest = min((width for width in widths if width > 0), default=1.0)
    for y, (kind, _, (centre, lower, upper)) in enumerate(lines):
        if np.isnan(centre):
            continue
        if kind == "study":  # a square's area shows the study's precision
            size = max(2.5, 7.5 * narrowest / max(upper - lower, narrowest))
            ax.plot([lower, upper], [y, y], color=canvas.INK, linewidth=1)
            ax.plot(centre, y, "s", color=canvas.INK, markersize=size)
        elif kind == "pooled":
            corners = [lower, centre, upper, centre], [y, y - 0.33, y, y + 0.33]
            ax.fill(*corners, color=canvas.BLUE, linewidth=0.8, zorder=2)
        else:
            ax.plot([lower, upper], [y, y], "|-", color=canvas.BLUE, linewidth=1.2)
    canvas.name_lines(ax, [line.name for line in lines], [_value(line) for line in lines])
    for label, line in zip(ax.get_yticklabels(), lines, strict=True):
        if line.kind == "heading" and any(other.kind == "study" for other in lines):
            label.set_fontweight("bold")
        elif line.kind in ("pooled", "prediction"):
            label.set_color(canvas.BLUE)


def _value(line: _Line) -> str:
    text = "" if line.kind == "heading" else estimates.written(*line.estimate)
    return text[max(0, text.find("[")) :] if line.kind == "prediction" else text
