"""`lr_from_model` on models as users write them, against models that are orthogonal by hand."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import evidax
from evidax import ArgumentError, StatusWarning, lr_from_model

K = [1, 0.1]
FLAT = dist.ImproperUniform(dist.constraints.real, (), ())
RNG = np.random.default_rng(0)
AGE, NOISE = RNG.normal(40, 8, 60), RNG.normal(size=60)
DESIGN = np.column_stack([np.ones(60), AGE])
NOISE -= DESIGN @ np.linalg.lstsq(DESIGN, NOISE)[0]
SLOPE_ERROR = np.sqrt(NOISE @ NOISE / 58 / (60 * AGE.var()))


def line(age, y):
    a, b, log_s = (numpyro.sample(name, FLAT) for name in ("a", "b", "log_s"))
    numpyro.sample("y", dist.Normal(a + b * age, jnp.exp(log_s)), obs=y)


def line_with(t, draws=4000):
    """Data with this t for the slope, and exact posterior draws."""
    rng, fit = np.random.default_rng(1), np.array([3, t * SLOPE_ERROR])
    s = np.sqrt(NOISE @ NOISE / rng.chisquare(58, draws))
    errors = rng.multivariate_normal([0, 0], np.linalg.inv(DESIGN.T @ DESIGN), draws)
    a, b = (fit + s[:, None] * errors).T
    return DESIGN @ fit + NOISE, {"a": a, "b": b, "log_s": np.log(s)}


def assert_agrees(result, expected, slack=0.0):
    assert result.mc_error.max() < 0.03
    assert (np.abs(result.probability_below - expected) < 3.5 * result.mc_error + slack).all()


@pytest.mark.parametrize("t", [0.09, 2.5])
def test_an_uncentred_regression_agrees_with_the_exact_analysis(t):
    y, own = line_with(t)
    result = lr_from_model(line, (AGE, y), {"b": 0}, K, posterior=own, keep_draws=True)
    exact = evidax.lr_regression_from_data(y, AGE[:, None], tested=[0], k=K)
    assert_agrees(result, exact.probability_below)
    squares = (t * SLOPE_ERROR) ** 2 - (own["b"] - t * SLOPE_ERROR) ** 2
    expected = 60 * AGE.var() * squares * np.exp(-2 * own["log_s"])
    assert result.deviance_draws == pytest.approx(expected, abs=1e-6)


def test_the_section_as_written_is_given_on_request():
    y, own = line_with(0.09)
    options = {"posterior": own, "keep_draws": True, "orthogonalise": False}
    result = lr_from_model(line, (AGE, y), {"b": 0}, **options)
    at_null = y - own["a"][:, None]
    squares = at_null**2 - (at_null - own["b"][:, None] * AGE) ** 2
    assert result.deviance_draws == pytest.approx(squares.sum(1) * np.exp(-2 * own["log_s"]))


def test_data_may_be_lists_frames_or_series_in_any_order():
    y, own = line_with(2, draws=400)
    options = {"posterior": pl.DataFrame(own), "quantiles": [0.5], "orthogonalise": False}
    frame = pd.DataFrame({"age": AGE, "y": y})

    def of_frame(frame):
        line(frame.age.values, frame["y"].to_numpy())

    calls = [
        (line, (AGE, y)),
        (line, (list(AGE), pl.Series(y))),
        (line, {"age": frame.age, "y": frame.y.sort_values()}),
        (line, pl.DataFrame({"id": range(60), "age": AGE, "y": y})),
        (of_frame, (frame,)),
    ]
    medians = [lr_from_model(*call, {"b": 0}, **options).deviance_quantiles[0] for call in calls]
    assert medians == pytest.approx([medians[0]] * len(calls))


@pytest.mark.slow
def test_a_logistic_regression_does_not_depend_on_centring():
    def logistic(x, y):
        beta = numpyro.sample("beta", dist.Normal(0, 100).expand([3]).to_event())
        numpyro.sample("y", dist.Bernoulli(logits=x @ beta), obs=y)

    rng = np.random.default_rng(2)
    age = rng.normal(50, 10, 200)
    x = np.column_stack([np.ones(200), age, 0.05 * age + rng.normal(size=200)])
    y = rng.binomial(1, special.expit(x @ [0.5, -0.03, 0.35]))
    datasets = {"x": np.stack([x, np.linalg.qr(x)[0] * 200**0.5])}
    result = lr_from_model(logistic, {"y": y}, {"beta[2]": 0}, K, datasets=datasets, draws=1000)

    def deviance(x):
        beta = np.zeros(x.shape[1])
        for _ in range(10):
            p = special.expit(x @ beta)
            beta += np.linalg.solve(x.T * p * (1 - p) @ x, x.T @ (y - p))
        return -2 * stats.bernoulli.logpmf(y, p).sum()

    asymptotic = stats.chi2.cdf(deviance(x[:, :2]) - deviance(x) + 2 * np.log(K), 1)
    assert_agrees(result, asymptotic, slack=0.02)  # the formula's own error, of order 1/n
    assert (np.ptp(result.probability_below, axis=0) < 3.5 * np.hypot(*result.mc_error)).all()


def people(y, form):
    mu, tau, s = (numpyro.sample(name, FLAT) for name in ("mu", "log_tau", "log_s"))
    if form == "centred":
        means = numpyro.sample("means", dist.Normal(mu, jnp.exp(tau)).expand([len(y)]))
    elif form == "loop":
        z = [numpyro.sample(f"z_{person}", dist.Normal()) for person in range(len(y))]
        means = mu + jnp.exp(tau) * jnp.stack(z)
    else:
        means = mu + jnp.exp(tau) * numpyro.sample("z", dist.Normal().expand([len(y)]))
    numpyro.sample("y", dist.Normal(means[:, None], jnp.exp(s)), obs=y)


@pytest.mark.parametrize(("form", "t"), [("non-centred", 0.1), ("loop", 2.6), ("centred", 2.6)])
def test_random_effects_are_integrated_out(form, t):
    """With them gone, this is a t test of the people's means."""
    rng, draws = np.random.default_rng(3), 4000
    within, means = rng.normal(size=(20, 5)), 2 * stats.zscore(rng.normal(size=20), ddof=1)
    within -= within.mean(1, keepdims=True)
    means += t * 2 / 20**0.5
    total, error = 4 * 19 / rng.chisquare(19, draws), (within**2).sum() / rng.chisquare(80, draws)
    mu, tau = rng.normal(means.mean(), np.sqrt(total / 20)), np.sqrt(total - error / 5)
    share = (tau**2 / total)[:, None]
    u = rng.normal(share * (means - mu[:, None]), np.sqrt(share * error[:, None] / 5))
    own = {"mu": mu, "log_tau": np.log(tau), "log_s": np.log(error) / 2}
    own |= {"z": u / tau[:, None], "means": u + mu[:, None]}
    own |= {f"z_{person}": z for person, z in enumerate(own["z"].T)}
    data = (means[:, None] + within, form)
    result = lr_from_model(people, data, {"mu": 0}, K, posterior=own, keep_draws=True)
    expected = 20 * (means.mean() ** 2 - (means.mean() - mu) ** 2) / total
    assert result.deviance_draws == pytest.approx(expected, abs=1e-6)
    if form == "centred":
        with pytest.raises(ArgumentError, match="leave `orthogonalise` on"):
            lr_from_model(people, data, {"mu": 0}, posterior=own, orthogonalise=False)


