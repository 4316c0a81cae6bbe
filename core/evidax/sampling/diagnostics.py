"""How well chains have mixed. Arrays are NumPy's, with leading axes (chains, draws)."""

import math

import numpy as np

from evidax.sampling.quiet import numpyro, stats
from evidax.spec.columns import Floats, Mask

_QUANTILE_REACH = 2.0  # in standard errors of its level: enough draws to measure the density
_SUSPECT_R_HAT = 1.02  # about 200 effective draws in four chains


def mixing(quantities: Floats) -> tuple[float, float]:
    """The largest R-hat and the smallest effective sample size of the quantities on the last axis.

    Both work on the normal scores of ranks, so heavy tails do not upset them. R-hat also covers
    the distance from the median, which shows chains that differ in spread alone.
    """
    r_hats, sizes = [], []
    for values in np.moveaxis(quantities, -1, 0):
        if (values != values.flat[0]).any():
            scores = _normal_scores(values)
            r_hats += [_r_hat(scores), _r_hat(_normal_scores(np.abs(scores)))]
            sizes.append(effective_size(scores))
    return max(r_hats, default=math.inf), min(sizes, default=1.0)


def look_mixed(quantities: Floats) -> bool:
    """A quick look, without ranks, that is stricter than the limits on `mixing`."""
    varying = quantities[..., np.ptp(quantities, axis=(0, 1)) != 0]
    with np.errstate(all="ignore"):
        return not (numpyro.diagnostics.split_gelman_rubin(varying) > _SUSPECT_R_HAT).any()


def effective_size(values: Floats | Mask) -> float:
    """How many independent draws would give the mean as precisely. The values must vary."""
    size = numpyro.diagnostics.effective_sample_size(_halves(values.astype(float)))
    most = values.size * math.log10(values.size)  # the estimate is unstable for antithetic chains
    return 1.0 if math.isnan(size) else float(size if 0 < size < most else most)


def quantile_error(values: Floats, level: float) -> float:
    """The standard error of a sample quantile; infinite where too few draws lie beyond it."""
    if np.isnan(values).any():
        return math.nan
    below = values <= np.quantile(values, level, method="inverted_cdf")
    if below.all():
        return math.inf
    reach = _QUANTILE_REACH * math.sqrt(level * (1 - level) / effective_size(below))
    if not reach < level < 1 - reach:
        return math.inf
    lower, upper = np.quantile(values, [level - reach, level + reach], method="inverted_cdf")
    return float(upper - lower) / (2 * _QUANTILE_REACH)


def _r_hat(values: Floats) -> float:
    if not np.ptp(values):
        return 1.0
    return float(numpyro.diagnostics.gelman_rubin(_halves(values)))


def _halves(values: Floats) -> Floats:
    """Each chain as two, so that a drift shows as a difference between chains."""
    half = values.shape[1] // 2
    return np.concatenate([values[:, :half], values[:, half : 2 * half]])


def _normal_scores(values: Floats) -> Floats:
    ranks = stats.rankdata(values).reshape(values.shape)
    return np.asarray(stats.norm.ppf((ranks - 3 / 8) / (values.size + 1 / 4)))
