"""Likelihood ratios for regressions from raw data, and backward elimination."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evidax
from tests.support import error

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4, 40, 5)) + RNG.normal(size=(4, 40, 1))
Y = 3 + X @ [0.9, 0, 0.5, 0.1, 0] + RNG.normal(size=(4, 40))


def refitted_f(y, x, model, tested, intercept=True):
    """F and its residual degrees of freedom, from two separate fits."""

    def residual(predictors):
        design = np.c_[np.ones((len(y), int(intercept))), x[:, predictors]]
        return np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)

    full, df = residual(model), len(y) - len(model) - intercept
    return (residual([j for j in model if j not in tested]) / full - 1) * df / len(tested), df


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("tested", [[1], [4, 0], [0, 1, 2, 3, 4]])
def test_any_set_of_coefficients_has_the_classical_f_and_p(tested, intercept):
    result = evidax.lr_regression_from_data(Y, X, 1, tested=tested, intercept=intercept)
    fits = [refitted_f(y, x, list(range(5)), tested, intercept) for y, x in zip(Y, X, strict=True)]
    f, df = np.transpose(fits)
    assert error([result.f, result.df], [f, df]) < 1e-10
    assert error(result.log_probability_above, stats.f.logsf(f, len(tested), df)) < 1e-9


def test_units_and_offsets_change_nothing():
    x = np.round(X[0] * 64)
    moved = x * [1e-140, 1, 1e140, 1, 1] + [0, 1e12, 0, 0, 0]
    f = evidax.lr_regression_from_data(Y[0], [x, moved], tested=1).f
    assert f[0] == pytest.approx(f[1], rel=1e-10)


def test_a_data_frame_names_its_predictors():
    frame = pd.DataFrame(X[0], columns=list("abcde"))
    named = evidax.lr_regression_from_data(Y[0], frame, tested=["c", "a"])
    assert named.f == evidax.lr_regression_from_data(Y[0], X[0], tested=[0, 2]).f
    assert list(pd.DataFrame(evidax.lr_elimination(Y[0], frame).steps).predictor)[-1] in "ac"


def test_at_k_of_1_elimination_is_the_classical_procedure():
    result = evidax.lr_elimination(Y, X, 1, threshold=0.95)
    for y, x, steps, kept in zip(Y, X, result.steps, result.kept, strict=True):
        model = list(range(5))
        for step in steps:
            (f, df), weakest = min((refitted_f(y, x, model, [j]), j) for j in model)
            p = stats.f.sf(f, 1, df)
            assert (step.predictor, step.df, step.removed) == (f"x{weakest + 1}", df, p > 0.05)
            assert error([step.f, step.probability_below], [f, 1 - p]) < 1e-9
            if step.removed:
                model.remove(weakest)
        assert [step.removed for step in steps] == [True] * (len(steps) - 1) + [False]
        assert list(np.flatnonzero(kept)) == model


def test_elimination_can_remove_every_predictor():
    result = evidax.lr_elimination(Y[0], X[0], k=1e-100)
    assert not result.kept.any()
    assert [step.removed for step in result.steps] == [True] * 5


@pytest.mark.parametrize("name", ["lr_regression_from_data", "lr_elimination"])
def test_data_that_cannot_be_fitted_are_named_and_cost_no_other(name):
    function, rows = getattr(evidax, name), [0] * 6
    y, x = Y[rows], X[rows]
    x[1, :, 2], x[2, :, 0] = 0.1, x[2, :, 1] - 3 * x[2, :, 4]
    y[3], y[4], y[5, 7] = x[3].sum(1), 0.1, np.nan
    with pytest.warns(evidax.StatusWarning):
        result = function(y, x)
    assert list(result.status) == ["ok", *["collinear"] * 2, *["perfect_fit"] * 2, "y_missing"]
    for field, alone in function(y[0], x[0]).values().items():
        np.testing.assert_allclose(getattr(result, field)[0], alone, rtol=1e-10)
        assert np.isnan(getattr(result, field)[1:]).all()
    with pytest.warns(evidax.StatusWarning):
        assert function(y[5], x[5]).status == "y_missing"


@pytest.mark.parametrize(
    ("mistake", "argument"),
    [
        ({"tested": "dose"}, "tested"),
        ({"tested": [5]}, "tested"),
        ({"tested": [1, "x2"]}, "tested"),
        ({"tested": []}, "tested"),
        ({"names": ["a"]}, "names"),
        ({"y": Y[0, 1:]}, "x"),
        ({"y": Y[0, :6], "x": X[0, :6]}, "y"),
    ],
)
def test_a_mistake_in_the_call_names_its_argument(mistake, argument):
    with pytest.raises(evidax.ArgumentError, match=f"^{argument}:"):
        evidax.lr_regression_from_data(**{"y": Y[0], "x": X[0], **mistake})
