"""Slow tests of one effect by dense quadrature, sharing no code or approximation with the kernels.

A study is (t, n1, n2), and a prior is (location, scale, df), with df = inf for a normal one.
"""

import functools

import numpy as np
from scipy import special

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_LADDER = 1.5 ** np.arange(-100, 200)


def _log_tilted_integral(z, n):
    """log ∫ s^(n−1) exp(−(s − z)²/2) ds, less its value at z = 0."""

    def over_integrand_at(mode):
        width = 1 / np.sqrt(n + mode**2)
        y = np.arange(-45 if n < 100 else -14, 11, 0.25)[:, None] * width
        grown = np.expm1(y)
        return np.log(width * np.exp(n * (y - grown) - (mode * grown) ** 2 / 2).sum(0))

    log_ratio = np.arcsinh(z / (2 * np.sqrt(n)))  # of the integrand's mode in log s to √n
    at_mode = n * (log_ratio - np.expm1(-2 * log_ratio) / 2)
    root = np.sqrt([n])
    return at_mode + over_integrand_at(root * np.exp(log_ratio)) - over_integrand_at(root)


def log_likelihood_ratio(studies, effects):
    total = np.zeros(np.size(effects))
    distinct, counts = np.unique(np.array(studies, float), axis=0, return_counts=True)
    for (t, n1, n2), count in zip(distinct, counts, strict=True):
        size, df = (n1 * n2 / (n1 + n2), n1 + n2 - 2) if n2 else (n1, n1 - 1)
        shift = np.atleast_1d(effects) * np.sqrt(size / (df + t * t))
        total += count * (_log_tilted_integral(shift * t, df + 1) - df * shift**2 / 2)
    return total


def _log_prior(prior, effects):
    """Up to a constant. A normal prior cut off 1e4 scales from its location loses 8 digits."""
    location, scale, df = prior
    squares = ((effects - location) / scale) ** 2
    return -squares / 2 if df == np.inf else -(df + 1) / 2 * np.log1p(squares / df)


def _zoom(function, lower, upper):
    """Where a function with one mode peaks."""
    for _ in range(14):
        points = np.sinh(np.linspace(np.arcsinh(lower * 1e9), np.arcsinh(upper * 1e9), 41)) / 1e9
        best = np.argmax(function(points))
        lower, upper = points[max(best - 1, 0)], points[min(best + 1, 40)]
    return points[best]


def _edges(function, centres, interval):
    """Panels that shrink geometrically towards each centre, without those that hold nothing."""
    edges = np.add.outer(np.clip(centres, *interval), np.r_[-_LADDER, 0, _LADDER])
    edges = np.unique(np.clip(edges, *interval))
    values = function(edges)
    least, most = np.sort([values[1:], values[:-1]], 0) + np.log(np.diff(edges))
    live = np.flatnonzero(most > least.max() - 45)
    return edges[live], edges[live + 1]


def _log_masses(function, lower, upper):
    radius = (upper - lower)[:, None] / 2
    values = function((lower[:, None] + radius * (1 + _POINTS)).ravel()).reshape(len(lower), -1)
    return special.logsumexp(values, b=radius * _WEIGHTS, axis=1)


def _posterior_panels(studies, prior, interval):
    def density(effects):
        return log_likelihood_ratio(studies, effects) + _log_prior(prior, effects)

    peak = _zoom(lambda effects: log_likelihood_ratio(studies, effects), -1e33, 1e33)
    ends = np.sort(np.clip([peak, prior[0]], *interval))
    # The density may have two modes between these: look near every local maximum of a scan.
    scan = np.unique(np.clip(np.add.outer(ends, np.r_[-_LADDER, 0, _LADDER]), *ends))
    values = np.r_[-np.inf, density(scan), -np.inf]
    tops = np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
    tops = tops[np.argsort(-values[tops + 1])]
    modes = [
        _zoom(density, scan[max(top - 1, 0)], scan[min(top + 1, len(scan) - 1)])
        for top in {*tops[:2], tops.min(), tops.max()}
    ]
    return density, *_edges(density, [*ends, *modes], interval)


def _log_marginal_and_mass(studies, prior, intervals):
    density = functools.partial(_log_prior, prior)
    marginals, masses = [], []
    for interval in intervals:
        marginals.extend(_log_masses(*_posterior_panels(studies, prior, interval)))
        masses.extend(_log_masses(density, *_edges(density, [prior[0]], interval)))
    return special.logsumexp(marginals) - special.logsumexp(masses)


def log_bf(studies, prior, alternative=((-np.inf, np.inf),), null=None):
    """The alternative is a list of intervals, and the null is one interval or δ = 0."""
    against = 0 if null is None else _log_marginal_and_mass(studies, prior, [null])
    return _log_marginal_and_mass(studies, prior, alternative) - against


def posterior_below(studies, prior, interval, effect):
    """P(δ < effect | data), under the prior cut to the interval."""
    density, lower, upper = _posterior_panels(studies, prior, interval)
    total = special.logsumexp(_log_masses(density, lower, upper))
    below = lower < effect
    if not below.any():
        return 0.0
    masses = _log_masses(density, lower[below], np.minimum(upper[below], effect))
    return np.exp(masses - total).sum()
