"""Slow tests of one effect by dense quadrature, sharing no code or approximation with the kernels.

A study is (t, n1, n2), and a prior is (location, scale, df), with df = inf for a normal one.
"""

import functools

import numpy as np
from scipy import special

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_LADDER = 1.5 ** np.arange(-100, 600)  # far enough for a prior with 0.2 degrees of freedom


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


def log_prior(prior, effects):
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


def _edges(function, centres, interval, ladder):
    """Panels that shrink geometrically towards each centre, without those that hold nothing."""
    edges = np.add.outer(np.clip(centres, *interval), np.r_[-ladder, 0, ladder])
    edges = np.unique(np.clip(edges, *interval))
    values = function(edges)
    least, most = np.sort([values[1:], values[:-1]], 0) + np.log(np.diff(edges))
    live = np.flatnonzero(most >= least.max() - 45)
    return edges[live], edges[live + 1]


def _nodes(function, lower, upper):
    """The panels' nodes, and the log of each one's share of the integral."""
    radius = (upper - lower)[:, None] / 2
    effects = (lower[:, None] + radius * (1 + _POINTS)).ravel()
    return np.array([effects, function(effects) + np.log(radius * _WEIGHTS).ravel()])


def _posterior_panels(studies, prior, interval):
    def density(effects):
        return log_likelihood_ratio(studies, effects) + log_prior(prior, effects)

    peak = _zoom(lambda effects: log_likelihood_ratio(studies, effects), -1e33, 1e33)
    ends = np.sort(np.clip([peak, prior[0]], *interval))
    # The density may have two modes between these: look near every local maximum of a scan.
    ladder = _LADDER[: np.searchsorted(_LADDER, 1e3 * (1 + np.abs(ends).max()))]
    scan = np.unique(np.clip(np.add.outer(ends, np.r_[-ladder, 0, ladder]), *ends))
    values = np.r_[-np.inf, density(scan), -np.inf]
    tops = np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
    tops = tops[np.argsort(-values[tops + 1])]
    modes = [
        _zoom(density, scan[max(top - 1, 0)], scan[min(top + 1, len(scan) - 1)])
        for top in {*tops[:2], tops.min(), tops.max()}
    ]
    return density, *_edges(density, [0, *ends, *modes], interval, ladder)


def _log_prior_slopes(prior, effects):
    """In the location and in the scale."""
    location, scale, df = prior
    z = (effects - location) / scale
    slope = z / scale * (1 if df == np.inf else (df + 1) / (df + z * z))
    return np.array([slope, slope * z])


def _log_mean_ratio(studies, prior, intervals):
    density = functools.partial(log_prior, prior)
    after = [_nodes(*_posterior_panels(studies, prior, part)) for part in intervals]
    before = [_nodes(density, *_edges(density, prior[:1], i, _LADDER)) for i in intervals]
    marginal, mass = (
        np.r_[special.logsumexp(terms), _log_prior_slopes(prior, effects) @ special.softmax(terms)]
        for effects, terms in map(np.hstack, (after, before))
    )
    return marginal - mass


def log_bf_and_gradient(studies, prior, alternative=((-np.inf, np.inf),), null=None):
    """log B10, and its derivatives in the location and in the scale.

    The alternative is a list of intervals, and the null is one interval or δ = 0.
    """
    against = 0 if null is None else _log_mean_ratio(studies, prior, [null])
    return _log_mean_ratio(studies, prior, alternative) - against


def log_bf(*model):
    return log_bf_and_gradient(*model)[0]


def posterior_below(studies, prior, interval, effects):
    """P(δ < effect | data) for each effect, under the prior cut to the interval."""
    density, lower, upper = _posterior_panels(studies, prior, interval)
    terms = _nodes(density, lower, upper)[1].reshape(len(lower), -1)
    total = special.logsumexp(terms)

    def below(effect):
        cut = (lower < effect) & (effect < upper)
        part = _nodes(density, lower[cut], np.minimum(upper[cut], effect))[1]
        return np.exp(np.r_[terms[upper <= effect].ravel(), part] - total).sum()

    return np.vectorize(below, otypes=[float])(effects)
