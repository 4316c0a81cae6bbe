"""The deterministic posterior likelihood ratios."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import evidax
from tests.oracles.likelihood_ratio import binomial_log_above, regression_log_above
from tests.support import error, log_uniform, reference_table

STONE = 106_298, 527_135, 0.2
EVERY_K = [1e-300, 1e-20, 0.01, 0.5, 1, 3, 1e20, 1e300]


def grid(*axes):
    return np.array(list(itertools.product(*axes)), float).T


def at_every_compiled_size(function, columns, k):
    """Results where each row has its own k: from a call a row, and from one large call."""
    alone = [function(*row) for row in zip(*columns, k, strict=True)]
    together = function(*columns, k)
    for field in ("probability_below", "log_probability_above"):
        yield np.array([[getattr(r, field) for r in alone], np.diag(getattr(together, field))])


@pytest.mark.reference
@pytest.mark.parametrize("name", ["lr_normal", "lr_binomial"])
def test_matches_the_reference_at_every_compiled_size(name):
    table = reference_table(f"{name}.csv")
    *columns, k, expected = (table[column] for column in table.dtype.names)
    below, log_above = at_every_compiled_size(getattr(evidax, name), columns, k)
    assert error(below, expected) < 1e-8
    assert error(-np.expm1(log_above), expected) < 1e-8


@pytest.mark.reference
@pytest.mark.parametrize("most", [1, 1000])
def test_regression_matches_the_oracle_far_into_the_tail(most):
    rng = np.random.default_rng(0)
    dimension, df = np.round(log_uniform(rng, 1, most, 24)), np.round(log_uniform(rng, 1, 1e3, 24))
    f, k = log_uniform(rng, 0.3, 300, 24) ** dimension**-0.3, log_uniform(rng, 1e-6, 1e3, 24)
    # A broad W beside a far threshold, and a threshold next to the singularity at 0.
    f[:2], dimension[:2], df[:2], k[:2] = (332, 1), most, 1, (1e-121, 1 - 4e-9)
    expected = [regression_log_above(*row) for row in np.c_[f * dimension, df, dimension, k]]
    _, log_above = at_every_compiled_size(evidax.lr_regression, (f, dimension, df), k)
    assert error(log_above, expected) < 1e-9


def test_a_threshold_within_the_narrow_bulk_of_the_variance_is_integrated_to_its_end():
    squares = -2 * np.log(1e-300) * (1 + np.linspace(-1e-4, 2e-4, 7))
    result = evidax.lr_normal(squares**0.5, 1e9, 1e-300)
    expected = [regression_log_above(square, 1e9, 1, 1e-300) for square in squares]
    assert error(result.log_probability_above, expected) < 3e-10


def test_a_tiny_probability_keeps_its_digits():
    t = np.array([1e-30, 1e-12, 1e-5])
    below = evidax.lr_normal(t, 24, 1).probability_below
    assert error(below / (2 * t * stats.t.pdf(0, 24)), 1) < 1e-9


@pytest.mark.parametrize(
    "study",
    [
        (0, 10, 0.3, 1, 1, 0.1),
        (10, 10, 0.3, 0.5, 0.5, 2),
        (0, 1e9, 1e-30, 1e-3, 1, 1),
        (1e9, 1e9, 0.5, 1, 1, 0.1),
        (200_040_000, 1e9, 0.2, 1, 1, 0.1),
        (1, 1e9, 0.5, 2, 3, 1e-8),
        (30, 100, 0.5, 900, 100, 0.5),
    ],
)
def test_binomial_matches_the_oracle_at_the_extremes(study):
    *data, a, b, k = study
    result = evidax.lr_binomial(*data, k, prior=evidax.Beta(a, b))
    assert error(result.log_probability_above, float(binomial_log_above(*study))) < 1e-9


def test_reproduces_the_paper():
    rough = evidax.lr_binomial(*STONE, [0.1, 1], method="normal-approximation", quantiles=1e-6)
    assert rough.probability_below == pytest.approx([0.9626, 0.9972], abs=1e-4)
    assert rough.lr_quantiles == pytest.approx([0.01146], abs=2e-5)  # the maximised ratio
    normal = evidax.lr_normal(2, 24, [1, 0.1]).probability_below
    assert normal == pytest.approx([0.943, 0.155075], rel=1e-4)


@given(st.floats(-25, 25), st.integers(1, 10**9) | st.integers(1, 30))
def test_a_ratio_above_1_is_as_probable_as_the_p_value_of_a_mean(t, df):
    expected = np.log(2) + stats.t.logsf(abs(t), df)
    assert error(evidax.lr_normal(t, df, 1).log_probability_above, expected) < 1e-8


@given(st.floats(0, 10), st.integers(1, 60), st.integers(1, 10**6) | st.integers(1, 30))
def test_a_ratio_above_1_is_as_probable_as_the_p_value_of_a_regression(f, dimension, df):
    result = evidax.lr_regression(f, dimension, df, 1)
    assert error(result.log_probability_above, stats.f.logsf(f, dimension, df)) < 1e-8


@given(st.floats(-280, 0), st.integers(1, 500), st.floats(1e-3, 1e3))
def test_dempsters_formula_holds_for_tiny_p_values_too(exponent, dimension, k):
    statistic = stats.chi2.isf(10**exponent, dimension)
    expected = stats.chi2.logsf(statistic + 2 * np.log(k), dimension)
    for evidence in ({"p_value": 10**exponent}, {"statistic": statistic}):
        result = evidax.lr_asymptotic(dimension=dimension, k=k, **evidence)
        assert error(result.log_probability_above, expected) < 1e-9


def test_two_groups_are_compared_with_their_grand_mean_held():
    assert evidax.lr_normal(2.5, 38, 0.1).probability_below == pytest.approx(0.67, abs=5e-3)


def test_a_statistic_serves_where_its_p_value_underflows():
    result = evidax.lr_asymptotic(statistic=1e4, dimension=2, k=0.1)
    assert result.log_probability_above == pytest.approx(-5000 - np.log(0.1), rel=1e-12)


def test_a_specified_alternative_scales_the_posterior_of_the_variance():
    result = evidax.lr_normal(2, 24, [0.1, 1, 20], t_alternative=[0.5, -3, -2, np.inf])
    w, limits = stats.chi2(24, scale=1 / 24), -2 * np.log([0.1, 1, 20])
    general = evidax.lr_normal(2, 24, [0.1, 1, 20]).probability_below
    expected = [w.sf(limits / 3.75), w.cdf(limits / -5), [0, 0, 1], general]
    assert error(result.probability_below, expected) < 1e-10


def test_the_nearer_of_two_means_is_favoured_however_slightly_and_a_tie_is_certain():
    result = evidax.lr_normal([1e-60, 1e-200, 0], 24, 1, t_alternative=[0, 0, 1e-200])
    assert list(result.probability_below) == [1, 1, 0]
    assert evidax.lr_normal(2, 24, 3, t_alternative=-2).log_probability_above == -np.inf


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("lr_normal", grid([0, 1e-40, 0.01, 2, 37, 1e8, 1e30], [1, 1.5, 1e4, 1e15])),
        ("lr_regression", grid([0, 1, 1e60], [2, 1000], [1, 1e15])),
        ("lr_binomial", grid([0, 1], [1, 2, 1e12], [1e-30, 0.5, 1 - 1e-16])),
        ("lr_asymptotic", grid([1e-307, 0.5, 1 - 1e-16, 1], [1, 1e9])),
    ],
)
def test_the_corners_of_the_domain_have_distribution_functions(name, columns):
    result = getattr(evidax, name)(*columns, EVERY_K)
    assert np.diff(result.probability_below, prepend=0, append=1).min() > -1e-10
    assert np.isfinite(result.log_probability_above).all()
    assert error(result.probability_below + np.exp(result.log_probability_above), 1) < 1e-12


@pytest.mark.parametrize(
    ("name", "study"), [("lr_normal", (2.5, 3)), ("lr_binomial", (0, 12, 0.3))]
)
def test_quantiles_invert_the_probabilities(name, study):
    function, levels = getattr(evidax, name), np.array([1e-4, 0.3, 0.975])
    result = function(*study, quantiles=levels)
    assert error(function(*study, result.lr_quantiles).probability_below, levels) < 1e-9
    mirrored = function(*study, np.exp(-result.deviance_quantiles / 2))
    assert error(mirrored.probability_below, 1 - levels) < 1e-9
    many = function(np.full(50, study[0]), *study[1:], quantiles=levels)  # the larger batch size
    assert error(many.deviance_quantiles, result.deviance_quantiles) < 1e-9


def test_a_list_of_k_adds_an_axis_and_a_number_does_not():
    for k, added in ((0.1, ()), ([0.1], (1,)), ([0.1, 1], (2,))):
        for shape in ((), (2, 3), (0,)):
            result = evidax.lr_normal(np.ones(shape), 9, k)
            assert np.shape(result.probability_below) == shape + added
    assert result.axis_labels("probability_below") == ["0.1", "1"]


@pytest.mark.parametrize(
    "mistake",
    [
        {"k": 0},
        {"k": np.nan},
        {"k": []},
        {"k": [[1]]},
        {"k": np.ones(1001)},
        {"quantiles": [1]},
        {"method": "normal-approximation"},
        {"draws": 10},
        {"seed": -1},
        {"keep_draws": True},
    ],
)
def test_a_mistake_in_the_call_names_its_argument(mistake):
    with pytest.raises(evidax.ArgumentError, match=f"^{next(iter(mistake))}:"):
        evidax.lr_normal(2, 24, **mistake)


def test_bad_rows_are_named():
    with pytest.warns(evidax.StatusWarning):
        result = evidax.lr_asymptotic([0.5, 0, 2, np.inf, 0.5], [1, 1, 1, 1, 1.5], [0.1, 1])
    causes = ["p_value_too_small", "p_value_too_large", "no_evidence", "dimension_not_whole"]
    assert list(result.status) == ["ok", *causes]
    assert np.isnan(result.probability_below[1:]).all()
    prior = evidax.Beta([1, 1, 2])
    with pytest.warns(evidax.StatusWarning):
        result = evidax.lr_binomial([3, 0, 3], 9, 0.5, prior=prior, method="normal-approximation")
    assert list(result.status) == ["ok", "no_variance", "prior_not_uniform"]
