"""Model-averaged meta-analysis, beside nested adaptive quadrature in SciPy.

That stands in for metaBMA, which integrates numerically too but is not on conda-forge.
"""

from dataclasses import replace

import numpy as np
from scipy.integrate import quad

import evidax
from tests.benchmarks.harness import compare, measure, rate_line
from tests.oracles.meta import Model, distribution
from tests.support import error, log_uniform

ANALYSES, STUDIES, CHECKED = 50_000, 20, 5
TARGET = 30_000


def meta_analyses(sizes, seed=2027):
    """Effects, errors and groups: means N(0, 0.3²), τ up to 0.3, errors from 0.05 to 0.5."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    mean, tau = rng.normal(0, 0.3, len(sizes)), rng.uniform(0, 0.3, len(sizes))
    se = log_uniform(rng, 0.05, 0.5, len(group))
    return rng.normal(mean[group], np.hypot(se, tau[group])), se, group


def by_scipy(effect, se):
    """The log inclusion Bayes factor for an effect under the default priors, at quad's defaults."""

    def log_likelihood(d, tau):
        variance = se**2 + tau**2
        return -np.sum((effect - d) ** 2 / variance + np.log(variance)) / 2

    centre, scale = np.mean(effect), 2**-0.5
    typical = log_likelihood(centre, np.std(effect))

    def null(tau, d=0.0):
        return np.exp(log_likelihood(d, tau) - typical)

    def with_effect(tau):
        def term(d):
            return null(tau, d) * scale / (np.pi * (scale**2 + d**2))

        return sum(quad(term, *ends, epsabs=0)[0] for ends in ((-np.inf, centre), (centre, np.inf)))

    def either(given):
        random = quad(
            lambda tau: given(tau) * 0.15 * np.exp(-0.15 / tau) / tau**2, 0, np.inf, epsabs=0
        )
        return given(0) + random[0]

    return np.log(either(with_effect) / either(null))


def timed(sizes, sign=0, **options):
    """Our timing, the first few analyses, and a function that gives the error of their values."""
    effect, se, group = meta_analyses(sizes)
    options |= {"group": group, "measure": "d", "alternative": "greater" if sign else "two-sided"}
    timing = measure(lambda: evidax.meta_analysis(effect, se, **options).log_bf_effect, len(sizes))
    priors = distribution(evidax.Cauchy()), distribution(evidax.InverseGamma())
    first = [(effect[group == i], se[group == i]) for i in range(min(CHECKED, len(sizes)))]
    exact = [Model(*studies, *priors, sign).log_bayes_factors[2] for studies in first]
    return timing, first, lambda values: error(values[:CHECKED], exact)


def line(case, sizes, at_least=None, **options):
    timing, _, error_of = timed(sizes, **options)
    return rate_line(f"meta-analysis, {case}", timing, error_of(timing.values), at_least)


def run():
    equal = np.full(ANALYSES, STUDIES)
    ours, first, error_of = timed(equal)
    peer = measure(lambda: [by_scipy(*studies) for studies in first], CHECKED, "SciPy")
    theirs, line_of_ours = compare("meta-analysis, 20 studies", ours, peer, error_of)
    yield theirs
    yield replace(line_of_ours, target=f"{TARGET:,}/s", met=ours.rate >= TARGET)
    yield line("20 studies, one-sided", equal, TARGET, sign=1)
    yield line("20 studies, with gradient", equal, gradient=True)
    yield line("20 studies, with posterior", equal[::10], posterior=True)
    yield line("20 studies, one-sided, with posterior", equal[::50], sign=1, posterior=True)
    yield line("20 studies, leave-one-out", equal[::10], leave_one_out=True)
    unequal = log_uniform(np.random.default_rng(0), 1, 10_000, ANALYSES // 200)
    yield line("1 to 10,000 studies", unequal.astype(int))
