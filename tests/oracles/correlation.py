"""Slow Bayes factors for a correlation, straight from the density of r, integrated over ρ."""

import mpmath
import numpy as np
from scipy import special

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(12)


def hypergeometric(n, x):
    """₂F₁(½, ½; n − ½; x). SciPy's fails for a large n, where the series is short."""
    if n < 40:
        return special.hyp2f1(0.5, 0.5, n - 0.5, x.astype(float))
    k = np.arange(60)
    return 1 + np.cumprod((k + 0.5) ** 2 / ((n - 0.5 + k) * (k + 1)) * x[:, None], 1).sum(1)


def log_bf_and_gradient(r, n, kappa, sign=0):
    """Integrates over z = atanh ρ, on panels that widen away from zero and from the mode."""
    a, n, observed = 1 / np.longdouble(kappa), np.longdouble(n), np.arctanh(np.longdouble(r))

    def log_cosh(z):
        return np.log1p(2 * np.sinh(z / 2) ** 2)

    def log_kernel(z):
        # The second form does not cancel on the side that the data contradict.
        along = log_cosh(observed) - log_cosh(z - observed)
        against = -np.log1p(2 * np.sinh(z / 2) ** 2 + np.abs(r * np.sinh(z)))
        return (n - 1.5) * np.where(r * z > 0, along, against) - (2 * a + 0.5) * log_cosh(z)

    lower, upper = sorted([0 * observed, observed])
    for _ in range(70):
        mode = (lower + upper) / 2
        rising = (n - 1.5) * np.tanh(observed - mode) > (2 * a + 0.5) * np.tanh(mode)
        lower, upper = (mode, upper) if rising else (lower, mode)
    offsets = np.geomspace(0.1 / float(n + a), 80, 120)
    edges = np.concatenate([offsets, -offsets, [0]])
    edges = np.unique(np.concatenate([edges, mode + edges, np.arange(-20, 20, 0.5)]))
    half = np.diff(edges)[:, None] / 2
    z, weights = (edges[:-1, None] + half * (1 + _POINTS)).ravel(), (half * _WEIGHTS).ravel()
    z, weights = z[sign * z >= 0], weights[sign * z >= 0] * (2 if sign else 1)

    series = hypergeometric(float(n), np.append((1 + r * np.tanh(z)) / 2, 0.5))
    terms = log_kernel(z) + np.log(series[:-1] / series[-1])
    posterior = weights * np.exp(terms - terms.max())
    log_prior_mass, prior_mean = _prior(a)
    slope = -2 * (posterior @ log_cosh(z)) / posterior.sum() - prior_mean
    return float(terms.max() + np.log(posterior.sum()) - log_prior_mass), float(-a * a * slope)


def _prior(a):
    """log ∫ (1 − ρ²)^(a−1) dρ, and the prior mean of log(1 − ρ²)."""
    with mpmath.workdps(30):
        a = mpmath.mpf(str(a))
        values = mpmath.log(mpmath.beta(a, 0.5)), mpmath.digamma(a) - mpmath.digamma(a + 0.5)
        return [np.longdouble(str(value)) for value in values]
