"""The p value, the Bayes factor and the posterior likelihood ratio side by side."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evidax.analyses.counts import kernels as proportion
from evidax.analyses.counts.spec import binomial_columns
from evidax.analyses.likelihood_ratios.kernels.binomial_deviance import BinomialDeviance
from evidax.analyses.likelihood_ratios.kernels.deviance import PosteriorRatio, probabilities
from evidax.analyses.likelihood_ratios.kernels.deviance_summary import across_arrays
from evidax.analyses.likelihood_ratios.kernels.normal_deviance import MeanDeviance
from evidax.analyses.likelihood_ratios.spec import compare_binomial as counts
from evidax.analyses.likelihood_ratios.spec import compare_ttest as means
from evidax.analyses.likelihood_ratios.spec.comparison import (
    BF_THRESHOLD,
    P_THRESHOLD,
    ComparisonOptions,
)
from evidax.analyses.likelihood_ratios.spec.shared import DEFAULT_K
from evidax.analyses.ttests.kernels import ttest as jzs
from evidax.engine.tracing import guarded
from evidax.numerics import beta, normal
from evidax.numerics.elementary import log, log1p
from evidax.spec.priors import DEFAULT_SCALE, Beta


def log_p_of_t(t: Array, df: Array) -> Array:
    """t²/(ν + t²) is Beta(½, ν/2) under the null."""
    logit = log(t * t / df + 1e-300)
    return beta.log_tails(logit, jnp.full_like(df, 0.5), df / 2).upper


def log_p_of_count(successes: Array, trials: Array, null: Array) -> Array:
    """Twice the smaller exact binomial tail, and at most 1."""
    # Pr[X ≥ x] = I(null; x, n − x + 1), and likewise for the failures.
    counts, logit = jnp.stack([successes, trials - successes]), beta.logit(null)
    at_least = jnp.maximum(counts, 1)
    tails = beta.log_tails(jnp.stack([logit, -logit]), at_least, trials - at_least + 1).lower
    first, second = jnp.where(counts > 0, tails, 0)
    return jnp.minimum(math.log(2) + jnp.minimum(first, second), 0)


def log_p_of_z(z: Array) -> Array:
    return jnp.minimum(math.log(2) + normal.log_cdf(-jnp.abs(z)), 0)


class SideBySide(NamedTuple):
    """The fields of `evidax.ComparisonResult`."""

    log_bf10: Any
    p_value: Any
    log_p_value: Any
    probability_below: Any
    log_probability_above: Any
    conflict: Any
    maximised_ratio: Any
    log_maximised_ratio: Any


def side_by_side(
    log_p: Any, log_maximised: Any, log_bf10: Any, ratio: PosteriorRatio, options: ComparisonOptions
) -> SideBySide:
    """The measures and where p and B10 conflict, for NumPy and JAX arrays alike."""
    rejects = log_p < math.log(options.p_threshold)
    conflict = rejects & (log_bf10 < math.log(options.bf_threshold))
    p_value, maximised = map(log_p.__array_namespace__().exp, (log_p, log_maximised))
    below, above = ratio.probability_below, ratio.log_probability_above
    return SideBySide(
        log_bf10, p_value, log_p, below, above, conflict.astype(float), maximised, log_maximised
    )


def binomial_tests(*columns: Array, method: counts.Method) -> tuple[Array, Array, Array]:
    """The logs of p, of the maximised ratio and of B10.

    In the normal approximation the ratio is exp(−Z₁²/2), and B10 is √(2π)·SE over that.
    """
    study = BinomialDeviance(*columns)
    x, n = study.successes, study.trials
    if method == "exact":
        log_p = log_p_of_count(x, n, study.null)
        return log_p, -study.null_shortfall, proportion.log_bayes_factor(*study, None)
    square, variance = study.normal_approximation().statistic, x * (n - x) / n**3
    log_bf10 = (log(2 * math.pi * variance) + square) / 2
    return log_p_of_z(jnp.sqrt(square)), -square / 2, log_bf10


def classical_t_tests(t: Array, n1: Array, n2: Array) -> tuple[Array, Array, Array]:
    """df, and the logs of p and of the ratio with σ at its best under each hypothesis."""
    df = jzs.design(n1, n2).df
    return df, log_p_of_t(t, df), -(n1 + n2) / 2 * log1p(t * t / df)


def compare_ttest(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    k: ArrayLike = DEFAULT_K,
    scale: ArrayLike = DEFAULT_SCALE,
    p_threshold: float = P_THRESHOLD,
    bf_threshold: float = BF_THRESHOLD,
) -> SideBySide:
    """`evidax.compare_ttest` on JAX arrays."""
    options = ComparisonOptions(p_threshold=p_threshold, bf_threshold=bf_threshold)

    def compare(t: Array, n1: Array, n2: Array, scale: Array) -> SideBySide:
        df, log_p, log_maximised = classical_t_tests(t, n1, n2)
        ratio = across_arrays(probabilities, MeanDeviance(t, df), k)
        log_bf10 = jzs.log_bayes_factor(t, n1, n2, scale, None)
        return side_by_side(log_p, log_maximised, log_bf10, ratio, options)

    return guarded(compare, means.ANALYSIS, options, {"t": t, "n1": n1, "n2": n2, "scale": scale})


def compare_binomial(
    successes: ArrayLike,
    trials: ArrayLike,
    null: ArrayLike,
    *,
    k: ArrayLike = DEFAULT_K,
    prior: Beta = Beta(),
    method: counts.Method = "exact",
    p_threshold: float = P_THRESHOLD,
    bf_threshold: float = BF_THRESHOLD,
) -> SideBySide:
    """`evidax.compare_binomial` on JAX arrays."""
    options = counts.BinomialComparisonOptions(
        method=method, p_threshold=p_threshold, bf_threshold=bf_threshold
    )

    def compare(**columns: Array) -> SideBySide:
        log_p, log_maximised, log_bf10 = binomial_tests(*columns.values(), method=method)
        ratio = across_arrays(probabilities, BinomialDeviance(**columns).under(method), k)
        return side_by_side(log_p, log_maximised, log_bf10, ratio, options)

    columns = binomial_columns(successes, trials, null, prior)
    return guarded(compare, counts.ANALYSIS, options, columns)
