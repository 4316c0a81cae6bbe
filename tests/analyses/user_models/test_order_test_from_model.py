import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import integrate, signal, stats

from evidax import ArgumentError, StatusWarning
from evidax.analyses.user_models.scoring.order_test_from_model import order_test_from_model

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

    result = flagged("divergent", cliff, "x > 1", (1.5,), draws=250)
    assert result.divergences > 10
    assert np.isnan(result.log_bf_re)


@pytest.mark.slow
def test_a_funnel_that_diverges_at_first_is_sampled_with_more_care():
    def funnel(y):
        v = numpyro.sample("v", dist.Normal())
        numpyro.sample("x", dist.Normal(0, jnp.exp(0.65 * v)))
        numpyro.sample("y", dist.Normal(), obs=y)

    options = {"datasets": {"y": np.arange(6.0)}, "prior_probability": stats.norm.cdf(-1)}
    result = order_test_from_model(funnel, "v < -1", **options)
    assert np.abs(result.log_bf_re / result.mc_error).max() < 3.5
    assert result.mc_error.max() < 0.1


@pytest.mark.slow
def test_probabilities_too_small_to_count_are_measured_within_their_errors():
    """Counts of 2 and 60 leave 1e-17 to the wrong order, in a posterior that is far from normal."""

    def rates(counts):
        rate = numpyro.sample("rate", dist.Gamma(2, 0.2).expand([2]).to_event())
        numpyro.sample("counts", dist.Poisson(rate).to_event(), obs=counts)

    counts = np.array([[2, 70], [0, 14], [100, 190], [5, 40], [30, 62], [1, 25]])
    options = {"datasets": {"counts": counts}, "log_bf_e0": 10, "prior_probability": 0.5}
    result = order_test_from_model(rates, "rate[0] > rate[1]", draws=500, **options)
    expected = stats.beta.logsf(0.5, *(2 + counts.T))
    distance = (result.log_posterior_probability - expected) / result.mc_error
    assert expected.min() < np.log(1e-16)
    assert result.mc_error.max() < 0.2
    assert np.abs(distance).max() < 3.5
    assert 0.3 < np.sqrt(np.mean(distance**2)) < 1.8
    assert result.model_probabilities[0].argmin() == 0
    assert result.log_bf_re_upper is None


@pytest.mark.slow
def test_a_small_prior_probability_and_a_small_complement_are_measured_too():
    data = {"y": np.array([20.0, 20.0])}
    result = order_test_from_model(two_means, "(mu[0], mu[1]) > 6", data, draws=500)
    before, outside = 2 * stats.norm.logsf(6), np.log(2) + stats.norm.logsf(4 / 0.5**0.5)
    assert abs(result.log_bf_re + before) < 3.5 * result.mc_error < 0.7
    assert abs(result.log_complement_probability - outside) < 3.5 * result.complement_mc_error < 0.7


@pytest.mark.slow
def test_given_draws_are_tempered_only_by_the_model_that_they_are_of():
    options = {"posterior": {"mu": NORMAL * 0.5**0.5}, "prior_probability": 0.5, "draws": 500}
    result = order_test_from_model(two_means, "mu[0] > 4", (np.zeros(2),), **options)
    expected = stats.norm.logsf(4 / 0.5**0.5)
    assert abs(result.log_posterior_probability - expected) < 3.5 * result.mc_error
    other_data = (np.ones(2) * 3,)
    assert np.isnan(flagged("no_hits", two_means, "mu[0] > 4", other_data, **options).log_bf_re)


def normal_orthant(means, correlation):
    """Pr[all > 0] for unit normals with one correlation, which share one factor."""

    def given(z):
        each = stats.norm.cdf((np.add(means, correlation**0.5 * z)) / (1 - correlation) ** 0.5)
        return stats.norm.pdf(z) * each.prod()

    return integrate.quad(given, -15, 25, epsabs=0, points=range(-5, 20))[0]


@pytest.mark.parametrize("means", [[1, 0.5, -0.2], [-7, -5, -8], [5, 4.5, 6]])
def test_estimates_with_their_covariance_are_integrated(means):
    sds, names = np.array([1e-3, 2, 50]), ["a", "b", "c"]
    covariance = (0.4 + 0.6 * np.eye(3)) * np.outer(sds, sds)
    estimates = dict(zip(names, sds * means + [0, 1, 0], strict=True))
    result = order_test_from_model(estimates, "(a, b - 1, c) > 0", covariance=covariance)
    after, before = normal_orthant(means, 0.4), normal_orthant([0, 0, 0], 0.4)
    assert abs(result.log_bf_re - np.log(after / before)) < 4 * result.mc_error <= 0.04
    odds = after / (1 - after) * (1 - before) / before
    assert abs(result.log_bf_rc - np.log(odds)) < 4 * result.rc_mc_error < 0.1


def test_a_covariance_frame_is_matched_by_label():
    estimates = pd.Series({"low": 1.0, "high": 0.0, "(Intercept)": 9.0})
    frame = pd.DataFrame(np.diag([1.0, 3, 50]), estimates.index, estimates.index)
    for covariance in (
        frame.iloc[[2, 0, 1], [1, 2, 0]],
        pl.DataFrame(frame.iloc[::-1, ::-1].to_dict("list")),
    ):
        result = order_test_from_model(estimates, "low > high", covariance=covariance)
        assert result.log_bf_re == pytest.approx(np.log(2 * stats.norm.cdf(0.5)))


