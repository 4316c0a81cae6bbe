"""Posterior likelihood ratios and binomial Bayes factors by slow, independent means."""

import mpmath as mp
import numpy as np
from scipy import special

DIGITS = 40
LONG = np.longdouble
_PANEL = np.array(special.roots_sh_legendre(12))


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
        for node, weight in zip(*_PANEL, strict=True):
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
        return mp.mpf(0)
    total = 0
    for side, sign, exists in ((0, -1, x > 0), (1, 1, x < n)):
        if exists:
            inside, outside = mp.mpf(best), mp.mpf(sign * 1e15)
            for _ in range(170):
                middle = (inside + outside) / 2
                within = log_likelihood(middle) > level
                inside, outside = (middle, outside) if within else (inside, middle)
            total += mp.exp(log_beta_tails(inside, a + x, b + n - x)[side])
    return mp.log(total)


def regression_log_above(statistic, df, dimension, k):
    """log Pr[LR ≥ k], where the statistic is t² or dimension·F."""
    return regression_log_tails(statistic, df, dimension, -2 * np.log(LONG(k)))[0]


def regression_log_tails(statistic, df, dimension, deviance):
    """The log tails of statistic·W − χ² at a deviance. The upper one is −∞ below about 1e-300.

    Each is integrated over the smaller of its two terms, in extended precision, on panels that
    widen away from the integrand's peak and from the bulk of either term.
    """
    m, b, a, d = (LONG(value) / 2 for value in (statistic, df, dimension, deviance))
    least_y, least_x = max(d, 0), max(-d, 0)
    with mp.workdps(DIGITS):
        half, point = mp.mpf(df) / 2, mp.mpf(str(b * least_y / m))
        constant = LONG(str(half * mp.log(half) - half - mp.loggamma(half)))
        certain = LONG(str(mp.chop(log_gamma_tails(point, half)[0]))) if d > 0 else -np.inf

    def log_integral(log_chance):
        def log_integrand(s):
            y = least_y + np.exp(s)
            density = constant - b * (y / m - 1 - np.log(y / m)) - np.log(y)
            return s + density + log_chance(least_x + np.exp(s))

        peak, reach = LONG(-100), 300
        for _ in range(9):
            grid = peak + np.linspace(-reach, reach, 121)
            peak, reach = grid[log_integrand(grid).argmax()], reach / 30
        centres = [peak, *(np.log(z) for z in (m - least_y, a - least_x, abs(d)) if z > 0)]
        spread = np.geomspace(0.1 / float(np.sqrt(a + b)), 150, 120)
        edges = np.unique(np.add.outer(centres, np.r_[-spread, spread]))
        nodes, weights = np.multiply.outer(np.diff(edges), _PANEL).swapaxes(0, 1)
        heights = log_integrand(edges[:-1, None] + nodes)
        top = max(heights.max(), -1e300)
        return top + np.log(np.sum(weights * np.exp(heights - top)))

    with np.errstate(all="ignore"):
        lower = np.logaddexp(certain, log_integral(lambda x: _log_upper_gamma(a, x)))
        upper = log_integral(lambda x: np.log(special.gammainc(float(a), x.astype(float))))
    return lower, upper


def _log_upper_gamma(a, x):
    """log Q(a, x) for a up to 500: SciPy's until it underflows, then the asymptotic series."""
    logs = np.log(special.gammaincc(float(a), x.astype(float))).astype(LONG)
    far = x[logs < -600]
    series = 1 + np.cumprod((float(a) - np.arange(1, 30)) / far[:, None].astype(float), 1).sum(1)
    logs[logs < -600] = (a - 1) * np.log(far) - far - special.gammaln(float(a)) + np.log(series)
    return logs


@mp.workdps(DIGITS)
def partial_f(y, x, model, tested):
    """F for some of a model's predictors, from two fits with an intercept."""

    def residual(predictors):
        design, response = mp.matrix(np.c_[np.ones(len(y)), x[:, predictors]]), mp.matrix(y)
        with mp.workdps(100):
            return mp.norm(response - design * mp.lu_solve(design, response)) ** 2

    full, reduced = residual(model), residual([j for j in model if j not in tested])
    return float((reduced / full - 1) * (len(y) - len(model) - 1) / len(tested))