def test_one_persons_effect_does_not_depend_on_centring():
    """Draws by Gibbs sampling, of people who are measured well enough to need little pooling."""
    rng, y = np.random.default_rng(7), np.array([0.45, -1, 0, 1, 2, 3, 2.5, -0.5])
    mu, tau, kept = 0, 1, []
    for _ in range(4000):
        precision = 25 + tau**-2
        means = rng.normal((25 * y + mu / tau**2) / precision, precision**-0.5)
        mu = rng.normal(means.mean(), tau / 8**0.5)
        tau = np.sqrt(((means - mu) ** 2).sum() / rng.chisquare(8))
        kept.append((mu, np.log(tau), means, (means - mu) / tau))
    own = dict(
        zip(("mu", "log_tau", "means", "z"), map(np.array, zip(*kept, strict=True)), strict=True)
    )

    def pooled(centred):
        mu, tau = numpyro.sample("mu", FLAT), jnp.exp(numpyro.sample("log_tau", FLAT))
        if centred:
            means = numpyro.sample("means", dist.Normal(mu, tau).expand([8]))
        else:
            z = numpyro.sample("z", dist.Normal().expand([8]))
            means = numpyro.deterministic("means", mu + tau * z)
        numpyro.sample("y", dist.Normal(means, 0.2), obs=y)

    alone = (0.45**2 - (0.45 - own["means"][:, :1]) ** 2) * 25 > -2 * np.log(K)
    for centred in (True, False):
        result = lr_from_model(pooled, (centred,), {"means[0]": 0}, K, posterior=own)
        assert_agrees(result, alone.mean(0))


