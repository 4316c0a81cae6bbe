"""What posterior draws show of the ties between the tested θ and the nuisance parameters φ."""

import numpy as np

from evidax.spec.columns import Floats

# Intercepts have this correlation with θ, and one entry or a common shift makes up this much of it.
_CLOSELY, _ALIKE = 0.5, 0.9
_LEAST_FROM_DATA = 0.1  # of the precision in a direction of φ; with less, the prior holds it fixed
_CLEARLY_BETTER, _MOST_ASTRAY = 1.0, 0.02  # a deviance, and a share of the draws
_BATCHES = 20  # the runs of draws that give a slope its standard error


def regress(positions: Floats, tested: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The slopes of each coordinate on θ, and their standard errors.

    The density's slopes in φ are uncorrelated with θ, by Stein's identity. As further predictors
    they change nothing but the noise, of which they leave none if the posterior is normal.
    """
    predictors, outcomes = (a - a.mean(0) for a in (np.hstack([tested, scores]), positions))
    units = spreads(predictors)
    weights = np.linalg.pinv(predictors / units, rtol=1e-10) / units[:, None]
    coefficients = weights @ outcomes
    residuals, weights = outcomes - predictors @ coefficients, weights[: tested.shape[1]]
    runs = np.array_split(np.arange(len(outcomes)), _BATCHES)
    variances = sum((weights[:, run] @ residuals[run]) ** 2 for run in runs)
    return coefficients[: tested.shape[1]], np.sqrt(variances)


def without_priors(slopes: Floats, residuals: Floats, of_priors: Floats) -> Floats:
    """The likelihood's slopes from the posterior's, which the priors have flattened.

    Given θ, the priors supply the share −Cov(φ, their slope) of φ's precision.
    """
    standard, sizes, axes = np.linalg.svd(
        (residuals - residuals.mean(0)) / spreads(residuals), False
    )
    is_real = sizes > 1e-10 * sizes.max(initial=0)
    root = (sizes[:, None] * axes * spreads(residuals))[is_real]  # residuals = standard @ root
    covariance = standard[:, is_real].T @ of_priors @ root.T / len(residuals)
    from_priors, directions = np.linalg.eigh(-(covariance + covariance.T) / 2)
    from_data = np.where(1 - from_priors > _LEAST_FROM_DATA, 1 - from_priors, 1)
    gain = directions * (1 / from_data - 1) @ directions.T
    return np.asarray(slopes + slopes @ np.linalg.pinv(root) @ gain @ root)


def share_of_priors(tested: Floats, along_ridge: Floats) -> float:
    """How much of θ's precision, at most, comes from priors whose slope in θ is `along_ridge`."""
    covariance = (tested - tested.mean(0)).T @ along_ridge / len(tested)
    return float(np.linalg.eigvals(-covariance).real.max())


def shift_of_intercepts(vector: Floats, tested: Floats) -> Floats:
    """A step in the one entry, or in all alike, that follows θ closely; zeros if none does."""
    line = tested @ regress(vector, tested, tested[:, :0])[0]
    spread, step = line.var(0), np.zeros(vector.shape[1])
    if (spread > _CLOSELY**2 * vector.var(0)).any():
        if line.mean(1).var() > _ALIKE * spread.mean():
            step[:] = vector.std(0).mean()
        elif spread.max() > _ALIKE * spread.sum():
            step[spread.argmax()] = vector[:, spread.argmax()].std()
    return step


def is_in_one_tail(deviances: Floats, distances: Floats) -> bool:
    """Whether the draws that clearly beat the null lie on one side of it, as they must.

    Under orthogonality Pr[LR < 1] is part of one tail of θ's posterior, whatever the prior.
    Otherwise the null fits badly because φ does not suit it, and draws on all sides beat it.
    """
    distances = distances / spreads(distances)
    better = distances[deviances > _CLEARLY_BETTER]
    if not len(better):
        return True
    side = np.linalg.pinv(np.atleast_2d(np.cov(distances.T)), rtol=1e-10) @ better.mean(0)
    return bool(np.count_nonzero(better @ side < 0) <= _MOST_ASTRAY * len(deviances))


def spreads(values: Floats) -> Floats:
    """Of each column, or 1 for a constant one."""
    sds = values.std(0)
    return np.where(sds > 0, sds, 1)
