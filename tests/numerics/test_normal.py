import jax
import numpy as np
import pytest
from scipy import special, stats

from evidax.numerics import normal
from tests.support import error

pytestmark = pytest.mark.usefixtures("x64")

BODY = np.linspace(-37, 37, 2001)
WHOLE = np.concatenate([BODY, -np.geomspace(37, 1e150, 200)])


def test_the_distribution_function_is_right_in_both_tails():
    assert error(jax.jit(normal.cdf)(BODY) / special.ndtr(BODY), 1) < 3e-13
    assert error(jax.jit(normal.log_cdf)(WHOLE) / special.log_ndtr(WHOLE), 1) < 3e-13


def test_quantiles_are_right_however_small_the_probability():
    log_p = -np.geomspace(np.log(2), 1e30, 2000)
    assert error(jax.jit(normal.lower_quantile)(log_p), special.ndtri_exp(log_p)) < 5e-10
    p = np.linspace(1e-9, 1 - 1e-9, 2001)
    assert error(jax.jit(normal.quantile)(p), special.ndtri(p)) < 5e-10


def test_derivatives_are_right_also_at_the_median():
    x = np.array([-30.0, -2.0, 0.0, 1.5])
    first = np.exp(stats.norm.logpdf(x) - special.log_ndtr(x))
    derivatives = jax.jit(jax.vmap(jax.value_and_grad(jax.grad(normal.log_cdf))))(x)
    assert error(derivatives, [first, -first * (x + first)]) < 1e-9
    slope = jax.jit(jax.vmap(jax.grad(normal.quantile)))(special.ndtr(x))
    assert error(slope * stats.norm.pdf(x), 1) < 1e-7
