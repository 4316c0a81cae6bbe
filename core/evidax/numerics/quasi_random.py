"""Sobol' points under random digital shifts, and random streams keyed on a row's data.

Points and shifts are 32-bit fractions. A point XOR a shift is uniform, and the points under one
shift keep their even spread, so a few shifts give an unbiased mean and its standard error.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.typing import NDArray

INDEX_BITS = 20  # the sequence has 2^20 points
_POINT_BITS = 32
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # the SplitMix64 generator's increment and multipliers
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def row_key(seed: ArrayLike, data: Any) -> Any:
    """A 64-bit key from a seed and the float64 values on the last axis. Zeros change nothing.

    NumPy data, with at least two axes, give the same keys as JAX data, without compiling.
    """
    xp = data.__array_namespace__()
    bits = (data if xp is np else lax.stop_gradient(data)).view(np.uint64)
    places = _mix(xp.arange(1, data.shape[-1] + 1, dtype=np.uint64) * _GOLDEN)
    digest = xp.where(data == 0, 0, _mix(bits ^ places)).sum(-1)
    return _mix(digest + _mix(xp.full(digest.shape, seed).astype(np.uint64)))


def shifts(key: Array, stream: ArrayLike, dimensions: int, replicates: int) -> Array:
    """Random fractions of shape (dimensions, replicates); a row is the same for any number."""
    counter = jnp.arange(1, dimensions * replicates + 1, dtype=jnp.uint64)
    start = _mix(key + jnp.asarray(stream).astype(jnp.uint64))
    bits: Array = _mix(start + counter * _GOLDEN)
    return bits.astype(jnp.uint32).reshape(dimensions, replicates)


def sobol_block(block: Array, size: int, dimensions: int) -> Array:
    """The `block`-th run of `size` points, a power of two, with shape (dimensions, size).

    Column c of every block lies in the c-th of `size` equal slices of one further coordinate,
    so that the columns may stand for the strata of an ordered variable.
    """
    directions, low_bits = _directions(dimensions + 1), size.bit_length() - 1
    first = np.zeros((dimensions + 1, 1), np.uint32)
    for direction in directions[:low_bits]:
        first = np.concatenate([first, first ^ direction[:, None]], axis=1)
    points = jnp.asarray(first[1:, np.argsort(first[0])])
    for bit, direction in enumerate(directions[low_bits:]):
        points ^= direction[1:, None] * ((block >> bit) & 1).astype(jnp.uint32)
    return points


def to_uniform(fractions: Array) -> Array:
    """Floats strictly between 0 and 1."""
    return (fractions.astype(jnp.float64) + 0.5) * 2.0**-_POINT_BITS


def _mix(x: Any) -> Any:
    x = (x ^ (x >> 30)) * _MULTIPLIERS[0]
    x = (x ^ (x >> 27)) * _MULTIPLIERS[1]
    return x ^ (x >> 31)


@functools.cache
def _directions(dimensions: int) -> NDArray[np.uint32]:
    """Row k is what bit k of a point's index contributes to it, by XOR."""
    from scipy.stats import qmc

    sequence = qmc.Sobol(dimensions, scramble=False, bits=_POINT_BITS)
    rows = [sequence.random(1)[0]]
    for bit in range(INDEX_BITS):
        # SciPy counts in Gray code, in which point 2^(k+1) − 1 has bit k alone.
        sequence.fast_forward(2 ** (bit + 1) - 1 - sequence.num_generated)
        rows.append(sequence.random(1)[0])
    directions = (np.array(rows[1:]) * 2.0**_POINT_BITS).astype(np.uint32)
    return np.stack([_scramble(column, axis) for axis, column in enumerate(directions.T)], axis=1)


def _scramble(fractions: NDArray[np.uint32], axis: int) -> NDArray[np.uint32]:
    """A fixed linear scramble, in which each bit flips some lower ones. Axis 0 stays as it is."""
    if axis == 0:
        return fractions
    rng = np.random.default_rng(axis)
    scrambled = fractions.copy()
    for bit in range(1, _POINT_BITS):
        scrambled ^= ((fractions >> bit) & 1) * np.uint32(rng.integers(2**bit))
    return scrambled
