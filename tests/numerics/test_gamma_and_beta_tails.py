import jax
import numpy as np
import pytest
from scipy import special

from evidax.numerics import beta, gamma_tails
from tests.oracles.likelihood_ratio import log_beta_tails, log_gamma_tails
from tests.support import error

pytestmark = pytest.mark.usefixtures("x64")

SHAPES = np.repeat([1e-3, 0.49, 0.5, 9.9, 2e8, 1e12], 4)
DISTANCES = np.tile([-30, -0.01, 0.01, 6], 6)  # from the mode, in standard deviations


def test_gamma_tails_match_the_oracle_for_all_shapes():
    a = np.maximum(SHAPES, 0.5)
    x = a * np.exp(DISTANCES / np.sqrt(a + 0.3))
    expected = np.array([log_gamma_tails(*row) for row in zip(x, a, strict=True)], float)
    assert error(np.transpose(jax.jit(gamma_tails.log_tails)(x, a)), expected) < 1e-9


def test_gamma_quantiles_are_scipys():
    a, p = np.meshgrid([0.5, 0.6, 2, 40, 1e4], [1e-100, 1e-6, 0.3, 0.5, 0.9, 1 - 1e-12])
    for is_upper, inverse in ((False, special.gammaincinv), (True, special.gammainccinv)):
        assert error(jax.jit(gamma_tails.quantile)(p, a, is_upper) / inverse(a, p), 1) < 1e-11


def test_a_tiny_slope_of_the_beta_density_survives_reverse_mode():
    slope = jax.jit(jax.grad(beta.drop))(150.0, 1e-100, 7.0)
    assert slope == pytest.approx(1e-100 * np.exp(150), rel=1e-12, abs=0)


def test_beta_tails_match_the_oracle_for_all_shapes():
    a, b = SHAPES, np.random.default_rng(0).permutation(SHAPES)
    logit = np.log(a / b) + DISTANCES * np.sqrt(np.minimum(1 / a + 1 / b, 4))
    expected = np.array([log_beta_tails(*row) for row in np.c_[logit, a, b]], float)
    assert error(np.transpose(jax.jit(beta.log_tails)(logit, a, b)), expected) < 1e-9
