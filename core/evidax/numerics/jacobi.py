"""The singular value decomposition of a small matrix, by one-sided Jacobi rotations.

It is plain arithmetic, so it runs inside a kernel, where a LAPACK call per study would not.
"""

import jax.numpy as jnp
from jax import Array, lax

from evidax.numerics.linear import total

_ORTHOGONAL = 1e-13  # a sweep that meets no larger cosine leaves only rounding error
_MOST_SWEEPS = 30  # 20 columns need up to about ten


def orthogonalise(matrix: Array, companion: Array, negligible: float) -> tuple[Array, Array]:
    """matrix·V and companion·V, for a rotation V that makes the first's columns orthogonal.

    The number of columns must be even. Columns of zeros stay where they are, and those with a
    squared length far below `negligible` count as orthogonal to all others.
    """
    rows, columns = matrix.shape
    half = columns // 2

    def rotate_pairs(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        stacked, largest_cosine = state
        left, right = stacked[:, :half], stacked[:, half:]
        u, v = left[:rows], right[:rows]
        uu, vv, uv = total(u * u), total(v * v), total(u * v)
        spread = abs(vv - uu) + jnp.sqrt((vv - uu) ** 2 + 4 * uv**2)
        tangent = jnp.where(vv < uu, -2, 2) * uv / jnp.where(spread > 0, spread, 1)
        cosine = lax.rsqrt(1 + tangent**2)
        left, right = cosine * (left - tangent * right), cosine * (right + tangent * left)
        overlap = abs(uv) * lax.rsqrt((uu + negligible) * (vv + negligible))
        return _next_round(left, right), jnp.maximum(largest_cosine, overlap)

    def sweep(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        stacked, cosines = lax.fori_loop(0, columns - 1, rotate_pairs, (state[1], jnp.zeros(half)))
        return state[0] + 1, stacked, cosines.max()

    start = jnp.array(0), jnp.concatenate([matrix, companion]), jnp.ones(())
    _, stacked, _ = lax.while_loop(
        lambda state: (state[0] < _MOST_SWEEPS) & (state[2] > _ORTHOGONAL), sweep, start
    )
    return stacked[:rows], stacked[rows:]


def _next_round(left: Array, right: Array) -> Array:
    """A round-robin tournament: the first column stays, and the others move on by one seat."""
    if left.shape[1] == 1:
        return jnp.concatenate([left, right], axis=1)
    seats = left[:, :1], right[:, :1], left[:, 1:-1], right[:, 1:], left[:, -1:]
    return jnp.concatenate(seats, axis=1)
