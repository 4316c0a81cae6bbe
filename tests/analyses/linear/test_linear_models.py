import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evidax
from evidax.analyses.linear.scoring import UNBALANCED_SIZES
from evidax.engine.budgets import SIZES
from tests.oracles import linear_models as oracle
from tests.support import batches, error, log_uniform, reference_records


def assert_matches(function, columns, expected, size):
    """Values and gradients, in batches of exactly `size` rows. The last column is the scale."""
    for rows in batches(len(expected), size):
        *data, scale = (column[rows] for column in columns)
        result = function(*data, scale=scale, gradient=True)
        assert error(result.log_bf10, expected[rows, 0]) < 1e-9
        assert error(result.dlog_bf10_dscale, expected[rows, 1]) < 1e-6


@functools.cache
def regressions():
    """Half of them near the null's F, half anywhere; then the corners."""
    rng = np.random.default_rng(3)
    p = np.round(log_uniform(rng, 1, 500, 120) ** rng.uniform(size=120))
    n = p + 1 + np.round(log_uniform(rng, 1, 1e12, 120) ** rng.uniform(size=120))
    near = (p / (n - p - 1))[:60] * log_uniform(rng, 0.1, 100, 60)
    q = np.concatenate([near, log_uniform(rng, 1e-12, 1e15, 60)])
    corners = [
        (r_squared, predictors + df, predictors, scale)
        for r_squared in (0, 1 - 2**-53)
        for predictors in (1, 500)
        for df in (2, 3, 1e9)
        for scale in (1e-6, 1e6)
    ]
    rows = np.vstack([np.c_[q / (1 + q), n, p, log_uniform(rng, 1e-3, 100, 120)], corners])
    return rows.T, np.array([oracle.regression(*row) for row in rows])


@functools.cache
def designs(balanced):
    rng = np.random.default_rng(4)
    ns = np.round(log_uniform(rng, 2, 1e9, (60, 6)) ** rng.uniform(size=(60, 1))) + 1
    if balanced:
        ns[:] = ns[:, :1]
    else:
        ns[:, 2:] = np.choose(rng.integers(4, size=(60, 4)), [0, 1, ns[:, 2:], ns[:, 2:]])
    spread = np.where(rng.random((60, 1)) < 0.7, 2 / np.sqrt(ns + 1), 1e4)
    means, sds = 100 + spread * rng.normal(size=(60, 6)), log_uniform(rng, 0.3, 3, (60, 6))
    columns = means, sds, ns, log_uniform(rng, 1e-3, 100, 60)
    return columns, np.array([oracle.anova(*row) for row in zip(*columns, strict=True)])


@pytest.mark.reference
@pytest.mark.parametrize("size", SIZES)
def test_regression_matches_the_oracle_at_every_compiled_size(size):
    assert_matches(evidax.regression, *regressions(), size)


@pytest.mark.reference
@pytest.mark.parametrize(
    ("balanced", "size"), [*((True, s) for s in SIZES), *((False, s) for s in UNBALANCED_SIZES)]
)
def test_anova_matches_the_oracle_at_every_compiled_size(balanced, size):
    assert_matches(evidax.anova, *designs(balanced), size)


@pytest.mark.reference
def test_values_alone_match_at_the_largest_size():
    for function, ((*data, scale), expected) in (
        (evidax.regression, regressions()),
        (evidax.anova, designs(True)),
        (evidax.anova, designs(False)),
    ):
        (rows,) = batches(len(expected), SIZES[-1])
        result = function(*(column[rows] for column in data), scale=scale[rows])
        assert result.dlog_bf10_dscale is None
        assert error(result.log_bf10, expected[rows, 0]) < 1e-9


@pytest.mark.reference
def test_anova_matches_the_reference_with_designs_of_all_widths_in_one_batch():
    records = reference_records("order.jsonl")
    width = max(len(record["ns"]) for record in records)
    columns = [
        [np.pad(record[name], (0, width - len(record[name]))) for record in records]
        for name in ("means", "sds", "ns")
    ]
    result = evidax.anova(*columns, scale=[record["scale"] for record in records], gradient=True)
    assert error(result.log_bf10, [record["log_bf_e0"] for record in records]) < 1e-8


def test_anova_is_right_with_hundreds_of_groups():
    rng = np.random.default_rng(5)
    design = rng.normal(0, 0.4, 200), np.ones(200), rng.integers(1, 30, 200)
    result = evidax.anova(*design, gradient=True)
    assert error([result.log_bf10, result.dlog_bf10_dscale], oracle.anova(*design, 0.5)) < 1e-7


