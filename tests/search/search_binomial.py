"""The binomial test, and the correction for a restriction."""

import jax
import numpy as np
from scipy import stats

import evidax
from tests.oracles.likelihood_ratio import binomial_log_bf
from tests.search.harness import worst
from tests.search.t_studies import mixture, slope, spread, suspects
from tests.support import log_uniform

SIDES = "two-sided", "less", "greater"  # in the oracle's order
NAMES = "successes", "trials", "null", "a", "b"
ROUNDING = 3e-8  # of terms as large as a shape of 1e6 times the log of a null of 1e-30


def run(rng, effort):
    yield from _values(rng, int(100_000 * effort), int(200 * effort))
    yield from _slopes(rng, int(2000 * effort))
    yield from _restricted(rng, int(10_000 * effort))


def _studies(rng, count):
    trials = np.round(spread(rng, count, (1, 1000), (1, 1e12)))
    a, b = (mixture(rng, np.ones(count), spread(rng, count, (0.3, 20), (1e-3, 1e6))) for _ in "ab")
    small = spread(rng, count, (0.01, 0.5), (1e-30, 0.5))
    null = np.minimum(mixture(rng, small, 1 - small, a / (a + b)), 1 - 2**-53)
    near = trials * null + rng.normal(0, 3, count) * np.sqrt(trials * null * (1 - null) + 0.1)
    successes = mixture(rng, near, near, trials * rng.uniform(-0.2, 1.2, count))
    return np.array([np.clip(np.round(successes), 0, trials), trials, null, a, b])


def _score(function, rows, side):
    return function(*rows[:3], prior=evidax.Beta(*rows[3:]), alternative=side)


def _named(rows):
    return dict(zip(NAMES, rows, strict=True))


def _values(rng, count, judged):
    """Counting failures as successes changes the rounding, and so shows where that matters."""
    rows = _studies(rng, count)
    got = np.array([_score(evidax.binomial, rows, side).log_bf10 for side in SIDES])
    mirrored = np.array([rows[1] - rows[0], rows[1], 1 - rows[2], rows[4], rows[3]])
    some = np.flatnonzero(1 - mirrored[2] == rows[2])
    other = _score(evidax.binomial, mirrored[:, some], "greater").log_bf10
    yield worst(
        "binomial less", "its mirror", got[1, some], other, ROUNDING, **_named(rows[:, some])
    )

    failed = np.flatnonzero(~np.isfinite(got).all(0))[:5]
    odd = some[suspects(rng, got[1, some], other, judged // 2)]
    depth = -stats.beta.logpdf(rows[2], *rows[3:])  # of the prior at the null, which cancels
    deep = np.argsort(-depth / np.maximum(1, np.abs(got[0])))[: judged // 4]
    some = np.r_[failed, odd, deep, :judged]
    exact = [binomial_log_bf(*row) for row in rows.T[some]]
    rows, got, exact = rows[:, some], got.T[some], np.array(exact)
    yield worst("binomial, all sides", "oracle", got, exact, ROUNDING, **_named(rows))
    usual = (rows[1] <= 1e10) & (rows[3:].max(0) <= 1e4)
    name = "binomial, to 1e10 trials and shapes of 1e4"
    yield worst(name, "oracle", got[usual], exact[usual], 1e-9, **_named(rows[:, usual]))


def _slopes(rng, count):
    """Along a random direction in the null's log odds and the logs of the shapes."""
    trials = np.round(log_uniform(rng, 1, 1e5, count))
    null, (a, b) = rng.uniform(0.01, 0.99, count), log_uniform(rng, 0.01, 1e3, (2, count))
    successes = rng.binomial(trials.astype(int), mixture(rng, null, rng.random(count)))
    direction = rng.normal(size=(3, count)) / np.sqrt(trials + a + b)

    def value(x):
        odds, *shapes = np.array([null / (1 - null), a, b]) * jax.numpy.exp(x * direction)
        rows = successes, trials, odds / (1 + odds), *shapes
        return _score(evidax.kernels.binomial, rows, "greater")

    with jax.enable_x64(True):
        both = jax.jit(lambda x: jax.jvp(value, (x,), (1.0,)))
        got, expected = both(0.0)[1], slope(lambda x: both(x)[0], 0.0, 1e-2)
    where = _named((successes, trials, null, a, b))
    yield worst("binomial kernel, derivatives", "differences", got, expected, 1e-6, **where)


def _restricted(rng, count):
    """Theorem 1 turns a t test's two-sided Bayes factor and posterior into its one-sided one."""
    t, n = rng.normal(0, 5, count), spread(rng, count, (2, 500), (2, 1e6))
    both = evidax.ttest(t, n, posterior=True)
    got = evidax.restrict(both.log_bf10, both.probability_positive, measure="log-bf").log_bf_r0
    exact = evidax.ttest(t, n, alternative="greater").log_bf10
    yield worst("restrict", "the one-sided t test", got, exact, 1e-8, t=t, n=n)
