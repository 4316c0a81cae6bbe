import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import signal, stats

from evidax import ArgumentError, StatusWarning
from evidax.analyses.order_test_from_model import order_test_from_model

NORMAL = np.random.default_rng(0).normal(size=(4, 1000, 2))
OWN = {"a": NORMAL[..., 0], "b": NORMAL[..., 1] + 1}


def two_means(y, centre=0.0):
    mu = numpyro.sample("mu", dist.Normal(centre, 1).expand([2]).to_event())
    numpyro.deterministic("gap", mu[1] - mu[0])
    numpyro.sample("y", dist.Normal(mu, 1).to_event(), obs=y)


def flagged(status, *args, **options):
    with pytest.warns(StatusWarning, match=status):
        result = order_test_from_model(*args, **{"prior_probability": 0.5, **options})
    assert result.status == status
    return result


def test_one_model_over_many_data_sets_matches_the_conjugate_answer():
    rng = np.random.default_rng(1)
    y, centre = rng.normal(0, 0.7, (11, 2)), rng.normal(0, 0.4, 11)
    y[3], y[10], centre[10] = np.nan, y[0], centre[0]
    with pytest.warns(StatusWarning, match="1 of 11 .*sampling_failed"):
        result = order_test_from_model(
            two_means, "gap > 0; -0.5 < mu[0] < 1", datasets={"y": y, "centre": centre}, draws=1000
        )
    after, before = stats.norm((y[:, 0] + centre) / 2, 0.5**0.5), stats.norm(centre)
    bounded = (after.cdf(1) - after.cdf(-0.5)) / (before.cdf(1) - before.cdf(-0.5))
    expected = np.log([2 * stats.norm.cdf((y[:, 1] - y[:, 0]) / 2), bounded]).T
    distance = ((result.log_bf_re - expected) / result.mc_error)[result.ok]
    assert np.abs(distance).max() < 3.5
    assert 0.5 < distance.std() < 1.5
    assert np.isnan(result.log_bf_re[3]).all()
    assert (result.log_bf_re[0] == result.log_bf_re[10]).all()
    assert result.r_hat[result.ok].max() < 1.02
    assert result.divergences[result.ok].max() == 0
    assert result.axis_labels("log_bf_re") == ("gap > 0", "-0.5 < mu[0] < 1")


@pytest.mark.slow
def test_divergences_are_reported():
    def cliff(y):
        x = numpyro.sample("x", dist.ImproperUniform(dist.constraints.real, (), ()))
        numpyro.factor("wall", -1e6 * (x > y + 1))
        numpyro.sample("y", dist.Normal(x, 1), obs=y)

    assert flagged("divergent", cliff, "x > 1", (1.5,)).divergences > 100


def test_the_bayes_factors_follow_from_the_probabilities():
    share = np.mean(OWN["a"] < OWN["b"])
    options = {"prior_probability": [0.8, 0.2], "log_bf_e0": 0.5, "prior_weights": [1, 1, 2, 0]}
    result = order_test_from_model(OWN, "a < b; a > b", **options)
    re = np.array([share / 0.8, (1 - share) / 0.2])
    assert np.exp(result.log_bf_re) == pytest.approx(re)
    assert np.exp(result.log_bf_r0) == pytest.approx(re * np.exp(0.5))
    assert np.exp(result.log_bf_rc) == pytest.approx(re / re[::-1])
    odds = np.array([*re, 2 * np.exp(-0.5), 0])
    assert result.model_probabilities == pytest.approx(odds / odds.sum())
    assert "a > b (0.25); null (0.5); encompassing (0)" in repr(result)
    assert result.divergences is None


def test_the_complement_of_all_the_hypotheses_can_be_a_rival():
    prior = {"a": NORMAL[..., 0], "b": NORMAL[..., 1]}
    result = order_test_from_model(OWN, "b > 1; b < 0", prior=prior, rivals=["complement"])
    after, before = (np.histogram(d["b"], [-9, 0, 1, 9])[0][[2, 0, 1]] for d in (OWN, prior))
    assert result.models == ("b > 1", "b < 0", "complement")
    assert result.model_probabilities == pytest.approx(after / before / (after / before).sum())
    assert result.log_bf_r0 is None


def test_draws_may_be_flat_by_chain_or_in_a_frame():
    flat = {name: draws.ravel() for name, draws in OWN.items()}
    sources = [(OWN, "a < b"), (flat, "a < b"), (pd.DataFrame(flat), "a < b")]
    sources.append(({"x": np.stack([OWN["a"], OWN["b"]], -1)[..., None, :]}, "x[0, 0] < x[0,1]"))
    results = [order_test_from_model(*source, prior_probability=0.5) for source in sources]
    assert len({(result.log_bf_re, result.mc_error) for result in results}) == 1
    assert results[0].shape == np.shape(results[0].log_bf_re) == ()


def test_the_prior_may_come_from_draws_or_from_the_model():
    posterior, data = {"mu": NORMAL}, {"y": np.zeros(2), "centre": 1.0}
    by_model = order_test_from_model(two_means, "mu[0] > 0", data, posterior=posterior)
    by_draws = order_test_from_model(posterior, "mu[0] > 0", prior={"mu": NORMAL + 1})
    assert by_model.log_prior_probability == pytest.approx(stats.norm.logcdf(1), abs=0.003)
    assert by_draws.log_prior_probability == pytest.approx(stats.norm.logcdf(1), abs=0.03)
    assert by_draws.mc_error > by_model.mc_error
    options = {"posterior": posterior, "prior_probability": None}
    assert np.isnan(flagged("no_prior_hits", two_means, "mu[0] > 9", data, **options).log_bf_re)


