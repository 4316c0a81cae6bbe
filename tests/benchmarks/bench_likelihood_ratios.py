"""Posterior likelihood ratios, beside SciPy and, for Monte Carlo, a plain NumPy loop."""

import numpy as np
from scipy import special, stats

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
    expected = [-np.expm1(float(log_above(*row))) for row in np.transpose(columns)[:CHECKED]]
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


def scipy_regression(f, dimension, df):
    """Adaptive quadrature over the posterior of the variance, study by study."""

    def below(w):
        return special.chdtr(dimension, max(dimension * f * w / df - LIMIT, 0))

    return stats.chi2.expect(below, (df,), lb=LIMIT * df / (dimension * f))


def scipy_from_data(y, x):
    design = np.c_[np.ones(len(y)), x]
    residual, (n, p) = np.linalg.lstsq(design, y)[1][0], x.shape
    return scipy_regression((n * y.var() / residual - 1) * (n - p - 1) / p, p, n - p - 1)


def scipy_lines(case, function, columns, peer, peer_studies):
    """SciPy's answers serve as the reference."""
    ours = measure(lambda: function(*columns, K).probability_below, len(columns[0]))
    theirs = measure(lambda: peer(*(c[:peer_studies] for c in columns)), peer_studies, "SciPy")

    def error_of(values):
        return error(values[:peer_studies], theirs.values) if values is ours.values else None

    return compare(case, ours, theirs, error_of, 1)


def regression_lines():
    rng = np.random.default_rng(2027)
    dimension, df = rng.integers(2, 12, STUDIES), rng.integers(10, 200, STUDIES)
    tests = 0.5 + rng.chisquare(3, STUDIES), dimension, df
    x = rng.normal(size=(STUDIES // 10, 30, 3))
    data = x[..., 0] + rng.normal(size=x.shape[:2]), x

    def dempster(p, dimension):
        return stats.chi2.cdf(stats.chi2.isf(p, dimension) - LIMIT, dimension)

    each_test = np.vectorize(scipy_regression, [float])
    each_data_set = np.vectorize(scipy_from_data, [float], signature="(n),(n,p)->()")
    p_values = log_uniform(rng, 1e-8, 1, STUDIES), dimension
    for case, function, columns, peer, peer_studies in (
        ("Dempster's formula", evidax.lr_asymptotic, p_values, dempster, STUDIES // 10),
        ("regression from F", evidax.lr_regression, tests, each_test, CHECKED),
        ("regression from data", evidax.lr_regression_from_data, data, each_data_set, CHECKED),
    ):
        yield from scipy_lines(f"likelihood ratio, {case}", function, columns, peer, peer_studies)
    few = [column[:SIMULATED] for column in tests]
    interval = measure(lambda: evidax.lr_regression(*few, quantiles=[0.025, 0.975]), len(few[0]))
    yield rate_line("regression from F, two quantiles", interval)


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
    yield from regression_lines()
    yield monte_carlo_line("Monte Carlo, normal", evidax.lr_normal, means, plain_normal)
    yield monte_carlo_line("Monte Carlo, binomial", evidax.lr_binomial, proportions, plain_binomial)
    yield from bayes_factor_lines(proportions)
