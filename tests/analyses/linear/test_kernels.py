import jax
import numpy as np
import pytest

import evidax
from tests.oracles import correlation, linear_models
from tests.support import error

pytestmark = pytest.mark.usefixtures("x64")

SDS, NS = [1, 2, 1.5, 0], [12, 30, 7, 0]


def differences(function, point):
    steps = 1e-4 * np.eye(len(point))
    return np.array([(function(point + step) - function(point - step)) / 2e-4 for step in steps])


@pytest.mark.parametrize(
    ("kernel", "exact", "point"),
    [
        (
            lambda x: evidax.kernels.anova(x[:4], SDS, NS, scale=x[4]),
            lambda x: linear_models.anova(x[:4], SDS, NS, x[4])[0],
            [0.3, 1.1, -0.4, 0, 0.5],
        ),
        (
            lambda x: evidax.kernels.regression(x[0], 40, 3, scale=x[1]),
            lambda x: linear_models.regression(x[0], 40, 3, x[1])[0],
            [0.3, 0.35],
        ),
        (
            lambda x: evidax.kernels.correlation(x[0], 25, alternative="less", scale=x[1]),
            lambda x: correlation.log_bf_and_gradient(x[0], 25, x[1], -1)[0],
            [0.0, 0.4],
        ),
    ],
    ids=["anova", "regression", "correlation"],
)
@pytest.mark.slow
def test_first_and_second_derivatives_match_finite_differences(kernel, exact, point):
    point = np.array(point)
    second, first = jax.jit(jax.jacfwd(lambda x: (jax.grad(kernel)(x),) * 2, has_aux=True))(point)
    assert error(first, differences(exact, point)) < 1e-6
    assert error(second, differences(lambda x: differences(exact, x), point)) < 1e-5


@pytest.mark.reference
def test_anova_under_vmap_and_grad_at_a_large_size_with_a_bad_row():
    means = np.resize([[0.3, 1.1, -0.4, 0], [5, 0, 0, 0], [np.nan, 0, 0, 0]], (8192, 4))
    one = jax.value_and_grad(lambda m, s: evidax.kernels.anova(m, SDS, NS, scale=s), (0, 1))
    values, (by_mean, by_scale) = jax.jit(jax.vmap(one, (0, None)))(means, 0.5)
    for row in (0, 1):
        value, slope = linear_models.anova(means[row], SDS, NS, 0.5)
        assert error(values[row::3], value) < 1e-9
        assert error(by_scale[row::3], slope) < 1e-7
        expected = differences(lambda m: linear_models.anova(m, SDS, NS, 0.5)[0], means[row])
        assert error(by_mean[row::3], expected) < 1e-6
    assert np.isnan(values[2::3]).all()
    assert not np.any(by_scale[2::3])


def test_anova_from_f_is_the_balanced_design():
    expected = linear_models.anova([-1, 0, 1], [2, 2, 2], [10, 10, 10], 0.5)[0]
    assert error(evidax.kernels.anova_from_f(2.5, 3, 10), expected) < 1e-9


def test_restrict_passes_gradients_through_and_voids_bad_rows():
    def total(probabilities):
        values = evidax.kernels.restrict(3.0, probabilities, prior_probability=0.25)
        return jax.numpy.nansum(values), values

    slopes, values = jax.jit(jax.grad(total, has_aux=True))(np.array([0.5, 0.0]))
    assert np.asarray(values) == pytest.approx([np.log(6), np.nan], nan_ok=True)
    assert np.asarray(slopes) == pytest.approx([2, 0])