def test_reproduces_published_values():
    jasp = evidax.regression(0.82, 51, 4, scale=0.5)
    assert jasp.log_bf10 == pytest.approx(31.72688588, abs=5e-9)
    disgust = evidax.anova([28.72, 30, 31.94], [6.43662987, 7.403804868, 6.257762526], [50] * 3)
    assert disgust.bf10 == pytest.approx(0.773816, abs=5e-7)


@given(st.floats(-50, 50), st.integers(2, 10**6), st.integers(2, 100), st.floats(0.01, 10))
def test_two_groups_are_the_t_test_with_a_wider_scale(t, n1, n2, scale):
    def expected(n2):
        return evidax.ttest(t, n1, n2, prior=evidax.Cauchy(scale * 2**0.5)).log_bf10

    means = [t * np.sqrt(1 / n1 + 1 / n2), 0, 7, 7, 7]
    groups = evidax.anova(means, [1] * 5, [n1, n2, 0, 0, 0], scale=scale, gradient=True)
    assert error(groups.log_bf10, expected(n2)) < 1e-9
    assert error(evidax.anova_from_f(t * t, 2, n1, scale=scale).log_bf10, expected(n1)) < 1e-9


@pytest.mark.parametrize(("shift", "unit"), [(2.0**40, 1), (0, 1e-40), (0, 1e40)])
@pytest.mark.parametrize("ns", [[9] * 5, [9, 30, 1, 4, 12]])
def test_anova_does_not_depend_on_the_origin_or_the_unit(ns, shift, unit):
    means, sds = np.array([0.25, 1, -0.5, 0, 2]), np.array([1, 2, 1.5, 1, 1])
    moved = evidax.anova(means * unit + shift, sds * unit, ns, gradient=True)
    assert error(moved.log_bf10, oracle.anova(means, sds, ns, 0.5)[0]) < 1e-9


@pytest.mark.parametrize("ns", [[1e15, 2, 1, 0, 0], [9] * 5])
def test_the_largest_effect_has_the_gradient_of_the_priors_tail(ns):
    result = evidax.anova([-1e50, 1e50, 0, 0, 0], [1e-50] * 5, ns, scale=0.25, gradient=True)
    assert result.dlog_bf10_dscale == pytest.approx(1 / 0.25)  # there, the density ∝ scale


def test_a_scale_goes_with_the_studies_also_when_there_are_as_many_groups():
    means, scales = np.array([[0, 1, 2], [0, 0, 0.5], [1, 0, 0]]), [0.2, 0.5, 1]
    expected = [
        oracle.anova(m, [1] * 3, [10] * 3, s)[0] for m, s in zip(means, scales, strict=True)
    ]
    assert error(evidax.anova(means, [1] * 3, [10] * 3, scale=scales).log_bf10, expected) < 1e-9


@pytest.mark.parametrize(
    ("name", "good", "bad", "status"),
    [
        ("regression", (0.2, 30, 2), (1, 30, 2), "no_variance"),
        ("regression", (0.2, 30, 2), (-0.01, 30, 2), "r_squared_too_small"),
        ("regression", (0.2, 30, 2), (0.2, 30, 29), "too_many_predictors"),
        ("anova_from_f", (3, 3, 10), (3, 3, 1), "n_per_group_too_small"),
        ("anova", ([0, 1], [1, 1], [5, 5]), ([0, 1], [0, 0], [5, 5]), "no_variance"),
        ("anova", ([0, 1], [1, 1], [5, 5]), ([0, 1], [1, 1], [1, 1]), "no_variance"),
        ("anova", ([0, 1], [1, 1], [5, 5]), ([0, 1], [1, 1], [5, 0]), "one_group"),
        ("anova", ([0, 1], [1, 1], [5, 5]), ([0, 1], [1, 1], [5, 0.5]), "ns_below_1"),
        ("anova", ([0, 1], [1, 1], [5, 5]), ([0, np.nan], [1, 1], [5, 5]), "means_missing"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(name, good, bad, status):
    function = getattr(evidax, name)
    with pytest.warns(evidax.StatusWarning, match=status):
        result = function(*zip(good, bad, strict=True))
    assert list(result.status) == ["ok", status]
    assert result.log_bf10[0] == function(*good).log_bf10
    assert np.isnan(result.log_bf10[1])


@pytest.mark.parametrize(
    ("design", "argument"),
    [(([1], [1], [9]), "means"), (([1, 2], [1], [9, 9]), "sds"), (([1, 2], [1, 1], 9), "ns")],
)
def test_columns_that_disagree_on_the_groups_raise(design, argument):
    with pytest.raises(evidax.ArgumentError, match=f"^{argument}:"):
        evidax.anova(*design)
