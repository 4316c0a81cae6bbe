import numpy as np
import pytest

import evidax
from evidax import order_regression
from tests.oracles.order import brute_force, log_all_positive, orthogonal_data, zellner

RNG = np.random.default_rng(5)
UNITS = np.array([1.0, 3.0, 0.5, 2.0])
X = (RNG.normal(size=(40, 4)) + 0.6 * RNG.normal(size=(40, 1))) * UNITS + 10
Y = X @ ([0.7, 0.45, 0.2, 0.1] / UNITS) + RNG.normal(size=40)
SCALE = 2**0.5 / 4
DESCENDING = np.eye(4) - np.eye(4, k=1)


@pytest.mark.parametrize("coefficients", ["raw", "standardised"])
@pytest.mark.parametrize(
    ("hypothesis", "kept", "rows"),
    [
        ("x2 > 0", np.eye(4), [[0, 1, 0, 0]]),
        ("x1 > x2 > x3 > x4", np.eye(4), DESCENDING[:3]),
        ("(x1, x2, x3, x4) > 0", np.eye(4), np.eye(4)),
        ("x1 > x2 = x3 & x4 = 0", [[1, 0], [0, 1], [0, 1], [0, 0]], [[1, -1]]),
    ],
)
@pytest.mark.slow
def test_matches_counted_draws(hypothesis, kept, rows, coefficients):
    x = (X if coefficients == "raw" else X / X.std(0)) @ np.array(kept)
    log_bf, posterior, prior = brute_force(Y, x, zellner(x), SCALE, np.array(rows), 1_000_000)
    result = order_regression(Y, X, hypothesis, coefficients=coefficients)
    for got, counted in (
        (result.log_posterior_probability, posterior),
        (result.log_prior_probability, prior),
    ):
        assert abs(got - np.log(counted)) <= 4 * np.hypot(result.mc_error, 1e-3 / counted**0.5)
    ratio = result.log_posterior_probability - result.log_prior_probability
    assert result.log_bf_r0 - ratio == pytest.approx(log_bf, abs=1e-7)
    assert result.coefficients == coefficients
    assert f"{coefficients} slopes" in result.method


def test_a_simulated_prior_and_posterior_together_keep_to_the_tolerance():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 40, 11)) + rng.normal(size=(60, 40, 1))
    hypothesis = " < ".join(f"x{k + 1}" for k in range(11))
    assert order_regression(rng.normal(size=(60, 40)), x, hypothesis).mc_error.max() <= 0.01


@pytest.mark.parametrize("predictors", [11, pytest.param(40, marks=pytest.mark.slow)])
def test_many_positive_slopes_match_quadrature(predictors):
    t = np.linspace(-6, 3, predictors)
    hypothesis = " & ".join(f"x{k + 1} > 0" for k in range(predictors))
    result = order_regression(*orthogonal_data(t, 70, np.random.default_rng(0)), hypothesis)
    exact = log_all_positive(t, 69, 70, SCALE)
    assert result.log_posterior_probability == pytest.approx(exact, abs=0.02)


def test_a_thin_region_has_a_probability_in_proportion_to_its_width_or_a_status():
    widths = np.array([1e-3, 1e-5, 1e-7, 1e-9])
    x = np.tile(X[:, :3], (len(widths), 1, 1))
    x[..., 1] *= widths[:, None]
    with pytest.warns(evidax.StatusWarning, match="1 of 4"):
        result = order_regression(Y, x, "x1 > x2 > x3", coefficients="raw")
    assert np.ptp(result.log_posterior_probability[:3] - np.log(widths[:3])) < 0.04
    assert result.status[3] == "not_computable"


def test_standardised_slopes_ignore_units_and_offsets():
    plain = order_regression(Y, X, "x1 > x2")
    moved = order_regression(Y * 1e9, X * [1e-8, 1e8, 1, 1] + [0, 0, 1e5, 0], "x1 > x2")
    assert moved.log_bf_r0 == pytest.approx(plain.log_bf_r0, abs=1e-8)


def test_takes_names_from_a_data_frame():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(X, columns=["age", "dose", "sleep", "pay"])
    named = order_regression(Y, frame, "age > dose")
    assert named.log_bf_r0 == pytest.approx(order_regression(Y, X, "x1 > x2").log_bf_r0)


@pytest.mark.parametrize("coefficients", ["raw", "standardised"])
def test_a_degenerate_study_is_named_and_costs_no_other(coefficients):
    x, y = np.tile(X, (4, 1, 1)), np.tile(Y, (4, 1))
    x[0, :, 1], x[1, :, 2], y[2] = 7, X[:, 0] + X[:, 1], X[:, 0]
    with pytest.warns(evidax.StatusWarning, match="3 of 4"):
        result = order_regression(y, x, "x1 > x2", coefficients=coefficients)
    assert list(result.status) == ["collinear", "collinear", "perfect_fit", "ok"]
    assert np.isnan(result.log_bf_r0[:3]).all()
    alone = order_regression(Y, X, "x1 > x2", coefficients=coefficients)
    assert result.log_bf_r0[3] == pytest.approx(alone.log_bf_r0)


@pytest.mark.slow
def test_nuts_agrees_with_the_integral():
    exact = order_regression(Y, X, "x1 > x2 > x3; x1 > x2 = x3")
    counted = order_regression(Y, X, "x1 > x2 > x3; x1 > x2 = x3", method="nuts")
    assert (abs(counted.log_bf_r0 - exact.log_bf_r0) < 4 * counted.mc_error).all()


@pytest.mark.slow
def test_nuts_agrees_with_the_integral_at_its_widest():
    y, x = orthogonal_data(np.linspace(1, -1, 17), 60, np.random.default_rng(0))
    exact = order_regression(y, x, "x1 > x17")
    counted = order_regression(y, x, "x1 > x17", method="nuts")
    assert abs(counted.log_bf_r0 - exact.log_bf_r0) < 4 * counted.mc_error


def test_a_bound_on_a_slope_is_refused():
    with pytest.raises(evidax.ArgumentError, match="no prior probability"):
        order_regression(Y, X, "x1 > 0.3")
