import jax.numpy as jnp
import numpy as np
import pytest

from evidax.numerics.quasi_random import row_key, shifts, sobol_block, to_uniform

pytestmark = pytest.mark.usefixtures("x64")


def test_shifted_blocks_put_one_point_in_each_slice_of_every_axis():
    points = jnp.concatenate([sobol_block(jnp.array(block), 16, 6) for block in range(4)], axis=1)
    uniforms = np.asarray(to_uniform(points ^ shifts(np.uint64(7), 0, 6, 1)))
    assert (np.sort(np.floor(uniforms * 64), axis=1) == np.arange(64)).all()


def test_keys_tell_rows_and_seeds_apart_but_ignore_padding():
    rows = np.array([[1.0, 2.0], [2.0, 1.0], [1.0, np.nextafter(2, 3)]])
    keys = row_key(0, rows)
    assert len({*keys, *row_key(1, rows)}) == 6
    assert (row_key(0, np.pad(rows, ((0, 0), (0, 3)))) == keys).all()
    assert (np.asarray(row_key(0, jnp.asarray(rows))) == keys).all()