@pytest.mark.slow
def test_random_effects_on_counts_agree_with_quadrature():
    nodes, weights = special.roots_hermitenorm(60)

    def mixed(y):
        mu, tau = (
            numpyro.sample("mu", dist.Normal(0, 10)),
            numpyro.sample("tau", dist.HalfNormal(2)),
        )
        z = numpyro.sample("z", dist.Normal().expand([30]))
        numpyro.sample("y", dist.Binomial(6, logits=mu + tau * z), obs=y)

    def by_grid(y):
        mu, tau = np.meshgrid(np.linspace(-2, 3, 501), np.linspace(0.01, 4, 100))

        def log_likelihood(mu):
            p = special.expit(mu[..., None] + tau[..., None] * nodes)
            return sum(
                n * np.log(p**k * (1 - p) ** (6 - k) @ weights)
                for k, n in enumerate(np.bincount(y))
            )

        density = special.softmax(log_likelihood(mu) - mu**2 / 200 - tau**2 / 8)
        covariance = np.cov(mu.ravel(), np.log(tau).ravel(), aweights=density.ravel())
        joint = lambda mu: log_likelihood(mu) - tau**2 / 8 + np.log(tau)  # noqa: E731
        against = joint(mu)
        tau = tau * np.exp(-covariance[0, 1] / covariance[0, 0] * mu)
        return [density[joint(0 * mu) - against < np.log(k)].sum() for k in K]

    rng = np.random.default_rng(4)
    y = rng.binomial(6, special.expit(rng.normal([[0.0], [0.7]], 1.2, (2, 30))))
    result = lr_from_model(mixed, None, {"mu": 0}, K, datasets={"y": y}, draws=1000)
    assert_agrees(result, [by_grid(row) for row in y])


@pytest.mark.slow
def test_values_missing_under_obs_mask_are_integrated_out():
    def imputed(x, seen, y):
        a, b = numpyro.sample("a", FLAT), numpyro.sample("b", FLAT)
        x = numpyro.sample("x", dist.Normal(a, 1).expand([40]), obs=x, obs_mask=seen)
        numpyro.sample("y", dist.Normal(x + b, 0.3), obs=y)

    rng, seen = np.random.default_rng(5), np.arange(40) < 10
    x = rng.normal(size=40)
    y = x + rng.normal(0.15, 0.3, 40)
    result = lr_from_model(imputed, (np.where(seen, x, 0), seen, y), {"b": 0}, K, draws=1000)
    estimates = np.array([(y - x)[seen].mean(), y[~seen].mean() - x[seen].mean()])
    precisions = 1 / np.array([0.09 / 10, 1.09 / 30 + 1 / 10])
    z_squared = (precisions @ estimates) ** 2 / precisions.sum()
    assert_agrees(result, stats.chi2.cdf(z_squared + 2 * np.log(K), 1))


def on_ridge(curve):
    """A model in which `a` follows curve(b), while the data put b at 0 ± 1; and its draws."""

    def model(y):
        a, b = numpyro.sample("a", FLAT), numpyro.sample("b", FLAT)
        numpyro.sample("y", dist.Normal(jnp.stack([b, a - curve(b)])), obs=y)

    b, error = np.random.default_rng(6).normal(size=(2, 4000))
    return {"model": model, "data": (np.zeros(2),), "posterior": {"a": curve(b) + error, "b": b}}


@pytest.mark.parametrize("curve", [lambda b: 10 * b + b**3, lambda b: 0.4 * b**2])
def test_a_ridge_that_bends_is_followed(curve):
    result = lr_from_model(null={"b": 2.5}, k=K, **on_ridge(curve))
    assert_agrees(result, stats.chi2.cdf(2.5**2 + 2 * np.log(K), 1))


def test_a_section_that_finds_evidence_in_both_tails_gives_no_number():
    def wiggle(b):
        return b.__array_namespace__().cos(9 * b)

    with pytest.warns(StatusWarning, match="not_orthogonal"):
        result = lr_from_model(null={"b": 0}, quantiles=[0.5], **on_ridge(wiggle))
    assert np.isnan([result.probability_below, *result.deviance_quantiles]).all()


