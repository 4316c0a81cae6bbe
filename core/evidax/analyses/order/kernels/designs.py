"""One-way designs and regressions as `LinearModel`s, for NumPy and JAX arrays alike.

A `basis` (parameters, effects) spans the parameters that a model allows. A fit is the model and
the matrix that turns its effects into the parameters, up to σ and, for group means, a constant.
Leading axes run over studies, except in `fit_groups`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evidax.analyses.linear.kernels import least_squares
from evidax.analyses.order.kernels.linear_model import LinearModel
from evidax.numerics.jacobi import orthogonalise
from evidax.numerics.linear import total
from evidax.numerics.quasi_random import row_key
from evidax.spec.columns import Floats

# A precision below this is rounding error, in the direction of a group with no observations.
_LEAST_PRECISION = 1e-8


class LinearDesign(NamedTuple):
    fit: Callable[[Floats], tuple[LinearModel, Any]]
    key: Any  # of each study's random numbers
    prior_key: Any  # of all studies, where they share their prior; otherwise None


def one_way(means: Any, sds: Any, ns: Any, seed: Any, fit: Callable[..., Any]) -> LinearDesign:
    """`fit` is `fit_groups` over studies."""
    xp = means.__array_namespace__()
    by_group = xp.stack([means, sds, ns], axis=-1) * (ns > 0)[..., None]
    key = row_key(seed, by_group.reshape(*ns.shape[:-1], 3 * ns.shape[-1]))
    return LinearDesign(
        lambda basis: fit(means, sds, ns, basis), key, row_key(seed, xp.zeros((1, 1)))
    )


def fit_groups(means: Array, sds: Array, ns: Array, basis: Array) -> tuple[LinearModel, Array]:
    """One study, whose group means are θ = μ + σ·basis·η."""
    size, dimension = total(ns), basis.shape[1]

    def weighted(columns: Array) -> Array:
        """√n times the distance from the grand mean."""
        columns -= columns[jnp.argmax(ns)]  # exact for a large common offset
        return jnp.sqrt(ns)[:, None] * (columns - total(ns[:, None] * columns) / size)

    even = jnp.pad(basis, ((0, 0), (0, dimension % 2)))
    rotated = orthogonalise(weighted(even), even, _LEAST_PRECISION)
    directions, to_means = (matrix[:, :dimension] for matrix in rotated)
    precisions = total(directions**2)
    observed = precisions > _LEAST_PRECISION
    directions *= jnp.where(observed, lax.rsqrt(precisions), 0)

    response = weighted(means[:, None])
    effects = total(response * directions)
    unexplained = response[:, 0] - total(directions * effects, axis=1)
    residual = total(jnp.maximum(ns - 1, 0) * sds**2 + unexplained**2)
    model = LinearModel(jnp.where(observed, precisions, 0), effects * lax.rsqrt(residual), size - 1)
    return model, to_means


def regression(
    y: Any, x: Any, seed: Any, raw: bool
) -> tuple[LinearDesign, least_squares.LeastSquares]:
    """Zellner's g prior on the slopes that the basis spans, and the fit that tells bad rows."""
    xp, n = y.__array_namespace__(), y.shape[-1]
    key = row_key(seed, xp.concat([y, x.reshape(*y.shape[:-1], n * x.shape[-1])], axis=-1))
    whole = least_squares.fit(y, x, intercept=True)
    predictors, response = whole.triangle[..., :-1], whole.triangle[..., -1]
    predictors = predictors / xp.linalg.vector_norm(predictors, axis=-2, keepdims=True)
    if raw:
        units = xp.where(whole.is_collinear[..., None, None], 1, x.std(-2, keepdims=True))
        predictors = predictors * (units / units.max(-1, keepdims=True))

    def fit(basis: Floats) -> tuple[LinearModel, Any]:
        left, right = xp.linalg.qr(predictors @ basis)
        effects = _times(response, left)
        residual = ((response - _times(effects, left.mT)) ** 2).sum(-1, keepdims=True)
        precisions, df = xp.full(effects.shape, float(n)), xp.full(key.shape, n - 1.0)
        model = LinearModel(precisions, effects / xp.sqrt(residual), df)
        return model, basis @ xp.linalg.inv(right)

    return LinearDesign(fit, key, None), whole


def _times(vector: Any, matrix: Any) -> Any:
    return (vector[..., None, :] @ matrix)[..., 0, :]
