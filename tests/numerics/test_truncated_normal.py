import jax
import mpmath
import numpy as np
import pytest
from scipy import special

from evidax.numerics.truncated_normal import draw, excess_moments
from tests.support import error

pytestmark = pytest.mark.usefixtures("x64")

BOUNDS = np.array([-30, -2, 0, 0.5, 8, 59, 61, 1e3, 3e4])


def test_a_draw_is_exceeded_with_the_given_probability():
    bound, uniform = np.meshgrid(BOUNDS, [1e-10, 0.01, 0.5, 0.99])
    value, log_mass = jax.jit(draw)(bound, uniform)
    assert error(log_mass, special.log_ndtr(-bound)) < 1e-12
    assert error(special.log_ndtr(-value) - log_mass, np.log(uniform)) < 1e-5


def test_the_moments_keep_their_digits_far_out():
    with mpmath.workdps(60):
        hazards = [(mpmath.npdf(b) / mpmath.ncdf(-b), b) for b in BOUNDS]
        exact = np.array([(h - b, 1 - h * (h - b)) for h, b in hazards], float).T
    assert error(np.array(jax.jit(excess_moments)(BOUNDS)) / exact, 1) < 1e-6
