"""Integrate a density over some of its coordinates, by sampling from its Laplace approximation.

This is exact where the density is normal in them. The coordinates come in blocks that do not
interact, such as one for each person, so that the cost is linear in the number of blocks.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import logsumexp

POINTS = 32  # in two halves, each of mirrored pairs
_SETTLED, _MOST_STEPS = 1e-3, 100  # the squared length of a Newton step, in standard deviations
_BACKTRACK = 0.25


class _Search(NamedTuple):
    tries: Array
    offset: Array
    value: Array
    step: Array
    root: Array  # root'·root is the inverse of the curvature
    squared_length: Array


def log_integrals(
    log_density: Callable[[Array], Array], position: Array, blocks: Array, key: Array
) -> Array:
    """Two independent estimates, up to a constant. They are NaN if no mode is found.

    `blocks` has a row of indices for each block, padded with an index beyond the position.
    """
    is_real = blocks < len(position)
    identity = jnp.eye(blocks.shape[1])

    def at(offset: Array) -> Array:
        return log_density(position.at[blocks].add(offset, mode="drop"))

    def try_step(search: _Search) -> _Search:
        offset = search.offset + search.step
        (value, slope), bend = jax.linearize(jax.value_and_grad(at), offset)
        # One product gives a column of every block.
        columns = jax.vmap(lambda unit: -bend(unit * is_real)[1], out_axes=-1)(identity)
        root = _inverse_root(columns + identity * ~is_real[..., None])
        standard = jnp.einsum("bij,bj->bi", root, slope)
        step = jnp.einsum("bij,bi->bj", root, standard)
        moved = _Search(search.tries + 1, offset, value, step, root, (standard**2).sum())
        stayed = search._replace(tries=moved.tries, step=_BACKTRACK * search.step)
        is_better = (search.tries == 0) | ((value >= search.value) & jnp.isfinite(step).all())
        best: _Search = jax.tree.map(lambda a, b: jnp.where(is_better, a, b), moved, stayed)
        return best

    def is_unsettled(search: _Search) -> Array:
        is_far = (search.squared_length > _SETTLED) & jnp.isfinite(search.value)
        return is_far & (search.tries < _MOST_STEPS)

    zeros = jnp.zeros(blocks.shape)
    roots, unknown = zeros[..., None] * identity, jnp.array(jnp.inf)
    start = _Search(jnp.array(0), zeros, zeros.sum(), zeros, roots, unknown)
    mode = lax.while_loop(is_unsettled, try_step, start)

    def log_weight(normals: Array) -> Array:
        value = at(mode.offset + mode.step + jnp.einsum("bij,bi->bj", mode.root, normals))
        return jnp.where(jnp.isnan(value), -jnp.inf, value) + (normals**2).sum() / 2

    normals = jax.random.normal(key, (POINTS // 4, 2, *blocks.shape), jnp.float32) * is_real
    normals = jnp.concatenate([normals, -normals]).astype(float)
    log_volume = jnp.log(jnp.diagonal(mode.root, axis1=1, axis2=2)).sum()
    halves = logsumexp(lax.map(jax.vmap(log_weight), normals), axis=0) + log_volume
    found = jnp.where(mode.squared_length <= _SETTLED, halves, jnp.nan)
    return jnp.where(mode.value == -jnp.inf, -jnp.inf, found)


def _inverse_root(curvature: Array) -> Array:
    """Of each block; of its diagonal's size where it is not positive definite."""
    identity = jnp.broadcast_to(jnp.eye(curvature.shape[-1]), curvature.shape)
    diagonal = identity * lax.rsqrt(jnp.abs(jnp.diagonal(curvature, axis1=1, axis2=2)))[..., None]
    if curvature.shape[-1] == 1:
        return diagonal
    root = solve_triangular(jnp.linalg.cholesky(curvature), identity, lower=True)
    return jnp.where(jnp.isfinite(root).all((1, 2), keepdims=True), root, diagonal)
