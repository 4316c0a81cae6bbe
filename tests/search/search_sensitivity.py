"""`sensitivity` against a dense curve from the analysis itself, which has a search of its own.

What can go wrong here is a missed turn or crossing, or one that is not found closely.
"""

import warnings
from collections import defaultdict

import numpy as np

import evidax
from evidax.analyses.meta.spec.result import FACTORS
from tests.search.harness import worst
from tests.support import log_uniform

ROWS, DENSE = 600, 150
SIDES = ("two-sided", "greater", "less")
BOUNDS = {
    ("extremes: how far any scale beats them", "a dense curve"): 1e-7,
    ("intervals: how far any misplaced scale is from the threshold", "a dense curve"): 1e-7,
    ("log Bayes factor at the extremes", "the analysis"): 1e-7,
    ("log Bayes factor at the ends of intervals", "the threshold"): 1e-7,
    ("rows without a result", "the analysis"): 0,
}


def subjects(rng, rows):
    """An analysis, its arguments, the keywords that give it a scale, and the field to follow."""
    n = np.round(log_uniform(rng, 4, 1e6, rows))
    t = rng.choice([-1, 1], rows) * log_uniform(rng, 0.3, rng.choice([5, 50], rows))
    location = rng.normal(0, log_uniform(rng, 0.03, 3, rows))
    sizes = rng.integers(1, 12, rows // 2)
    group = np.repeat(np.arange(len(sizes)), sizes)
    se = log_uniform(rng, 0.01, 0.5, len(group))
    mean, tau = rng.normal(0, 0.4, len(sizes)), log_uniform(rng, 0.003, 0.5, len(sizes))
    effect = rng.normal(mean[group], np.hypot(se, tau[group]))

    def prior(family, centre, **others):
        return lambda scale: {"prior": family(scale=scale, location=centre), **others}

    def plain(scale):
        return {"scale": scale}

    for side in SIDES[:2]:
        yield "ttest", (t, n), prior(evidax.Cauchy, 0, alternative=side), None
    for family in (evidax.Cauchy, evidax.Normal):
        yield "ttest", (t, n), prior(family, location, alternative=str(rng.choice(SIDES))), None
    yield "regression", (t**2 / (t**2 + n), n + 9, rng.integers(1, 9, rows)), plain, None
    yield "anova_from_f", (t**2, rng.integers(2, 9, rows), n), plain, None
    yield "correlation", (t / np.sqrt(t**2 + n), n), plain, None
    yield "meta_ttest", (effect / se, np.ceil(se**-2)), prior(evidax.Cauchy, 0, group=group), None
    for family in (evidax.Cauchy, evidax.Normal):
        keywords = prior(family, location[: len(sizes)], group=group, measure="d")
        for field in FACTORS[1:]:
            yield "meta_analysis", (effect, se), keywords, field


def checks(name, arguments, keywords, field, options):
    """An error for each row, in the order of `BOUNDS`."""
    result = evidax.sensitivity(name, *arguments, **keywords(0.5), bayes_factor=field, **options)

    def at(scale):
        scored = getattr(evidax, name)(*arguments, **keywords(scale))
        return getattr(scored, result.options.bayes_factor)

    def relative(difference, size):
        return np.fmax(difference / np.maximum(1, abs(size)), 0)

    edges = options["lowest_scale"], options["highest_scale"]
    scales = np.geomspace(*edges, DENSE)
    dense = np.stack([at(scale) for scale in scales], 1)
    extremes = (result.log_bf_max, result.scale_at_max), (result.log_bf_min, result.scale_at_min)
    yield np.maximum(
        relative(dense.max(1) - result.log_bf_max, result.log_bf_max),
        relative(result.log_bf_min - dense.min(1), result.log_bf_min),
    )

    misplaced, missed = [], []
    for intervals, sign, threshold in (
        (result.above, 1, np.log(options["upper_threshold"])),
        (result.below, -1, np.log(options["lower_threshold"])),
    ):
        inside = ((scales >= intervals[..., :1]) & (scales <= intervals[..., 1:])).any(1)
        misplaced.append((np.where(inside, -sign, sign) * (dense - threshold)).max(1))
        for ends in intervals.reshape(len(dense), -1).T:
            is_crossing = (ends > edges[0]) & (ends < edges[1])
            missed.append(is_crossing * abs(at(np.where(is_crossing, ends, 0.5)) - threshold))
    yield np.fmax(np.max(misplaced, 0), 0) * result.ok
    yield np.max([relative(abs(at(scale) - value), value) for value, scale in extremes], 0)
    yield np.fmax(np.max(missed, 0), 0)
    yield ~result.ok & np.isfinite(dense).all(1)


def run(rng, effort):
    found = defaultdict(list)
    for name, arguments, keywords, field in subjects(rng, int(ROWS * effort)):
        widest = (1e-4, 2) if name == "correlation" else (1e-4, 100)
        for lowest, highest in ((0.01, 2), widest):
            options = {
                "lowest_scale": lowest,
                "highest_scale": highest,
                "upper_threshold": float(rng.choice([1.1, 3, 10])),
                "lower_threshold": float(rng.choice([0.1, 1 / 3, 0.9])),
            }
            with warnings.catch_warnings(action="ignore", category=evidax.StatusWarning):
                errors = list(checks(name, arguments, keywords, field, options))
            case = f"{name} {field or ''} {list(options.values())}"
            for key, by_row in zip(BOUNDS, errors, strict=True):
                found[key] += [(error, f"{case} row {row}") for row, error in enumerate(by_row)]
    for key, bound in BOUNDS.items():
        errors, cases = zip(*found[key], strict=True)
        yield worst(*key, errors, np.zeros(len(errors)), bound, case=cases)
