import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import stats

from evidax import ArgumentError, StatusWarning
from evidax.analyses.user_models.scoring.lr_from_model import lr_from_model

FLAT = dist.ImproperUniform(dist.constraints.real, (), ())
STANDARD = stats.zscore(np.random.default_rng(0).normal(size=25), ddof=1)
Y = 0.4 + STANDARD  # the example of Boys, Chadwick and Aitkin: t = 2, n = 25


def normal_mean(y):
    mu, log_sigma = numpyro.sample("mu", FLAT), numpyro.sample("log_sigma", FLAT)
    numpyro.sample("y", dist.Normal(mu, jnp.exp(log_sigma)), obs=y)


def exact_posterior(draws=40_000):
    rng = np.random.default_rng(1)
    sigma = np.sqrt(24 / rng.chisquare(24, draws))
    return {"mu": rng.normal(0.4, sigma / 5), "log_sigma": np.log(sigma)}


def assert_agrees(result, expected):
    assert (np.abs(result.probability_below - expected) < 3.5 * result.mc_error).all()


def test_nuts_reproduces_the_paper_and_dempsters_result_on_many_data_sets():
    means = np.array([0.4, -0.5, 0.55])
    datasets = {"y": means[:, None] + STANDARD}
    result = lr_from_model(
        normal_mean, None, {"mu": 0}, [1, 0.1], datasets=datasets, keep_draws=True
    )
    distance = (result.probability_below[:, 0] - 1 + 2 * stats.t.sf(5 * abs(means), 24)) / (
        result.mc_error[:, 0]
    )
    assert np.abs(distance).max() < 3.5
    assert abs(result.probability_below[0, 1] - 0.155075) < 3.5 * result.mc_error[0, 1] < 0.025
    assert np.exp(result.log_probability_above) == pytest.approx(1 - result.probability_below)
    assert (result.deviance_draws > 0).mean(1) == pytest.approx(result.probability_below[:, 0])
    assert result.r_hat.max() < 1.01


def test_the_deviance_at_each_draw_is_the_papers():
    own = exact_posterior()
    result = lr_from_model(normal_mean, (Y,), {"mu": 0}, posterior=own, keep_draws=True)
    expected = 25 * (0.4**2 - (0.4 - own["mu"]) ** 2) * np.exp(-2 * own["log_sigma"])
    assert result.deviance_draws == pytest.approx(expected, abs=1e-10)
    assert np.shape(result.probability_below) == ()
    assert_agrees(result, 0.155075)


def test_arrays_that_the_user_also_traces_in_float32_keep_their_digits():
    passed, enclosed, own = Y.copy(), Y.copy(), exact_posterior(400)

    def model(y):
        normal_mean(jnp.zeros(25) + y + enclosed - Y)

    in_float32 = jax.jit(lambda x: x + passed + enclosed + Y)
    in_float32(1.0)
    result = lr_from_model(model, (passed,), {"mu": 0}, posterior=own, keep_draws=True)
    expected = 25 * (0.4**2 - (0.4 - own["mu"]) ** 2) * np.exp(-2 * own["log_sigma"])
    assert result.deviance_draws == pytest.approx(expected, abs=1e-10)
    assert (passed - jnp.ones(25)).dtype == np.float32


def test_a_specified_alternative_gives_a_scaled_chi_square():
    levels, k = np.array([0.05, 0.5, 0.9]), np.array([0.1, 0.2])
    options = {"alternative": {"mu": 0.5}, "quantiles": levels, "posterior": exact_posterior()}
    result = lr_from_model(normal_mean, {"y": Y}, {"mu": 0}, k, **options)
    deviance = stats.chi2(24, scale=(2**2 - 0.5**2) / 24)
    assert_agrees(result, deviance.sf(-2 * np.log(k)))
    quantiles = deviance.ppf(levels)
    errors = np.sqrt(levels * (1 - levels) / 40_000) / deviance.pdf(quantiles)
    assert result.deviance_quantile_errors == pytest.approx(errors, rel=0.25)
    assert (np.abs(result.deviance_quantiles - quantiles) < 3.5 * errors).all()
    assert result.lr_quantiles == pytest.approx(np.exp(-deviance.isf(levels) / 2), rel=0.02)


