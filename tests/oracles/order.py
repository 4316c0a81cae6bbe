"""Order tests by brute force: dense matrices, a fine grid in g, and counted independent draws."""

import numpy as np
from scipy.special import log_ndtr, logsumexp

LOG_G = np.arange(-16, 40, 0.1)


def observations(means, sds, ns):
    """Raw data with exactly these summaries, and the matrix that marks each one's group."""
    y = []
    for mean, sd, n in zip(means, sds, ns, strict=True):
        z = np.arange(n) - (n - 1) / 2
        y.append(mean + sd * z / z.std(ddof=1))
    return np.concatenate(y), np.repeat(np.eye(len(ns)), ns, axis=0)


def zellner(x):
    """The prior covariance of the slopes, over gσ²."""
    centred = x - x.mean(0)
    return len(x) * np.linalg.inv(centred.T @ centred)


def brute_force(y, x, covariance, scale, rows, draws=400_000):
    """log B10, and the posterior and prior probability of rows·β > 0, for β ~ N(0, gσ²·covariance).

    The intercept and log σ have flat priors.
    """
    y, x, df = y - y.mean(), x - x.mean(0), len(y) - 1
    g = np.exp(LOG_G)
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(np.abs(values)))[:, values > 1e-9 * values.max()]
    gains, rotation = np.linalg.eigh(root.T @ x.T @ x @ root)
    root, gains = (root @ rotation)[:, gains > 1e-9], gains[gains > 1e-9]  # the rest shifts μ
    variance = (root * (g[:, None] / (1 + g[:, None] * gains))[:, None]) @ root.T
    moments = x.T @ y
    squares = y @ y - variance @ moments @ moments
    log_determinant = np.log1p(g[:, None] * gains).sum(1)
    log_prior = np.log(scale / np.sqrt(2 * np.pi * g)) - scale**2 / (2 * g)
    terms = log_prior - log_determinant / 2 - df / 2 * np.log(squares / (y @ y))

    rng = np.random.default_rng(0)
    inside = 0
    counts = rng.multinomial(draws, np.exp(terms - logsumexp(terms)))
    for node in np.flatnonzero(counts):
        sigma = np.sqrt(squares[node] / rng.chisquare(df, (counts[node], 1)))
        beta = variance[node] @ moments + sigma * _normal(rng, variance[node], counts[node])
        inside += (beta @ rows.T > 0).all(1).sum()
    prior = (_normal(rng, covariance, draws) @ rows.T > 0).all(1).mean()
    return logsumexp(terms) + np.log(0.1), inside / draws, prior


def _normal(rng, covariance, count):
    values, vectors = np.linalg.eigh(covariance)
    return rng.normal(size=(count, len(values))) * np.sqrt(np.maximum(values, 0)) @ vectors.T


def log_all_positive(t, df, gain, scale):
    """log Pr[all slopes > 0 | y] for orthogonal predictors with these t statistics.

    Given g and σ the slopes are independent, which leaves a double integral. `df` is n − 1, and
    `gain` is n, by which Zellner's prior multiplies g.
    """
    log_g = np.arange(2 * np.log(scale) - 6, max(2 * np.log(scale), 0) + 60, 0.15)
    share = 1 / (1 + np.exp(-log_g) / gain)
    rest = 1 / (1 + np.exp(log_g) * gain)
    effects = t / np.sqrt(df - len(t))
    squares = effects @ effects * rest
    weights = len(t) / 2 * np.log(rest) - df / 2 * np.log1p(squares)
    weights -= log_g / 2 + scale**2 / 2 * np.exp(-log_g)
    drift = np.sqrt(share / (1 + squares))[:, None] * effects
    # Each contradicted slope adds its drift² to the precision of s = √(squares)/σ.
    peak = np.sqrt(df / (1 + (np.minimum(drift, 0) ** 2).sum(1)))
    offsets = np.arange(-12 - 40 / np.sqrt(df), 12, 0.25) / np.sqrt(2 * df)

    def log_chi(s):
        return df * np.log(s / np.sqrt(df)) - (s**2 - df) / 2

    s = peak[:, None] * np.exp(offsets)
    given_g = logsumexp(log_chi(s) + log_ndtr(s[..., None] * drift[:, None]).sum(-1), axis=1)
    given_g -= logsumexp(log_chi(np.sqrt(df) * np.exp(offsets)))
    return logsumexp(weights + given_g) - logsumexp(weights)


def orthogonal_data(t, n, rng):
    """y and centred orthonormal predictors, whose slopes have exactly these t statistics."""
    basis = np.linalg.qr(np.c_[np.ones(n), rng.normal(size=(n, len(t) + 1))])[0]
    x, residual = basis[:, 1:-1], basis[:, -1]
    return x @ t + residual * np.sqrt(n - 1 - len(t)), x
