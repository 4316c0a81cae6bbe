"""Order tests by brute force: dense matrices, a fine grid in g, and counted independent draws."""

import numpy as np
from scipy.special import logsumexp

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