def coded(y):
    raw = numpyro.sample("raw", dist.Normal(0, 10).expand([2]).to_event())
    beta = numpyro.deterministic("beta", 2 * raw)
    numpyro.deterministic("unused", raw.sum())
    numpyro.sample("shares", dist.Dirichlet(np.ones(3)))
    numpyro.factor("fit", -((y - beta) ** 2).sum() / 2)
    numpyro.factor("penalty", -(beta**2).sum())


@pytest.mark.parametrize(
    ("null", "values"),
    [({"raw[1]": 0.5}, [np.nan, 1]), ({"beta[0]": 0}, [0, np.nan]), ({"beta": [0, 1]}, [0, 1])],
)
def test_entries_of_latent_and_deterministic_sites_can_be_fixed(null, values):
    y, raw = np.array([1.5, -0.5]), np.random.default_rng(2).normal(size=(500, 2))
    own = {"raw": raw, "beta": 2 * raw, "shares": np.full((500, 3), 1 / 3)}
    result = lr_from_model(coded, (y,), null, 1, posterior=own, likelihood=["fit"], keep_draws=True)
    expected = np.nansum((y - values) ** 2 - (y - 2 * raw) ** 2, 1)
    assert result.deviance_draws == pytest.approx(expected)


def proportion(successes):
    numpyro.sample("y", dist.Binomial(10, numpyro.sample("p", dist.Beta(1, 1))), obs=successes)


def test_a_null_that_fits_gives_a_probability_of_zero_without_a_warning():
    own = {"p": np.random.default_rng(3).beta(4, 8, 1000)}
    result = lr_from_model(proportion, (3,), {"p": 0.3}, posterior=own)
    assert (result.probability_below, result.log_probability_above, result.status) == (0, 0, "ok")
    assert result.mc_error == pytest.approx(0.003, rel=0.3)


def test_an_impossible_null_gives_a_bound_and_an_invalid_one_no_number():
    options = {"posterior": {"p": np.random.default_rng(3).beta(4, 8, 1000)}, "quantiles": [0.5]}
    with pytest.warns(StatusWarning, match="all_hits"):
        result = lr_from_model(proportion, (3,), {"p": 0}, **options)
    assert (result.probability_below, result.lr_quantiles[0]) == pytest.approx((1, 0))
    assert np.isnan(result.log_probability_above)
    assert np.exp(result.log_probability_above_upper) == pytest.approx(0.003, rel=0.3)
    with pytest.warns(StatusWarning, match="sampling_failed"):
        assert np.isnan(lr_from_model(proportion, (3,), {"p": 2}, **options).probability_below)


@pytest.mark.parametrize(
    ("null", "options", "message"),
    [
        ({"bta[0]": 0}, {}, r"did you mean beta\[0\]"),
        ({"beta[2]": 0}, {}, "unknown site"),
        ({"beta": [0, 0, 0]}, {}, "shape"),
        ({"beta": np.nan}, {}, "finite"),
        ({}, {}, "null: must give"),
        ({"shares[0]": 0.5}, {}, "constrain one another"),
        ({"beta": 0, "unused": 0}, {}, "does not depend on 'unused'"),
        ({"beta": 0}, {"alternative": {"beta[0]": 1}}, "same entries"),
        ({"beta": 0}, {"alternative": {"beta": 0}}, "must differ"),
        ({"beta": 0}, {"likelihood": None}, "could also be part of the prior"),
        ({"beta": 0}, {"likelihood": ["fat"]}, "did you mean fit"),
        ({"beta": 0}, {"posterior": {"beta": np.ones((500, 2))}}, "needs draws of 'raw'"),
        ({"beta": 0}, {"k": 0}, "k: "),
    ],
)
def test_a_mistake_in_the_call_raises(null, options, message):
    with pytest.raises(ArgumentError, match=message):
        lr_from_model(coded, (np.ones(2),), null, **{"likelihood": ["fit"], **options})
