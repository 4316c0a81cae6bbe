import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import evidax
from evidax.analyses.likelihood_ratios.scoring.deviance import SIZES
from tests.oracles.likelihood_ratio import binomial_log_bf
from tests.support import error

ALTERNATIVES = ("two-sided", "less", "greater")
STUDIES = np.array(
    [
        (7, 10, 0.5, 1, 1),
        (106_298, 527_135, 0.2, 1, 1),
        (0, 1, 0.3, 0.5, 0.5),
        (0, 1e9, 1e-12, 1e-3, 2),
        (1e9, 1e9, 0.5, 1, 1),
        (2e8, 1e9, 0.2, 1, 1),
        (9e8, 1e9, 0.1, 3, 0.2),
        (3e11 + 1e6, 1e12, 0.3, 1, 1),
        (3, 5, 0.01, 1e6, 1e6),
        (12, 40, 1e-30, 2, 5),
    ]
)


def score(successes, trials, null, a=1, b=1, alternative="two-sided"):
    prior = evidax.Beta(a, b)
    return evidax.binomial(successes, trials, null, prior=prior, alternative=alternative)


@pytest.mark.reference
def test_matches_the_oracle_on_every_side_at_every_compiled_size():
    expected = np.array([binomial_log_bf(*study) for study in STUDIES])
    for size in SIZES:
        rows = np.arange(size) % len(STUDIES)
        for side, alternative in enumerate(ALTERNATIVES):
            assert error(score(*STUDIES[rows].T, alternative).log_bf10, expected[rows, side]) < 1e-9


def test_stones_count_favours_the_null_yet_puts_the_proportion_above_it():
    both, greater = (score(106_298, 527_135, 0.2, alternative=s) for s in ("two-sided", "greater"))
    assert 1 / both.bf10 == pytest.approx(8.114854, abs=5e-7)
    assert 0.8 * greater.bf10 / both.bf10 == pytest.approx(0.9986, abs=5e-5)


@given(st.floats(0, 1), st.integers(1, 10**9), st.floats(0.01, 0.99), st.floats(0.1, 20))
def test_the_sides_average_to_the_whole_by_their_prior_mass(share, trials, null, a):
    study = round(share * trials), trials, null, a, 2
    both, less, greater = (score(*study, side).log_bf10 for side in ALTERNATIVES)
    prior = stats.beta(a, 2)
    assert error(np.logaddexp(less + prior.logcdf(null), greater + prior.logsf(null)), both) < 1e-9


@pytest.mark.parametrize(
    ("study", "status"),
    [
        ((11, 10, 0.5), "successes_above_trials"),
        ((0.7, 10, 0.5), "counts_not_whole"),
        ((0, 0, 0.5), "trials_too_small"),
        ((1, 10, 0), "null_too_small"),
        ((1, 10, 1), "null_is_1"),
        ((1, 10, 0.5, 0), "prior_a_too_small"),
    ],
)
def test_a_bad_row_is_named(study, status):
    with pytest.warns(evidax.StatusWarning):
        result = score(*study)
    assert result.status == status
    assert np.isnan(result.log_bf10)


def test_refuses_a_prior_on_an_effect():
    with pytest.raises(evidax.ArgumentError, match="prior"):
        evidax.binomial(1, 2, 0.5, prior=evidax.Cauchy())
