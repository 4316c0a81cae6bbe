import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import evidax
from evidax import kernels
from tests.support import error, reference_table

pytestmark = pytest.mark.usefixtures("x64")


def assert_same_fields(traced, library):
    for name, values in traced._asdict().items():
        if values is not None:
            np.testing.assert_allclose(values, getattr(library, name), rtol=1e-9, err_msg=name)


@pytest.mark.reference
@pytest.mark.parametrize("name", ["lr_normal", "lr_binomial"])
def test_matches_the_reference_under_jit_and_vmap(name):
    rows = np.resize(reference_table(f"{name}.csv"), 8192)
    *columns, expected = (rows[column] for column in rows.dtype.names)
    columns[-1][0] = -1  # a traced k cannot raise
    below = np.asarray(jax.jit(jax.vmap(getattr(kernels, name)))(*columns).probability_below)
    assert np.isnan(below[0])
    assert error(below[1:], expected[1:]) < 1e-8


def test_the_slope_of_the_probability_is_the_density_of_t_and_ignores_bad_rows():
    def total(t):
        return jnp.nansum(kernels.lr_normal(t, jnp.array([24, 3, 0]), 1).probability_below)

    expected = [2 * stats.t.pdf(2, 24), -2 * stats.t.pdf(0.3, 3), 0]
    assert error(jax.jit(jax.grad(total))(jnp.array([2, -0.3, 1])), expected) < 1e-8


@pytest.mark.slow
def test_the_bayes_factor_of_a_proportion_has_a_gradient_in_its_prior():
    def log_bf10(module, a):
        result = module.binomial(3, 40, 0.3, prior=evidax.Beta(a, 2), alternative="greater")
        return getattr(result, "log_bf10", result)

    value, slope = jax.jit(jax.value_and_grad(lambda a: log_bf10(kernels, a)))(1.5)
    lower, middle, upper = log_bf10(evidax, 1.5 + np.array([-1e-4, 0, 1e-4]))
    assert error([value, slope], [middle, (upper - lower) / 2e-4]) < 1e-7


def test_monte_carlo_under_jit_and_vmap_is_the_librarys():
    settings = {"method": "monte-carlo", "draws": 1500, "keep_draws": True}
    one = jax.vmap(lambda t, seed: kernels.lr_normal(t, 24, [0.1, 1], seed=seed, **settings))
    t = np.array([2.0, 3.0])
    library = evidax.lr_normal(t, 24, [0.1, 1], seed=7, **settings)
    assert_same_fields(jax.jit(one)(t, np.array([7, 7])), library)


def test_monte_carlo_refuses_to_be_differentiated():
    def below(t):
        return kernels.lr_normal(t, 24, method="monte-carlo").probability_below

    with pytest.raises(TypeError, match="no derivative"):
        jax.make_jaxpr(jax.grad(below))(2.0)


RNG = np.random.default_rng(0)
DATA = RNG.normal(size=(2, 12)), RNG.normal(size=(2, 12, 3))


@pytest.mark.parametrize(
    ("name", "columns", "settings"),
    [
        ("lr_asymptotic", (np.array([0.01, 1e-200]), 3), {"quantiles": [0.1]}),
        ("lr_regression_from_data", DATA, {"k": 1.0, "tested": [0, 2]}),
        ("lr_elimination", DATA, {"k": 1.0, "threshold": 0.5}),
        ("compare_binomial", (106_298, 527_135, 0.2), {"method": "normal-approximation"}),
        ("compare_ttest", (2.2, np.array([30, 30_000])), {}),
    ],
)
def test_gives_the_librarys_results_under_jit(name, columns, settings):
    traced = jax.jit(lambda *values: getattr(kernels, name)(*values, **settings))(*columns)
    assert_same_fields(traced, getattr(evidax, name)(*columns, **settings))
