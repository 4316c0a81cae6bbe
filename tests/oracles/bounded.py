"""Masses of a proportion's and a correlation's densities, by dense quadrature in long doubles."""

import numpy as np

from tests.oracles.correlation import hypergeometric

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_FAR = np.longdouble(1e9)


class Distribution:
    """From a unimodal log density on the whole line, and the map from the parameter to that."""

    def __init__(self, log_density, to_line, centres):
        self.log_density, self._to_line, self._centres = log_density, to_line, centres

    def place(self, value):
        with np.errstate(divide="ignore"):
            return np.clip(self._to_line(np.longdouble(value)), -_FAR, _FAR)

    def log_mass(self, lower, upper):
        """On panels that widen away from the ends and the centres."""
        if not lower < upper:
            return -np.inf
        ends = self.place(lower), self.place(upper)
        offsets = np.geomspace(1e-17, 2e9, 220)
        edges = np.add.outer([*ends, *self._centres], [*offsets, *-offsets, 0])
        edges = np.unique(np.clip([*edges.flat, *np.arange(-80, 80, 0.5)], *ends))
        half = np.diff(edges)[:, None] / 2
        terms = self.log_density((edges[:-1, None] + half * (1 + _POINTS)).ravel())
        return terms.max() + np.log((half * _WEIGHTS).ravel() @ np.exp(terms - terms.max()))

    def log_odds(self, parts, null):
        """Of the parts against an interval, or against the density at a point."""
        whole = np.logaddexp.reduce([np.longdouble(self.log_mass(*part)) for part in parts])
        if np.ndim(null):
            return whole - self.log_mass(*null)
        return whole - self.log_density(np.array([self.place(null)]))[0]

    def share_below(self, value, lower, upper):
        return float(np.exp(self.log_mass(lower, min(value, upper)) - self.log_mass(lower, upper)))


def proportion(successes, trials, a, b):
    """The prior and the posterior."""

    def beta(a, b):
        a, b = np.longdouble(a), np.longdouble(b)
        return Distribution(
            lambda s: -a * np.logaddexp(0, -s) - b * np.logaddexp(0, s),
            lambda x: np.log(x) - np.log1p(-x),
            [np.log(a / b)],
        )

    return beta(a, b), beta(a + np.longdouble(successes), b + np.longdouble(trials - successes))


def correlation(r, n, kappa):
    """The prior and the posterior in z = atanh ρ, from Hotelling's density of r."""
    r, n, a = np.longdouble(r), np.longdouble(n), 1 / np.longdouble(kappa)

    def log_cosh(z):
        near = np.minimum(abs(z), 100)
        return np.log1p(2 * np.sinh(near / 2) ** 2) + (abs(z) - near)

    def log_posterior(z):
        # 1 − ρr = cosh(z − atanh r)/(cosh z · cosh atanh r), which keeps its digits near 1.
        series = np.log(hypergeometric(float(n), (1 + r * np.tanh(z)) / 2))
        return series - (2 * a + 0.5) * log_cosh(z) - (n - 1.5) * log_cosh(z - np.arctanh(r))

    lower, upper = sorted([0 * r, np.arctanh(r)])
    for _ in range(80):
        mode = (lower + upper) / 2
        rising = (n - 1.5) * np.tanh(np.arctanh(r) - mode) > (2 * a + 0.5) * np.tanh(mode)
        lower, upper = (mode, upper) if rising else (lower, mode)
    prior = Distribution(lambda z: -2 * a * log_cosh(z), np.arctanh, [0])
    return prior, Distribution(log_posterior, np.arctanh, [mode])


def log_bayes_factor(distributions, parts, null):
    prior, posterior = distributions
    return float(posterior.log_odds(parts, null) - prior.log_odds(parts, null))
