"""Monte Carlo, held against the deterministic method."""

import numpy as np
import pytest
from scipy import stats

import evidax
from tests.support import error, log_uniform

STUDIES = 800


def means(rng):
    return {"t": rng.uniform(1, 3, STUDIES), "df": log_uniform(rng, 1, 1e4, STUDIES)}


def specified_means(rng):
    t, df = rng.uniform(1.3, 2, STUDIES), rng.integers(1, 20, STUDIES)
    return {"t": t, "df": df, "t_alternative": 0.5}


def regressions(rng):
    dimension, df = rng.integers(2, 9, STUDIES), rng.integers(1, 200, STUDIES)
    return {"f": rng.uniform(1, 3, STUDIES), "dimension": dimension, "df": df}


def counts(rng):
    trials = np.round(log_uniform(rng, 30, 1e9, STUDIES))
    successes = np.round(0.3 * trials + rng.uniform(1.4, 2.2, STUDIES) * np.sqrt(0.21 * trials))
    return {"successes": successes, "trials": trials, "null": rng.normal(0.3, 1e-9, STUDIES)}


@pytest.mark.reference
@pytest.mark.parametrize(
    ("name", "studies"),
    [
        ("lr_normal", means),
        ("lr_normal", specified_means),
        ("lr_regression", regressions),
        ("lr_binomial", counts),
    ],
)
def test_standard_errors_cover_the_truth_at_their_nominal_rate(name, studies):
    function, columns = getattr(evidax, name), studies(np.random.default_rng(0))
    exact = function(**columns, k=0.5).probability_below
    result = function(**columns, k=0.5, method="monte-carlo", draws=4096)
    z = (result.probability_below - exact) / result.mc_error
    assert 0.93 < np.mean(np.abs(z) < 1.96) < 0.98
    assert abs(z.mean()) < 0.12
    plain_variance = exact * (1 - exact) / 4096
    assert np.median(plain_variance / result.mc_error**2) > 5


def test_a_row_depends_on_the_seed_and_not_on_its_batch():
    def simulate(t, seed):
        return evidax.lr_normal(t, 24, method="monte-carlo", seed=seed).probability_below

    assert error(simulate(np.linspace(3, 2, 40), 1)[-1], simulate(2, 1)) < 1e-12
    assert simulate(2, 1) != simulate(2, 2)


def test_an_event_too_rare_to_simulate_is_integrated():
    result = evidax.lr_normal(30, 1000, k=1, method="monte-carlo")
    assert result.probability_below == 1
    assert result.mc_error > 1e-4
    assert result.log_probability_above == pytest.approx(np.log(2) + stats.t.logsf(30, 1000))
    assert "integrated instead" in repr(result)


@pytest.mark.parametrize(
    ("name", "study", "prior"),
    [
        ("lr_normal", (2, 1), None),
        ("lr_normal", (2, 24), None),
        ("lr_binomial", (0, 9, 0.2), (0.3, 1)),
        ("lr_binomial", (40, 90, 0.3), (1, 1)),
    ],
)
def test_the_draws_follow_the_exact_distribution(name, study, prior):
    function, k = getattr(evidax, name), np.geomspace(1e-3, 30, 30)
    settings = {"prior": evidax.Beta(*prior)} if prior else {}
    result = function(*study, **settings, method="monte-carlo", draws=6000, keep_draws=True)
    assert result.deviance_draws.shape == (6000,)
    counted = np.mean(result.deviance_draws[:, None] > -2 * np.log(k), axis=0)
    critical_distance = 1.95 / np.sqrt(6000)  # Kolmogorov's, at the 0.1% level
    assert error(counted, function(*study, k, **settings).probability_below) < critical_distance
