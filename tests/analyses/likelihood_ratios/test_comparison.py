import numpy as np
import pytest
from scipy import stats

import evidax
from tests.support import error

STONE = 106_298, 527_135, 0.2


def test_the_normal_approximation_gives_the_papers_conflict():
    result = evidax.compare_binomial(*STONE, method="normal-approximation")
    assert result.p_value == pytest.approx(0.0028, abs=5e-5)
    assert 1 / result.bf10 == pytest.approx(8.27, abs=5e-3)
    assert result.probability_below == pytest.approx(0.9626, abs=1e-4)
    assert result.in_conflict
    assert "rejects the null" in repr(result)


def test_the_thresholds_decide_what_is_a_conflict():
    assert evidax.compare_binomial(*STONE).in_conflict
    assert not evidax.compare_binomial(*STONE, p_threshold=0.001).in_conflict
    assert not evidax.compare_binomial(*STONE, bf_threshold=0.1).in_conflict
    with pytest.raises(evidax.ArgumentError, match="p_threshold"):
        evidax.compare_binomial(*STONE, p_threshold=5)


def test_counts_get_the_results_of_the_separate_analyses():
    studies = np.array([(0, 9, 0.4), (9, 9, 0.4), (5, 10, 0.5), (1, 1, 0.9), STONE]).T
    (x, n, null), prior = studies, evidax.Beta(2, 3)
    result = evidax.compare_binomial(*studies, k=[0.1, 1], prior=prior)
    tail = np.minimum(stats.binom.cdf(x, n, null), stats.binom.sf(x - 1, n, null))
    assert error(result.log_p_value, np.log(np.minimum(2 * tail, 1))) < 1e-9
    assert error(result.log_bf10, evidax.binomial(*studies, prior=prior).log_bf10) < 1e-12
    ratio = evidax.lr_binomial(*studies, [0.1, 1], prior=prior)
    assert error(result.probability_below, ratio.probability_below) < 1e-12


def test_t_tests_get_the_results_of_the_separate_analyses():
    t, n1, n2, df = np.array([(0, 5, 0, 4), (-2.2, 1e4, 1e4, 19_998), (30, 50, 9, 57)]).T
    result = evidax.compare_ttest(t, n1, n2, scale=1)
    assert error(result.log_p_value, np.log(2 * stats.t.sf(abs(t), df))) < 1e-9
    assert error(result.log_bf10, evidax.ttest(t, n1, n2, prior=evidax.Cauchy(1)).log_bf10) < 1e-12
    assert error(result.probability_below, evidax.lr_normal(t, df).probability_below) < 1e-12
    assert list(result.in_conflict) == [False, True, False]


def test_a_bad_row_is_not_a_conflict():
    with pytest.warns(evidax.StatusWarning):
        result = evidax.compare_ttest(np.nan, 20)
    assert np.isnan(result.conflict)
    assert not result.in_conflict


def test_the_maximised_ratio_compares_the_best_fits_with_and_without_the_null():
    x, n, null = np.array([(0, 9, 0.4), STONE]).T
    exact = stats.binom.logpmf(x, n, null) - stats.binom.logpmf(x, n, x / n)
    assert error(evidax.compare_binomial(x, n, null).log_maximised_ratio, exact) < 1e-9
    groups = np.array([[1.0, 2, 4], [3, 6, 7]])
    residuals = groups - groups.mean(), groups - groups.mean(1, keepdims=True)
    without, best = (stats.norm.pdf(e, 0, e.std()).prod() for e in residuals)
    result = evidax.compare_ttest(stats.ttest_ind(*groups).statistic, 3, 3)
    assert result.maximised_ratio == pytest.approx(without / best)
