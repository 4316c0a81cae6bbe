"""Regressions, one-way designs and correlations beside BayesFactor."""

import numpy as np

import evidax
from tests.benchmarks.harness import compare, measure, measure_in_r
from tests.oracles import correlation, linear_models
from tests.support import error, log_uniform

STUDIES, PEER_STUDIES, CHECKED = 1_000_000, 500, 100
UNBALANCED_NS, PAIRS = np.array([12, 20, 25, 43]), 60


def lines(case, function, columns, oracle, peer, factor):
    exact = [oracle(*row)[0] for row in zip(*(c[:CHECKED] for c in columns), strict=True)]
    ours = measure(lambda: function(*columns).log_bf10, len(columns[0]))
    return compare(case, ours, peer, lambda values: error(values[: len(exact)], exact), factor)


def regressions(rng):
    n, p = np.round(log_uniform(rng, 20, 5000, STUDIES)), rng.integers(1, 11, STUDIES) * 1.0
    explained = rng.noncentral_chisquare(p, n * rng.exponential(0.15, STUDIES))
    columns = explained / (explained + rng.chisquare(n - p - 1)), n, p
    few = dict(zip(("r2", "n", "p"), (c[:PEER_STUDIES] for c in columns), strict=True))
    peer = measure_in_r("linearReg.R2stat(n[i], p[i], r2[i])$bf", **few)

    def oracle(*row):
        return linear_models.regression(*row, 2**0.5 / 4)

    return lines("regression", evidax.regression, columns, oracle, peer, 5000)


def balanced_designs(rng):
    n = np.round(log_uniform(rng, 8, 500, (STUDIES, 1)))
    means = rng.normal(0, np.sqrt(0.05 + 1 / n), (STUDIES, 4))
    sds = np.sqrt(rng.chisquare(n - 1, (STUDIES, 4)) / (n - 1))
    f = n[:, 0] * means.var(1, ddof=1) / (sds**2).mean(1)
    peer = measure_in_r(
        "oneWayAOV.Fstat(f[i], n[i], 4)$bf", f=f[:PEER_STUDIES], n=n[:PEER_STUDIES, 0]
    )

    def oracle(*design):
        return linear_models.anova(*design, 0.5)

    def oracle_from_f(f, groups, n):
        return oracle(np.sqrt(0.75 * f / n) * np.array([1, -1, 1, -1]), [1] * 4, [n] * 4)

    columns = f, np.full(STUDIES, 4.0), n[:, 0]
    yield from lines("balanced, from F", evidax.anova_from_f, columns, oracle_from_f, peer, 5000)
    columns = means, sds, n.repeat(4, 1)
    yield from lines("balanced, from means", evidax.anova, columns, oracle, peer, 5000)


def unbalanced_designs(rng):
    group = np.repeat(np.arange(4), UNBALANCED_NS)
    y = rng.normal(rng.normal(0, 0.25, (PEER_STUDIES, 4))[:, group])
    parts = [y[:, group == k] for k in range(4)]
    summaries = [p.mean(1) for p in parts], [p.std(1, ddof=1) for p in parts], UNBALANCED_NS
    columns = [np.resize(np.transpose(summary), (STUDIES // 5, 4)) for summary in summaries]
    data = "data.frame(y = y[i, ], g = factor(g))"
    in_r = f"anovaBF(y ~ g, {data})@bayesFactor$bf"
    peer = measure_in_r(in_r, y=y, g=group)

    def oracle(*design):
        return linear_models.anova(*design, 0.5)

    return lines("unbalanced, four groups", evidax.anova, columns, oracle, peer, 1000)


def correlations(rng):
    x = rng.normal(size=(PEER_STUDIES, PAIRS))
    y = rng.normal(rng.normal(0, 0.3, (PEER_STUDIES, 1)) * x)
    r = np.resize([np.corrcoef(pair)[0, 1] for pair in zip(x, y, strict=True)], STUDIES)
    for side, sign, interval in (("two-sided", 0, "NULL"), ("greater", 1, "c(0, 1)")):
        in_r = f"correlationBF(x[i, ], y[i, ], nullInterval = {interval})@bayesFactor$bf[1]"
        yield from lines(
            f"correlation, {side}",
            lambda r, side=side: evidax.correlation(r, PAIRS, alternative=side),
            [r],
            lambda r, sign=sign: correlation.log_bf_and_gradient(r, PAIRS, 1 / 3, sign),
            measure_in_r(in_r, x=x, y=y),
            1000,
        )


def run():
    for cases in (regressions, balanced_designs, unbalanced_designs, correlations):
        yield from cases(np.random.default_rng(2027))
