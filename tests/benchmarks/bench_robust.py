"""Robust meta-analysis beside NUTS, which gives no Bayes factor without bridge sampling on top."""

import subprocess
import sys
import time
from dataclasses import replace

import numpy as np

import evidax
from tests.benchmarks.harness import Line, Timing, compare, measure, rate_line
from tests.oracles import bias
from tests.support import log_uniform

ANALYSES, STUDIES, SAMPLED = 600, 20, (8, 13, 24, 31, 34)  # the last are numbers of models
_FIRST_CALL = (
    "import os, time, evidax.kernels; os.environ['EVIDAX_CACHE'] = 'off'; start = time.time();"
    "evidax.robust_meta_analysis([0.3, 0.1], 0.1, measure='d'); print(time.time() - start)"
)


def literatures(analyses, studies):
    """Means N(0, 0.3²), τ up to 0.3; of results that are not significant, 100%, 30% or 5%."""
    rng = np.random.default_rng(16)
    se = log_uniform(rng, 0.05, 0.5, (analyses, 100 * studies))
    mean, tau = rng.normal(0, 0.3, (analyses, 1)), rng.uniform(0, 0.3, (analyses, 1))
    effect = rng.normal(mean, np.hypot(se, tau))
    published = (effect / se > 1.96) | (
        rng.random(se.shape) < rng.choice([1, 0.3, 0.05], tau.shape)
    )
    first = np.argsort(~published, kind="stable")[:, :studies]
    return (np.take_along_axis(x, first, 1).ravel() for x in (effect, se))


def by_nuts(effect, se):
    """4 chains of 500 + 1,000 draws for each of the 35 models with a parameter, once compiled."""
    import jax
    from numpyro.infer import MCMC, NUTS

    seconds = []
    with jax.enable_x64(True):
        for model in (bias.MODELS[number] for number in SAMPLED):
            kernel = NUTS(lambda model=model: bias.numpyro_model(effect, se, *model))
            chain = MCMC(kernel, num_warmup=500, num_samples=1000, progress_bar=False)

            @jax.jit
            def draws(key, chain=chain):
                chain.run(key)
                return chain.get_samples()

            jax.block_until_ready(draws(jax.random.key(0)))
            start = time.perf_counter()
            jax.block_until_ready(draws(jax.random.key(1)))
            seconds.append(time.perf_counter() - start)
    return Timing("NUTS", 2 / (4 * 35 * np.mean(seconds)), None)  # as if on both cores


def run():
    effect, se = literatures(ANALYSES, STUDIES)
    studies = {"group": np.arange(ANALYSES).repeat(STUDIES), "measure": "d"}

    def factors(*columns, **options):
        result = evidax.robust_meta_analysis(*columns, **options)
        return np.array([result.log_bf_effect, result.log_bf_heterogeneity, result.log_bf_bias])

    exact = factors(effect, se, **studies, tolerance=0.005, seed=1)

    def error_of(values):
        return None if values is None else np.sqrt(np.mean((values - exact) ** 2))

    ours = measure(lambda: factors(effect, se, **studies), ANALYSES)
    peer, own = compare(
        "robust, 20 studies", ours, by_nuts(effect[:STUDIES], se[:STUDIES]), error_of
    )
    yield peer
    yield replace(own, target="500/s", met=ours.rate >= 500)
    full = measure(lambda: factors(effect, se, **studies, posterior=True), ANALYSES)
    yield rate_line("robust, 20 studies, with estimates", full, at_least=100)
    large = [*literatures(1, 881)]
    seconds = 1 / measure(lambda: factors(*large, measure="d", posterior=True), 1).rate
    yield Line(
        "robust, 881 studies, with estimates",
        "evidax",
        f"{seconds:.2f} s",
        None,
        "1 s",
        seconds <= 1,
    )
    seconds = float(subprocess.check_output([sys.executable, "-c", _FIRST_CALL]))
    yield Line("robust, first call", "evidax", f"{seconds:.1f} s", None, "10 s", seconds <= 10)