def test_estimates_may_be_bounded_on_both_sides_given_the_prior_probability():
    options = {"covariance": np.eye(2), "prior_probability": 0.1, "rivals": ["complement"]}
    result = order_test_from_model({"a": 1, "b": 0}, "-0.2 < a < 0.3 & b > 1", **options)
    share = (stats.norm.cdf(-0.7) - stats.norm.cdf(-1.2)) * stats.norm.sf(1)
    assert abs(result.log_posterior_probability - np.log(share)) < 4 * result.mc_error <= 0.04
    odds = share / 0.1 / ((1 - share) / 0.9)
    assert result.model_probabilities[0] == pytest.approx(odds / (1 + odds), rel=0.03)


def test_prior_probabilities_may_be_labelled_with_their_hypotheses():
    labelled = pd.Series({"a > b": 0.2, "a < b": 0.8})
    result = order_test_from_model(OWN, "a < b; a > b", prior_probability=labelled)
    assert np.exp(result.log_prior_probability) == pytest.approx([0.8, 0.2])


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


def test_one_estimate_may_come_with_its_variance():
    result = order_test_from_model({"a": 1}, "a > 0", covariance=0.25)
    assert result.log_posterior_probability == pytest.approx(stats.norm.logcdf(2))


def test_a_frames_column_of_divergences_is_read():
    frame = {name: draws.ravel() for name, draws in OWN.items()}
    frame["divergent__"] = np.arange(4000) % 5 == 0
    with pytest.warns(StatusWarning):
        result = order_test_from_model(pd.DataFrame(frame), "a < b", prior_probability=0.5)
    assert (result.status, result.divergences) == ("divergent", 800)


def test_draws_may_be_flat_by_chain_or_in_a_frame():
    flat = {name: draws.ravel() for name, draws in OWN.items()}
    sources = [(OWN, "a < b"), (flat, "a < b"), (pd.DataFrame(flat), "a < b")]
    sources.append(({"x": np.stack([OWN["a"], OWN["b"]], -1)[..., None, :]}, "x[0, 0] < x[0,1]"))
    entries = {"p[1]": flat["b"], "p[0]": flat["a"], "note": ["text"] * 4000}
    sources += [(frame(entries), "p[0] < p[1]") for frame in (pd.DataFrame, pl.DataFrame, pa.table)]
    sources.append(({"p[1]": flat["a"], "p[2]": flat["b"]}, "p[1] < p[2]"))
    interleaved = {"chain": np.arange(4000) % 4, **{n: d.T.ravel() for n, d in OWN.items()}}
    sources.append((pl.DataFrame(interleaved), "a < b"))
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
    options = {"prior": posterior, "prior_probability": None}
    assert np.isnan(flagged("no_prior_hits", posterior, "mu[0] > 9", **options).log_bf_re)


def test_a_prior_whose_draws_underflow_is_flagged():
    model = with_prior(dist.Gamma(1e-3, 1e-3).expand([2]))
    options = {"posterior": {"a": np.exp(NORMAL)}, "prior_probability": None}
    assert np.isnan(flagged("prior_ties", model, "a[0] < a[1]", **options).log_bf_re)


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


def test_bounds_have_fields_of_their_own_and_stay_out_of_model_probabilities():
    none = flagged("no_hits", OWN, "a > 9", log_bf_e0=5.0)
    rule_of_three = np.log(3 / min(none.effective_draws, 4000))
    assert np.isnan(
        [none.log_bf_re, none.log_bf_r0, none.log_bf_rc, *none.model_probabilities]
    ).all()
    bounds = none.log_bf_re_upper, none.log_bf_r0_upper, none.log_bf_rc_upper
    assert bounds == pytest.approx(
        rule_of_three + np.array([np.log(2), np.log(2) + 5, 0]), abs=0.01
    )
    every = flagged("all_hits", OWN, "a < 9")
    assert every.log_bf_re == pytest.approx(np.log(2))
    assert np.isnan(every.log_bf_rc)
    assert every.log_bf_rc_lower == pytest.approx(-rule_of_three, abs=0.01)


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
    result = flagged("not_converged", {"a": draws}, "a > 0")
    assert result.r_hat > 1.05
    assert np.isnan([result.log_bf_re, *result.model_probabilities]).all()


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
        (OWN, {"hypothesis": "a > 0; 0 < a < b", "prior_probability": 0.125}, "for each of the 2"),
        (OWN, {"hypothesis": "a > 0; b > 0", "prior_probability": [0.5]}, "for each of the 2"),
        ({"a": 1.0}, {}, "need their `covariance`"),
        ([1.0], {"covariance": [[1]]}, "must map names to single estimates"),
        ({"a": 1.0}, {"covariance": np.eye(2)}, "square matrix"),
        ({"a": 1.0}, {"covariance": pd.DataFrame([[1]], ["b"], ["b"])}, "labelled 'a'"),
        ({"a": 1, "b": 2}, {"hypothesis": "a > b", "covariance": np.ones((2, 2))}, "definite"),
        ({"a": 1.0}, {"hypothesis": "0 < a < 1", "covariance": [[1]]}, "no point in common"),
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
