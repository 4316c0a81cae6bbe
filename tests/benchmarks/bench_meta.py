"""Model-averaged meta-analysis. Its peer, metaBMA, samples with Stan and is not run here."""

import numpy as np

import evidax
from tests.benchmarks.harness import measure, rate_line
from tests.oracles.meta import Model, distribution
from tests.support import error, log_uniform

ANALYSES, STUDIES, CHECKED = 50_000, 20, 5


def meta_analyses(sizes, seed=2027):
    """Effects, errors and groups: means N(0, 0.3²), τ up to 0.3, errors from 0.05 to 0.5."""
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(sizes)), sizes)
    mean, tau = rng.normal(0, 0.3, len(sizes)), rng.uniform(0, 0.3, len(sizes))
    se = log_uniform(rng, 0.05, 0.5, len(group))
    return rng.normal(mean[group], np.hypot(se, tau[group])), se, group


def line(case, sizes, at_least=None, sign=0, **options):
    effect, se, group = meta_analyses(sizes)
    options |= {"group": group, "measure": "d", "alternative": "greater" if sign else "two-sided"}
    timing = measure(lambda: evidax.meta_analysis(effect, se, **options).log_bf_effect, len(sizes))
    priors = distribution(evidax.Cauchy()), distribution(evidax.InverseGamma())
    exact = [
        Model(effect[group == i], se[group == i], *priors, sign).log_bayes_factors[2]
        for i in range(min(CHECKED, len(sizes)))
    ]
    return rate_line(
        f"meta-analysis, {case}", timing, error(timing.values[:CHECKED], exact), at_least
    )


def run():
    equal = np.full(ANALYSES, STUDIES)
    yield line("20 studies", equal, 30_000)
    yield line("20 studies, one-sided", equal, 30_000, sign=1)
    yield line("20 studies, with gradient", equal, gradient=True)
    yield line("20 studies, with posterior", equal[::50], posterior=True)
    yield line("20 studies, leave-one-out", equal[::50], leave_one_out=True)
    unequal = log_uniform(np.random.default_rng(0), 1, 10_000, ANALYSES // 200)
    yield line("1 to 10,000 studies", unequal.astype(int))