def test_a_prior_whose_draws_underflow_is_flagged():
    model = with_prior(dist.Gamma(1e-3, 1e-3).expand([2]))
    options = {"posterior": {"a": np.exp(NORMAL)}, "prior_probability": None}
    assert flagged("prior_ties", model, "a[0] < a[1]", **options).log_prior_probability < -0.9


@pytest.mark.parametrize("correlation", [-0.5, 0.8])
def test_the_error_is_honest_for_correlated_draws(correlation):
    noise = np.random.default_rng(2).normal(0, np.sqrt(1 - correlation**2), (120, 4, 1100))
    runs = signal.lfilter([1], [1, -correlation], noise)[..., 100:]
    results = [order_test_from_model({"x": x}, "x > 1", prior_probability=0.5) for x in runs]
    tail, odds = stats.norm.logsf(1), stats.norm.logsf(1) - stats.norm.logcdf(1)
    distances = [
        ((r.log_posterior_probability - tail) / r.mc_error, (r.log_bf_rc - odds) / r.rc_mc_error)
        for r in results
    ]
    assert np.sqrt(np.mean(np.square(distances), 0)) == pytest.approx([1, 1], abs=0.2)


def test_no_hits_and_all_hits_give_bounds():
    none = flagged("no_hits", OWN, "a > 9", log_bf_e0=5.0)
    rule_of_three = 3 / min(none.effective_draws, 4000)
    assert np.exp(none.log_posterior_probability) == pytest.approx(rule_of_three, rel=0.01)
    assert (none.hits, none.mc_error) == (0, np.inf)
    assert "runs the other way" in repr(none)
    every = flagged("all_hits", OWN, "a < 9")
    assert every.log_bf_re == pytest.approx(np.log(2))
    assert every.log_bf_rc == pytest.approx(-none.log_posterior_probability)


@pytest.mark.parametrize(
    "draws",
    [
        OWN["a"] + np.array([[0], [0], [0], [1]]),
        OWN["a"] * np.array([[1], [1], [1], [4]]),
        OWN["a"].ravel() + np.linspace(-1, 1, 4000),
        np.ones((4, 1000)) * np.array([[1], [1], [-1], [-1]]),
        np.ones(1000),
    ],
    ids=["apart", "wider", "drifting", "stuck apart", "constant"],
)
def test_chains_that_have_not_mixed_are_flagged(draws):
    assert flagged("not_converged", {"a": draws}, "a > 0").r_hat > 1.05


def test_missing_values_are_flagged():
    holed = {"a": np.ma.masked_greater(OWN["a"], 3)}
    assert np.isnan(flagged("sampling_failed", holed, "a > 0").log_bf_re)
    assert np.isnan(flagged("log_bf_e0_missing", OWN, "a > 0", log_bf_e0=np.nan).log_bf_r0)


def with_prior(prior, factor=False):
    def model():
        a = numpyro.sample("a", prior)
        numpyro.sample("y", dist.Normal(a), obs=0.5)
        if factor:
            numpyro.factor("extra", -a * a)

    return model


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (with_prior(dist.ImproperUniform(dist.constraints.real, (), ())), {}, "'a' is improper"),
        (with_prior(dist.Normal().mask(False).expand([])), {}, "'a' is improper"),
        (with_prior(dist.Normal(), True), {}, "likelihood: must list"),
        (with_prior(dist.Normal(), True), {"likelihood": ["y"]}, "'extra' is part of the prior"),
        (with_prior(dist.Bernoulli(0.5)), {"prior_probability": 0.5}, "discrete 'a'"),
        (two_means, {"data": (None,), "hypothesis": "gap > 0"}, "no observed site"),
        (two_means, {"data": (np.ones(2),), "hypothesis": "mu > 0"}, r"did you mean mu\[.\]"),
        (two_means, {"datasets": {"y": np.ones((3, 2)), "centre": [1, 2]}}, "same number of rows"),
        (OWN, {}, "prior_probability: is needed"),
        (OWN, {"prior_probability": 0}, "above 0"),
        (OWN, {"prior_probability": [0.5, 0.5]}, "has shape"),
        (OWN, {"prior_probability": 0.5, "prior_weights": [1]}, "needs 2 entries"),
        (OWN, {"rivals": ["null"]}, "only with log_bf_e0"),
        (OWN, {"hypothesis": "a = b"}, "never meet an equality"),
        (OWN, {"datasets": {"y": [1]}}, "one data set"),
        ({"a": np.ones(50)}, {}, "at least 100 draws"),
        ({"a": np.ones(500), "b": np.ones(400)}, {}, "same number of draws"),
        (NORMAL, {}, "must map the names"),
    ],
)
def test_a_mistake_in_the_call_raises(model, options, message):
    with pytest.raises(ArgumentError, match=message):
        order_test_from_model(model, **{"hypothesis": "a > 0", **options})
