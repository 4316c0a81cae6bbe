"""A slow JZS Bayes factor that shares no code and no quadrature rule with the kernels."""

import numpy as np
from scipy import special

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(12)


def _panels(lower, upper):
    """Gauss-Legendre nodes and weights on panels of unit width."""
    middles = np.arange(lower, upper)[:, None] + 0.5
    return (middles + _POINTS / 2).ravel(), np.tile(_WEIGHTS / 2, len(middles))


def _log_t_cdf(x, df):
    """log T_df(x), with the far left tail integrated directly."""
    result = np.log(np.maximum(special.stdtr(df, x), 1e-300))
    far = result < -600
    start = -x[far, None]
    z, weights = _panels(-32, 30)
    step = np.exp(z) * (df + start**2) / (df * start)
    ratio = np.exp(-(df + 1) / 2 * np.log1p(step * (2 * start + step) / (df + start**2)))
    constant = np.log(special.poch(df / 2, 0.5) / np.sqrt(df * np.pi))
    density = constant - (df + 1) / 2 * np.log1p(x[far] ** 2 / df)
    result[far] = density + np.log((ratio * step) @ weights)
    return result


def log_bf_and_gradient(t, n1, n2, scale, sign=0):
    """Integrates over log g. A contradicted side loses about t²·1e-16 to cancellation."""
    size, df = (n1 * n2 / (n1 + n2), n1 + n2 - 2) if n2 else (n1, n1 - 1)
    z, weights = _panels(2 * np.log(scale) - 6, np.log(max(scale**2, t * t, 1)) + 36)
    g = np.exp(z)
    v = size * g
    terms = np.log(scale / np.sqrt(2 * np.pi)) - z / 2 - scale**2 / (2 * g)
    terms += -np.log1p(v) / 2 - (df + 1) / 2 * np.log1p(t * t / (df * (1 + v)))
    if sign:
        x = sign * t * np.sqrt((df + 1) * v / (df * (1 + v) + t * t))
        terms += np.log(2) + _log_t_cdf(x, df + 1)
    total = special.logsumexp(terms, b=weights)
    posterior = weights * np.exp(terms - terms.max())
    gradient = posterior @ (1 / scale - scale / g) / posterior.sum()
    return (df + 1) / 2 * np.log1p(t * t / df) + total, gradient