def test_discrete_nuisance_sites_are_refused():
    def mixture(y):
        classes = numpyro.sample("classes", dist.Bernoulli(0.5).expand([3]))
        numpyro.sample("y", dist.Normal(numpyro.sample("gap", FLAT) * classes), obs=y)

    own = {"classes": np.ones((400, 3)), "gap": NOISE.repeat(10)[:400]}
    with pytest.raises(ArgumentError, match=r"discrete 'classes'.*sum it out"):
        lr_from_model(mixture, (np.ones(3),), {"gap": 0}, posterior=own)


SITE = np.arange(60) % 6
FORMS = {  # the columns of each site's coefficients, with their prior sd
    "separate": {"a": (np.ones((60, 1)), 1), "b": (AGE[:, None], 1)},
    "one vector": {"b": (DESIGN[:, ::-1], 1)},
    "a vector of others": {"a": (np.c_[np.ones(60), SITE % 2], 1), "b": (AGE[:, None], 1)},
    "an intercept a site": {"a": (np.eye(6)[SITE], 2), "b": (AGE[:, None], 1)},
    "random intercepts": {
        "a": (np.ones((60, 1)), 1),
        "z": (0.5 * np.eye(6)[SITE], 1),
        "b": (AGE[:, None], 1),
    },
}


def with_normal_priors(sites, y):
    """The result for the first entry of b, and that entry's exact posterior draws."""

    def model(y):
        priors = {n: dist.Normal(0, sd).expand([x.shape[1]]) for n, (x, sd) in sites.items()}
        mean = sum(sites[n][0] @ numpyro.sample(n, prior) for n, prior in priors.items())
        numpyro.sample("y", dist.Normal(mean, 1), obs=y)

    x = np.hstack([x for x, _ in sites.values()])
    sds = np.concatenate([[sd] * x.shape[1] for x, sd in sites.values()])
    covariance = np.linalg.inv(x.T @ x + np.diag(sds**-2.0))
    draws = np.random.default_rng(3).multivariate_normal(covariance @ x.T @ y, covariance, 8000)
    ends = np.cumsum([x.shape[1] for x, _ in sites.values()])
    own = dict(zip(sites, np.split(draws, ends[:-1], 1), strict=True))
    return lr_from_model(model, (y,), {"b[0]": 0}, K, posterior=own), own["b"][:, 0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("slope", [0.001, 0.05])
def test_the_prior_of_an_uncentred_intercept_is_no_evidence(form, slope):
    y = 4 + NOISE + slope * (AGE - 40)
    result, b = with_normal_priors(FORMS[form], y)
    random = FORMS[form].get("z", [np.zeros((60, 1))])[0]
    weights = np.linalg.inv(np.eye(60) + random @ random.T)
    x = np.hstack([FORMS[form][name][0] for name in "ba" if name in FORMS[form]])
    covariance = np.linalg.inv(x.T @ weights @ x)
    fit = (covariance @ x.T @ weights @ y)[0]
    deviances = (fit**2 - (b - fit) ** 2) / covariance[0, 0]
    assert_agrees(result, (deviances[:, None] > -2 * np.log(K)).mean(0))


def test_a_slope_that_the_intercepts_prior_settles_is_refused():
    years = {"a": (np.ones((60, 1)), 1), "b": (AGE[:, None] + 1960, 1)}
    with pytest.warns(StatusWarning, match="centre the predictors"):
        result, _ = with_normal_priors(years, 4 + NOISE)
    assert result.status == "rests_on_priors"
    assert np.isnan(result.probability_below).all()


def test_a_positive_baseline_rate_is_no_evidence_of_a_trend():
    age, cases = np.arange(60.0, 81, 2), np.array([2, 1, 3, 2, 2, 1, 2, 3, 2, 1, 2])

    def rates(cases):
        a, b = numpyro.sample("a", dist.HalfNormal(1e9)), numpyro.sample("b", FLAT)
        numpyro.sample("cases", dist.Poisson(a * jnp.exp(b * age)), obs=cases)

    rng, grid = np.random.default_rng(4), np.linspace(-0.25, 0.15, 4001)
    exposure = np.exp(grid[:, None] * age).sum(1)
    profile = grid * (cases @ age) - cases.sum() * np.log(exposure)
    chosen = rng.choice(len(grid), 4000, p=special.softmax(profile - np.log(exposure)))
    own = {"b": grid[chosen], "a": rng.gamma(cases.sum() + 1, 1 / exposure[chosen])}
    result = lr_from_model(rates, (cases,), {"b": 0}, K, posterior=own, keep_draws=True)
    deviances = 2 * (profile[chosen] + cases.sum() * np.log(len(age)))
    assert result.probability_below[1] == 0
    assert result.deviance_draws == pytest.approx(deviances, abs=0.05)
