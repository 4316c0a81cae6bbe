"""Intervals and posteriors of `binomial` and `correlation`, against dense quadrature."""

import warnings
from collections import defaultdict

import numpy as np

import evidax
from tests.oracles import bounded
from tests.search.harness import worst
from tests.search.t_studies import mixture, spread
from tests.support import log_uniform

ROWS, JUDGED = 5000, 6  # of each call
BOUNDS = {"log_bf10": 1e-8, "quantiles": 1e-8, "probability_positive": 1e-8, "failures": 0}


def _proportions(rng, centre):
    trials = np.round(spread(rng, ROWS, (1, 1000), (1, 1e9)))
    a, b = (mixture(rng, np.ones(ROWS), spread(rng, ROWS, (0.3, 20), (1e-3, 1e6))) for _ in "ab")
    near = trials * centre + rng.normal(0, 3, ROWS) * np.sqrt(trials * centre * (1 - centre) + 0.1)
    successes = np.round(mixture(rng, near, near, trials * rng.uniform(-0.2, 1.2, ROWS)))
    rows = np.clip(successes, 0, trials), trials, a, b
    null = mixture(rng, np.full(ROWS, centre), log_uniform(rng, 1e-30, 1, ROWS))
    return rows, null, lambda **kw: evidax.binomial(*rows[:2], null, prior=evidax.Beta(a, b), **kw)


def _correlations(rng, centre):
    n = 2 + np.round(spread(rng, ROWS, (1, 300), (1, 1e12)))
    near = np.arctanh(centre) + rng.normal(0, 3, ROWS) / np.sqrt(n)
    r = np.tanh(np.clip(mixture(rng, near, rng.normal(0, 5, ROWS)), -8, 8))
    scale = spread(rng, ROWS, (0.1, 2), (1e-4, 1e6))
    return (r, n, scale), np.zeros(ROWS), lambda **kw: evidax.correlation(r, n, scale=scale, **kw)


def _errors(rng, studies, oracle, least):
    """For one random hypothesis: the quantity, its error and where."""
    centre = least + (1 - least) * rng.choice([rng.random(), log_uniform(rng, 1e-6, 1)])
    width = log_uniform(rng, 1e-7, 2)
    ends = max(centre - width * rng.random(), least), min(centre + width * rng.random(), 1)
    ends = (ends[0], centre) if ends == (least, 1) else ends
    kind, ends = str(rng.choice(["interval", "null_interval"])), tuple(map(float, ends))
    rows, null, score = studies(rng, centre)
    with warnings.catch_warnings(action="ignore", category=evidax.StatusWarning):
        result = score(**{kind: ends}, posterior=True, credible_level=0.999)
    yield "failures", np.count_nonzero(~result.ok), (kind, ends)
    support = ends if kind == "interval" else (least, 1)
    for row in range(JUDGED):
        study = [float(column[row]) for column in rows]
        where, both = (kind, ends, float(null[row]), study), oracle(*study)
        against = (
            ([ends], null[row]) if kind == "interval" else ([(least, ends[0]), (ends[1], 1)], ends)
        )
        exact = bounded.log_bayes_factor(both, *against)
        yield "log_bf10", abs(result.log_bf10[row] - exact) / max(1, abs(exact)), where
        below = both[1].share_below(null[row], *support)
        yield "probability_positive", abs(1 - result.probability_positive[row] - below), where
        for level, found in ((0.5, result.posterior_median), (5e-4, result.credible_lower)):
            # Near a bound, one rounding of the value can hold much of the mass.
            slack = 8 * np.spacing(abs(found[row])) + 1e-300
            low, high = (both[1].share_below(found[row] + d, *support) for d in (-slack, slack))
            yield "quantiles", max(low - level, level - high, 0), where


def run(rng, effort):
    for name, *subject in (
        ("binomial", _proportions, bounded.proportion, 0),
        ("correlation", _correlations, bounded.correlation, -1),
    ):
        found = defaultdict(list)
        for _ in range(int(50 * effort)):
            for quantity, error, where in _errors(rng, *subject):
                found[quantity].append((error, str(where)))
        for quantity, bound in BOUNDS.items():
            errors, cases = zip(*found[quantity], strict=True)
            zeros = np.zeros(len(errors))
            yield worst(f"{name} {quantity}", "oracle", errors, zeros, bound, case=cases)
