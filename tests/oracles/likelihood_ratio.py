"""Posterior likelihood ratios and binomial Bayes factors by slow, independent means."""

import mpmath as mp
import numpy as np
from scipy import special

DIGITS = 40


@mp.workdps(DIGITS)
def log_gamma_tails(x, a):
    """log P(a, x) and log Q(a, x)."""
    x, a = mp.mpf(x), mp.mpf(a)
    return _log_tails(lambda s: a * s - mp.exp(s) - mp.loggamma(a), mp.log(x), a - x, x)


@mp.workdps(DIGITS)
def log_beta_tails(logit, a, b):
    """The logs of Beta(a, b)'s mass below and above a point."""
    logit, a, b = mp.mpf(logit), mp.mpf(a), mp.mpf(b)
    x, constant = mp.sigmoid(logit), mp.log(mp.beta(a, b))

    def log_density(s):
        return a * s - (a + b) * mp.log1p(mp.exp(s)) - constant

    return _log_tails(log_density, logit, a - (a + b) * x, (a + b) * x * (1 - x))


def _log_tails(log_density, point, slope, curvature):
    """Gauss-Legendre panels that widen away from the point, until the density has died."""
    top, side = log_density(point), -1 if slope > 0 else 1
    width, near, total = min(1, 1 / (abs(slope) + mp.sqrt(curvature))), 0, 0
    while log_density(point + side * near) - top > -45:
        for node, weight in zip(*special.roots_sh_legendre(12), strict=True):
            s = point + side * (near + width * node)
            total += width * weight * mp.exp(log_density(s) - top)
        near, width = near + width, width * 1.15
    outer = top + mp.log(total)
    return (outer, mp.log1p(-mp.exp(outer)))[::-side]


@mp.workdps(DIGITS)
def binomial_log_bf(successes, trials, null, a, b):
    """log BF10: two-sided, less and greater."""
    x, n, null, a, b = map(mp.mpf, (successes, trials, null, a, b))
    marginal = mp.log(mp.beta(a + x, b + n - x) / mp.beta(a, b))
    both = marginal - x * mp.log(null) - (n - x) * mp.log1p(-null)
    logit = mp.log(null / (1 - null))
    after, before = log_beta_tails(logit, a + x, b + n - x), log_beta_tails(logit, a, b)
    return float(both), float(both + after[0] - before[0]), float(both + after[1] - before[1])


@mp.workdps(DIGITS)
def binomial_log_above(successes, trials, null, a, b, k):
    """log Pr[LR ≥ k], from the two proportions at which LR = k."""
    x, n, null, a, b = map(mp.mpf, (successes, trials, null, a, b))

    def log_likelihood(s):
        return -x * mp.log1p(mp.exp(-s)) - (n - x) * mp.log1p(mp.exp(s))

    level = log_likelihood(mp.log(null / (1 - null))) - mp.log(k)
    best = -500 if x == 0 else 500 if x == n else mp.log(x / (n - x))
    if log_likelihood(best) <= level:
        return 0.0
    total = 0
    for side, sign, exists in ((0, -1, x > 0), (1, 1, x < n)):
        if exists:
            inside, outside = mp.mpf(best), mp.mpf(sign * 1e15)
            for _ in range(115):
                middle = (inside + outside) / 2
                within = log_likelihood(middle) > level
                inside, outside = (middle, outside) if within else (inside, middle)
            total += mp.exp(log_beta_tails(inside, a + x, b + n - x)[side])
    return float(mp.log(total))


def regression_log_above(statistic, df, dimension, k):
    """log Pr[statistic·W − χ² ≤ −2 log k], by a dense rule over the χ², for df up to 1e5.

    It is −∞ where SciPy's incomplete gamma function underflows.
    """
    limit, half = -2 * np.log(k), dimension / 2
    step = min(0.01, 0.3 / np.sqrt(df))
    excess = np.exp(np.arange(-75, 9.5, step))
    chi2 = max(-limit, 0) + excess
    density = np.exp((half - 1) * np.log(chi2 / 2) - chi2 / 2 - special.gammaln(half)) / 2
    chance = special.gammainc(df / 2, df / 2 * (max(limit, 0) + excess) / statistic)
    with np.errstate(divide="ignore"):
        return np.log(step * np.sum(excess * density * chance))
