import jax
import numpy as np
import pytest

from evidax.numerics.jacobi import orthogonalise


@pytest.mark.usefixtures("x64")
def test_finds_the_singular_values_of_a_graded_matrix_and_leaves_padding_alone():
    matrix = np.random.default_rng(0).normal(size=(7, 6)) * np.logspace(0, 5, 7)[:, None]
    matrix[:, 5] = 0
    columns, rotation = map(np.asarray, jax.jit(orthogonalise)(matrix, np.eye(6), 1e-8))
    lengths = np.linalg.norm(columns[:, :5], axis=0)
    assert np.sort(lengths)[::-1] == pytest.approx(np.linalg.svdvals(matrix)[:5], rel=1e-11)
    assert rotation.T @ rotation == pytest.approx(np.eye(6), abs=1e-14)
    assert matrix @ rotation == pytest.approx(columns, abs=1e-9)
    assert rotation[5, 5] == 1
