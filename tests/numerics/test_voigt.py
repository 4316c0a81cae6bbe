import jax
import numpy as np
from scipy.special import wofz

from evidax.numerics.voigt import voigt
from tests.support import log_uniform


def test_matches_the_faddeeva_function_near_and_far(x64):
    rng = np.random.default_rng(0)
    x = np.append(rng.uniform(-15, 15, 6000), log_uniform(rng, 1e-5, 1e26, 3000))
    y = np.append(rng.uniform(0, 10, 3000), log_uniform(rng, 1e-30, 1e20, 6000))
    expected = wofz((x + 1j * y) / 2**0.5).real * np.pi / y
    np.testing.assert_allclose(jax.jit(voigt)(x, y), expected, rtol=1e-9)
