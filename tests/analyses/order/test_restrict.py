import numpy as np
import pytest
from scipy import stats

import evidax


def said(result):
    return " ".join(text for text, rows in result.remarks().items() if np.any(rows))


def test_reproduces_the_last_column_of_table_1():
    t = np.array([0.11, -1.57, -0.29])
    p_value = 2 * stats.t.sf(abs(t), 49)
    result = evidax.restrict(evidax.ttest(t, 50).bf10, p_value=p_value, direction=t)
    assert result.bf_r0 == pytest.approx([0.1682, 0.0594, 0.1238], abs=5e-5)
    assert "approximation" in said(result)


@pytest.mark.parametrize("direction", [None, [0.11, -1.57, -0.29]])
def test_takes_one_sided_p_values_as_table_1_prints_them(direction, x64):
    table = {"p_one_sided": [0.4564, 0.9386, 0.6135], "direction": direction}
    result = evidax.restrict([0.1547, 0.4835, 0.1601], **table)
    assert result.bf_r0 == pytest.approx([0.1682, 0.0594, 0.1238], abs=5e-5)
    assert "approximation" in said(result)
    traced = evidax.kernels.restrict([0.1547, 0.4835, 0.1601], **table)
    assert np.exp(traced) == pytest.approx([0.1682, 0.0594, 0.1238], abs=5e-5)


def test_a_one_sided_p_value_for_the_observed_side_is_a_bad_row():
    p, direction = [0.0614, 0.9, 0.5, 0.5, 1, 1.2], [-1, 1, 1, -1, -1, -1]
    with pytest.warns(evidax.StatusWarning):
        result = evidax.restrict(0.4835, p_one_sided=p, direction=direction)
    expected = [
        *["direction_mismatch"] * 2,
        "ok",
        "ok",
        "zero_probability",
        "p_one_sided_too_large",
    ]
    assert list(result.status) == expected


def test_is_exact_for_a_beta_prior_cut_at_a_fifth():
    posterior = stats.beta(1 + 9, 1 + 21)
    unrestricted = 1 / posterior.pdf(0.2)  # Savage-Dickey, under a uniform prior
    result = evidax.restrict(unrestricted, posterior.sf(0.2), prior_probability=0.8)
    theta = np.linspace(0.2, 1, 20001)
    marginal = np.trapezoid(stats.binom.pmf(9, 30, theta), theta) / 0.8
    assert result.bf_r0 == pytest.approx(marginal / stats.binom.pmf(9, 30, 0.2), rel=1e-6)
    assert not said(result)


def test_a_bic_difference_counts_as_twice_a_log_bayes_factor():
    from_bic = evidax.restrict(2000, 1, prior_probability=1 / 24, measure="bic")
    from_log = evidax.restrict(1000, 1, prior_probability=1 / 24, measure="log-bf")
    assert from_bic.log_bf_r0 == from_log.log_bf_r0 == pytest.approx(1000 + np.log(24))
    assert from_bic.difference == pytest.approx(2000 + 2 * np.log(24))


def test_an_aic_difference_is_not_called_a_bayes_factor():
    result = evidax.restrict(-1.5, 0.25, measure="aic")
    assert result.difference == pytest.approx(-1.5 - 2 * np.log(2))
    assert result.log_bf_r0 is result.bf_r0 is None
    assert "Bayes factor" not in result.method
    assert "not a Bayes factor" in said(result)


def test_says_when_the_effect_runs_the_other_way():
    remarks = evidax.restrict([50, 2, 50], [1e-3, 1e-3, 0.4]).remarks()
    (rows,) = (rows for text, rows in remarks.items() if "other way" in text)
    assert list(rows) == [True, False, False]


def test_bad_rows_are_named():
    with pytest.warns(evidax.StatusWarning):
        by_probability = evidax.restrict([2, -1, 2, 2], [0.3, 0.3, 0, 1.2])
    expected = ["ok", "bf_not_positive", "zero_probability", "posterior_probability_too_large"]
    assert list(by_probability.status) == expected
    with pytest.warns(evidax.StatusWarning):
        by_p_value = evidax.restrict(2, p_value=[0, 0, 1.5], direction=[True, False, True])
    assert list(by_p_value.status) == ["ok", "zero_probability", "p_value_too_large"]
    assert by_p_value.bf_r0[0] == pytest.approx(4)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"p_value": 0.1},
        {"p_value": 0.1, "p_one_sided": 0.05, "direction": 1},
        {"posterior_probability": 0.3, "p_one_sided": 0.05},
        {"posterior_probability": 0.3, "direction": 1},
        {"posterior_probability": 0.3, "p_value": 0.1, "direction": 1},
        {"posterior_probability": 0.3, "measure": "waic"},
    ],
)
def test_an_unclear_call_raises(arguments):
    with pytest.raises(evidax.ArgumentError):
        evidax.restrict(2, **arguments)
