import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evidax
from evidax import order_regression, order_test
from tests.support import error, reference_records

pytestmark = pytest.mark.usefixtures("x64")

INCREASING = "m1 < m2 < m3 < m4"
RECORDS = [record for record in reference_records("order.jsonl") if len(record["ns"]) == 4]
COLUMN = {name: np.array([record[name] for record in RECORDS], float) for name in RECORDS[0]}
SUMMARIES = COLUMN["means"], COLUMN["sds"], COLUMN["ns"]


@pytest.mark.reference
@pytest.mark.slow
def test_matches_the_reference_and_the_library_under_jit_vmap_and_grad():
    def log_bf(scale, means, sds, ns):
        return evidax.kernels.order_test(means, sds, ns, INCREASING, scale=scale)

    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(log_bf)))(COLUMN["scale"], *SUMMARIES)
    expected = COLUMN["log_bf_e0"] + COLUMN["log_posterior_probability"] + np.log(24)
    assert np.abs(values - expected).max() < 0.01
    library = order_test(*SUMMARIES, INCREASING, scale=COLUMN["scale"], gradient=True)
    assert error(values, library.log_bf_r0) < 1e-8
    assert error(slopes, library.dlog_bf_r0_dscale) < 1e-8


@pytest.mark.slow
def test_the_slope_in_the_means_is_right_and_a_bad_row_leaves_it_alone():
    def total(means):
        hypotheses = "m1 < m2 & m3 < m4; m1 < m2 & m3 > m4; m1 < m2"
        logs = evidax.kernels.order_test(
            means, *SUMMARIES[1:], hypotheses, field="log_posterior_probability"
        )
        return jnp.nansum(jnp.exp(logs) * jnp.array([1, 1, 0])), jnp.exp(logs[:, 2])

    means = SUMMARIES[0].copy()
    means[0, 0] = np.nan
    slopes, exact = jax.jit(jax.grad(total, has_aux=True))(means)
    assert list(np.isnan(exact)) == [True] + [False] * (len(means) - 1)
    above, below = (
        order_test(SUMMARIES[0] + [step, 0, 0, 0], *SUMMARIES[1:], "m1 < m2")
        for step in (1e-5, -1e-5)
    )
    change = np.exp(above.log_posterior_probability) - np.exp(below.log_posterior_probability)
    assert error(slopes[1:, 0], change[1:] / 2e-5) < 0.02
    assert not slopes[0].any()


@pytest.mark.slow
def test_a_regression_matches_the_library_and_has_a_second_derivative():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2, 30, 2))
    y = x @ [0.6, 0.1] + rng.normal(size=(2, 30))
    x[1, :, 0] = 1

    def log_bf(scale):
        return evidax.kernels.order_regression(y, x, "x1 > x2", scale=scale)

    values, second = jax.jit(lambda r: (log_bf(r), jax.hessian(lambda r: log_bf(r)[0])(r)))(0.5)
    scales = 0.5 + np.array([0, -1e-4, 1e-4])
    library = order_regression(y[0], x[0], "x1 > x2", scale=scales, gradient=True)
    assert values[0] == pytest.approx(library.log_bf_r0[0])
    assert np.isnan(values[1])
    assert second == pytest.approx(np.diff(library.dlog_bf_r0_dscale[1:])[0] / 2e-4, rel=1e-5)


def test_refuses_a_derivative_in_the_group_sizes():
    with pytest.raises(evidax.ArgumentError, match="group sizes"):
        jax.grad(lambda ns: evidax.kernels.order_test([0, 1], [1, 1], ns, "m1 < m2"))(
            jnp.full(2, 9.0)
        )
