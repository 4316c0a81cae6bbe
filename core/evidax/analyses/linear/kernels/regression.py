"""Linear regression under the Zellner-Siow prior: `g_prior`'s integral with q = R²/(1 − R²)."""

import math

import jax
from jax import Array
from jax.typing import ArrayLike

from evidax.analyses.linear.kernels import g_prior
from evidax.analyses.linear.spec.regression import ANALYSIS, DEFAULT_SCALE
from evidax.engine.tracing import guarded
from evidax.spec.scaled import GradientOptions


def regression(
    r_squared: ArrayLike, n: ArrayLike, predictors: ArrayLike, *, scale: ArrayLike = DEFAULT_SCALE
) -> Array:
    """log BF10 of `evidax.regression`, differentiable in R² and the scale."""
    values = {"r_squared": r_squared, "n": n, "predictors": predictors, "scale": scale}
    log_bf: Array = guarded(log_bayes_factor, ANALYSIS, GradientOptions(), values)
    return log_bf


@jax.jit
def log_bayes_factor(
    r_squared: Array, n: Array, predictors: Array, scale: Array, budget: ArrayLike = math.inf
) -> Array:
    """log B10 for valid rows."""
    q = r_squared / (1 - r_squared)
    return g_prior.log_bayes_factor(q, n - 1, n * scale**2 / 2, predictors, budget)
