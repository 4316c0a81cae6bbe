import jax
import numpy as np
import pytest

import evidax
from evidax.analyses.meta.kernels.meta_ttest import meta_ttest
from evidax.spec.priors import Cauchy, Normal, StudentT
from tests.oracles import noncentral as oracle
from tests.support import error, reference_table

pytestmark = pytest.mark.usefixtures("x64")


def differences(function, point, step=2e-4):
    steps = step * np.eye(len(point))
    return np.array([(function(point + s) - function(point - s)) / (2 * step) for s in steps])


@pytest.mark.reference
def test_the_general_rule_matches_the_reference_under_jit_vmap_and_grad():
    rows = np.resize(reference_table("ttest.csv"), 8192)

    def log_bf(t, n1, n2, scale):
        return evidax.kernels.ttest(t, n1, n2, alternative="less", prior=StudentT(1, scale))

    columns = rows["t"], rows["n1"], np.maximum(rows["n2"], 0), rows["scale"]
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(log_bf, argnums=3)))(*columns)
    assert error(values, rows["log_bf_less"]) < 1e-8
    assert error(slopes, rows["dscale_less"]) < 1e-6


@pytest.mark.slow
def test_second_derivatives_hold_where_the_location_lies_on_a_bound():
    def function(location):
        return evidax.kernels.ttest(1.5, 20, alternative="greater", prior=Normal(0.4, location))

    def exact(location):
        return oracle.log_bf([(1.5, 20, 0)], (location[0], 0.4, np.inf), [(0, np.inf)])

    expected = differences(lambda x: differences(exact, x), np.zeros(1))
    assert error(jax.jit(jax.hessian(function))(0.0), expected) < 1e-5


@pytest.mark.slow
def test_a_common_effect_has_gradients_in_t_and_the_prior_despite_a_bad_group():
    n, group = np.array([20, 1, 35, 12, 50]), ["a", "b", "a", "b", "a"]

    def total(point):
        values = meta_ttest(point[:5], n, group=group, prior=Cauchy(*point[5:]))
        return jax.numpy.nansum(values), values

    def exact(point):
        return oracle.log_bf(np.c_[point[:5], n, 0 * n][::2], (point[6], point[5], 1))

    point = np.array([0, 1, 2.2, 3, -0.4, 0.5, 0.2])
    gradient, values = jax.jit(jax.grad(total, has_aux=True))(point)
    assert error(values[0], exact(point)) < 1e-9
    assert np.isnan(values[1])
    assert error(gradient, differences(exact, point)) < 1e-6


@pytest.mark.reference
def test_a_common_effect_is_right_in_a_large_batch():
    t = np.tile([-0.15, 2.39, 2.42, 2.43], (8192, 1))
    values = meta_ttest(t, [100, 150, 97, 99], alternative="greater", prior=Cauchy(1.0))
    assert error(values, np.log(38.682476)) < 1e-7
