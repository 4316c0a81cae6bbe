import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evidax
from tests.oracles.jzs import log_bf_and_gradient
from tests.support import error, reference_table

pytestmark = pytest.mark.usefixtures("x64")


def log_bf(t, n1, n2, scale, alternative="greater"):
    return evidax.kernels.ttest(t, n1, n2, alternative=alternative, prior=evidax.Cauchy(scale))


@pytest.mark.reference
@pytest.mark.parametrize(
    ("alternative", "value", "slope"),
    [("two-sided", "log_bf10", "dscale"), ("less", "log_bf_less", "dscale_less")],
)
def test_matches_the_reference_under_jit_vmap_and_grad(alternative, value, slope):
    rows = np.resize(reference_table("ttest.csv"), 8192)
    columns = rows["t"], rows["n1"], np.maximum(rows["n2"], 0), rows["scale"]
    one = jax.value_and_grad(lambda *row: log_bf(*row, alternative), argnums=3)
    values, slopes = jax.jit(jax.vmap(one))(*columns)
    assert error(values, rows[value]) < 1e-8
    assert error(slopes, rows[slope]) < 1e-6
    assert error(log_bf(*columns, alternative), rows[value]) < 1e-8


@pytest.mark.slow
def test_derivatives_in_t_and_scale_match_finite_differences_also_at_zero():
    def function(point):
        return log_bf(point[0], 20, 0, point[1])

    def exact(point):
        return log_bf_and_gradient(point[0], 20, 0, point[1], sign=1)[0]

    def differences(f, point):
        return np.array([(f(point + step) - f(point - step)) / 4e-4 for step in 2e-4 * np.eye(2)])

    derivatives = jax.jit(lambda x: (jax.jacfwd(function)(x), jax.hessian(function)(x)))
    for point in np.array([[0.0, 0.7], [-2.5, 0.7], [3.0, 1.2]]):
        first, second = derivatives(point)
        assert error(first, differences(exact, point)) < 1e-6
        assert error(second, differences(lambda x: differences(exact, x), point)) < 1e-5


@pytest.mark.slow
def test_a_bad_row_is_nan_and_leaves_the_gradient_of_the_rest_alone():
    def total(prior):
        values = evidax.kernels.ttest(
            jnp.array([2, jnp.nan, 2]), jnp.array([20, 20, 1]), prior=prior
        )
        return jnp.nansum(values), values

    gradient, values = jax.jit(jax.grad(total, has_aux=True))(evidax.Cauchy(0.5))
    assert list(np.isnan(values)) == [False, True, True]
    assert gradient.scale == pytest.approx(log_bf_and_gradient(2, 20, 0, 0.5)[1])


def test_refuses_to_work_in_float32():
    with jax.enable_x64(False), pytest.raises(RuntimeError, match="jax_enable_x64"):
        evidax.kernels.ttest(2.0, 20)
