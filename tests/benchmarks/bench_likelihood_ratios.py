"""Posterior likelihood ratios, and their Monte Carlo beside a plain NumPy loop."""

import numpy as np

import evidax
from tests.benchmarks.harness import Line, compare, measure, measure_in_r, rate_line
from tests.benchmarks.workloads import t_tests
from tests.oracles import likelihood_ratio as oracle
from tests.support import error, log_uniform

STUDIES, SIMULATED, PEER_STUDIES, CHECKED = 1_000_000, 2000, 300, 20
K, DRAWS = 0.1, 10_000
LIMIT = -2 * np.log(K)


def counts(studies):
    """Successes, trials and nulls, with the truth a few standard errors from the null."""
    rng = np.random.default_rng(2027)
    trials, null = np.round(log_uniform(rng, 20, 1e7, studies)), rng.uniform(0.1, 0.9, studies)
    truth = np.clip(rng.normal(null, 2 * np.sqrt(null * (1 - null) / trials)), 0.01, 0.99)
    return rng.binomial(trials.astype(int), truth).astype(float), trials, null


def plain_normal(rng, t, df):
    deviance = t * t * rng.chisquare(df, DRAWS) / df - rng.standard_normal(DRAWS) ** 2
    return np.mean(deviance > LIMIT)


def plain_binomial(rng, successes, trials, null):
    theta = rng.beta(1 + successes, 1 + trials - successes, DRAWS)
    hits, misses = np.log(theta / null), np.log((1 - theta) / (1 - null))
    return np.mean(2 * (successes * hits + (trials - successes) * misses) > LIMIT)


def exact_line(case, function, columns, log_above):
    timing = measure(lambda: function(*columns, K).probability_below, STUDIES)
    expected = [-np.expm1(log_above(*row)) for row in np.transpose(columns)[:CHECKED]]
    return rate_line(case, timing, error(timing.values[:CHECKED], expected), 500_000)


def monte_carlo_line(case, function, columns, plain):
    """The loop's variance falls as 1/draws, so speed over squared error compares like with like."""
    columns, rng = [column[:SIMULATED] for column in columns], np.random.default_rng(0)
    exact, rows = function(*columns, K).probability_below, np.transpose(columns)[:PEER_STUDIES]
    settings = {"method": "monte-carlo", "draws": DRAWS}
    ours = measure(lambda: function(*columns, K, **settings).probability_below, len(exact))
    peer = measure(lambda: [plain(rng, *row) for row in rows], len(rows))
    gain = np.mean(exact * (1 - exact) / DRAWS) / np.mean((ours.values - exact) ** 2)
    ratio = gain * ours.rate / peer.rate
    figure = f"{ours.rate:,.0f}/s, {ratio:,.0f}× a NumPy loop at equal standard error"
    return Line(case, "evidax", figure, error(ours.values, exact), "10×", ratio >= 10)


def bayes_factor_lines(columns):
    """BayesFactor has a logistic prior, so only its speed compares."""
    x, n, null = few = [column[:PEER_STUDIES] for column in columns]
    exact = np.array([oracle.binomial_log_bf(*row, 1, 1) for row in np.transpose(few)[:CHECKED]])
    for side, interval, index in (("two-sided", "NULL", 0), ("greater", "c(null[i], 1)", 2)):
        in_r = f"proportionBF(x[i], n[i], null[i], nullInterval = {interval})@bayesFactor$bf[1]"
        peer = measure_in_r(in_r, x=x, n=n, null=null)
        ours = measure(lambda s=side: evidax.binomial(*columns, alternative=s).log_bf10, STUDIES)

        def error_of(values, ours=ours, index=index):
            return error(values[:CHECKED], exact[:, index]) if values is ours.values else None

        yield from compare(f"binomial, {side}", ours, peer, error_of, 1000)


def run():
    t, n1, n2 = t_tests(STUDIES)
    means, proportions = (t, np.where(n2 > 0, n1 + n2 - 2, n1 - 1)), counts(STUDIES)

    def normal_oracle(t, df):
        return oracle.regression_log_above(t * t, df, 1, K)

    def binomial_oracle(*study):
        return oracle.binomial_log_above(*study, 1, 1, K)

    yield exact_line("likelihood ratio, normal", evidax.lr_normal, means, normal_oracle)
    yield exact_line("likelihood ratio, binomial", evidax.lr_binomial, proportions, binomial_oracle)
    yield monte_carlo_line("Monte Carlo, normal", evidax.lr_normal, means, plain_normal)
    yield monte_carlo_line("Monte Carlo, binomial", evidax.lr_binomial, proportions, plain_binomial)
    yield from bayes_factor_lines(proportions)
