"""Estimates of an effect with their intervals, as arrays of shape (3, rows)."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from evidax.analyses.meta.spec.result import MetaAnalysisResult
from evidax.plots.canvas import GREY, number
from evidax.spec.columns import Floats
from evidax.spec.jobs import Job

_MEASURES = {"d": "Cohen’s d", "fisher-z": "Fisher’s z", "log-odds-ratio": "Log odds ratio"}


def posterior(result: Any, of: str = "effect") -> Floats:
    """The median, and the ends of the credible interval. A meta-analysis has several."""
    if isinstance(result, MetaAnalysisResult):
        names = [f"{of}_median", f"{of}_lower", f"{of}_upper"]
    else:
        names = ["posterior_median", "credible_lower", "credible_upper"]
    return np.array([np.ravel(getattr(result, name)) for name in names])


def written(centre: float, lower: float, upper: float) -> str:
    """Such as "0.31 [0.12, 0.50]", with as many decimals as the interval's width calls for."""
    if math.isnan(centre + lower + upper):
        return "no result"
    decimals = max(2, 1 - math.floor(math.log10(upper - lower))) if upper > lower else 2
    pattern = f".{decimals}f" if decimals < 8 and abs(centre) + upper - lower < 1e6 else ".4g"
    return "{} [{}, {}]".format(*(number(value, pattern) for value in (centre, lower, upper)))


def level(job: Job[Any]) -> str:
    options: Any = job.options
    return f"{100 * options.credible_level:.6g}%"


def mark_null(ax: Axes, job: Job[Any]) -> None:
    """A line at the null value, unless the rows differ in it."""
    nulls = np.unique(job.columns.get("null", 0.0))
    if len(nulls) == 1:
        ax.axvline(nulls[0], color=GREY, linewidth=0.7, zorder=1)


def effect_title(job: Job[Any]) -> str:
    return _MEASURES.get(getattr(job.options, "measure", ""), job.analysis.parameter)
