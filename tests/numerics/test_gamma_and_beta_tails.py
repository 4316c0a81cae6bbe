import jax
import numpy as np
import pytest

from evidax.numerics import beta, gamma
from tests.oracles.likelihood_ratio import log_beta_tails, log_gamma_tails
from tests.support import error

pytestmark = pytest.mark.usefixtures("x64")

SHAPES = np.repeat([1e-3, 0.49, 0.5, 9.9, 2e8, 1e12], 4)
DISTANCES = np.tile([-30, -0.01, 0.01, 6], 6)  # from the mode, in standard deviations


def test_gamma_tails_match_the_oracle_for_all_shapes():
    x = SHAPES * np.exp(DISTANCES / np.sqrt(SHAPES + 0.3))
    expected = np.array([log_gamma_tails(*row) for row in zip(x, SHAPES, strict=True)], float)
    assert error(np.transpose(jax.jit(gamma.log_tails)(x, SHAPES)), expected) < 1e-9


def test_beta_tails_match_the_oracle_for_all_shapes():
    a, b = SHAPES, np.random.default_rng(0).permutation(SHAPES)
    logit = np.log(a / b) + DISTANCES * np.sqrt(np.minimum(1 / a + 1 / b, 4))
    expected = np.array([log_beta_tails(*row) for row in np.c_[logit, a, b]], float)
    assert error(np.transpose(jax.jit(beta.log_tails)(logit, a, b)), expected) < 1e-9
