import jax
import mpmath
import numpy as np
import pytest

from evidax.numerics.tilted_chi import log_scaled_mgf
from tests.support import error


def by_parabolic_cylinder(z, n):
    with mpmath.workdps(40):
        return float(mpmath.log(mpmath.pcfd(-n, -z) / mpmath.pcfd(-n, 0)) - mpmath.mpf(z) ** 2 / 4)


@pytest.mark.usefixtures("x64")
def test_matches_the_parabolic_cylinder_function():
    sizes = np.geomspace(1e-3, 1e5, 25)
    z, n = (grid.ravel() for grid in np.meshgrid([*-sizes, 0, *sizes], [2, 2.5, 3, 7, 40]))
    expected = [by_parabolic_cylinder(*point) for point in zip(z, n, strict=True)]
    assert error(jax.jit(lambda: log_scaled_mgf(jax.numpy.asarray(n))(z))(), expected) < 1e-9
