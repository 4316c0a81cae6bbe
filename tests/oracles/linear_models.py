"""Slow Bayes factors for linear models, by dense quadrature over log g in extended precision.

Each returns the log Bayes factor and its derivative in the scale.
"""

import numpy as np

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(10)


def _over_g(log_b, scale, dimension):
    """The mean of b(g) for g ~ InverseGamma(½, scale²/2): panels wherever a scan finds mass."""
    scale, width = np.longdouble(scale), min(0.5, dimension**-0.5)

    def log_terms(z):
        g = np.exp(z)
        return log_b(g) + np.log(scale / np.sqrt(2 * np.pi)) - z / 2 - scale**2 / (2 * g)

    middles = 2 * np.log(scale) + np.arange(-16, 240, width)
    scan = log_terms(middles)
    z = (middles[scan > scan.max() - 50, None] + width * _POINTS / 2).ravel()
    terms = np.exp(log_terms(z) - scan.max()) * np.resize(width * _WEIGHTS / 2, len(z))
    slope = terms @ (1 / scale - scale * np.exp(-z)) / terms.sum()
    return float(scan.max() + np.log(terms.sum())), float(slope)


def regression(r_squared, n, predictors, scale):
    r_squared = np.longdouble(r_squared)
    return from_squares(r_squared / (1 - r_squared), n, predictors, n, scale)


def from_squares(q, n, dimension, information, scale):
    """For explained over residual squares q, and orthogonal effects with equal information."""
    half = (np.longdouble(n) - 1) / 2

    def log_b(g):
        gain = information * g
        return -half * np.log1p(q / (1 + gain)) - dimension / 2 * np.log1p(gain)

    value, slope = _over_g(log_b, scale, dimension)
    return float(half * np.log1p(q) + value), slope


def anova(means, sds, ns, scale):
    means, sds, ns = (np.array(a, np.longdouble)[np.asarray(ns) > 0] for a in (means, sds, ns))
    within = (ns - 1) @ sds**2
    means -= ns @ means / ns.sum()

    def log_b(g):
        weights = ns / (1 + ns * g[:, None])
        centre = weights @ means / weights.sum(1)
        left = (weights * (means - centre[:, None]) ** 2).sum(1)
        determinant = np.log1p(ns * g[:, None]).sum(1) + np.log(weights.sum(1) / ns.sum())
        fit = np.log1p(ns @ means**2 / within) - np.log1p(left / within)
        return ((ns.sum() - 1) * fit - determinant) / 2

    return _over_g(log_b, scale, len(ns))
