import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import evidax
from evidax.analyses.ttests.scoring.informed import SIZES
from evidax.spec.priors import Cauchy, Normal, StudentT
from evidax.spec.regions import OTHER_WAY
from tests.oracles import noncentral as oracle
from tests.support import error, reference_table

INF = np.inf
WHOLE = (-INF, INF)

# A study, a prior as (location, scale, df), and an interval.
HARD_CASES = {
    "narrow normal prior far from the data": ((40, 5000, 0), (-2, 1e-3, INF), WHOLE),
    "two modes of like mass": ((5.2, 300, 0), (-0.4, 1e-3, 2), WHOLE),
    "two modes, a light tail": ((14, 400, 0), (0, 0.02, 30), WHOLE),
    "flat over thirty decades": ((1e30, 2, 0), (0.1, 1e-6, 1), WHOLE),
    "huge t": ((1e4, 10, 12), (0.5, 0.1, 3), (0, INF)),
    "huge t on the wrong side": ((-1e4, 1e9, 0), (0.5, 0.1, 3), (0, INF)),
    "far tail of the prior": ((2, 20, 0), (0, 0.01, INF), (1, INF)),
    "tiny interval": ((2, 20, 0), (0, 1e6, 1), (0.3, 0.3 + 1e-9)),
    "rounding hides the shape": ((1, 1e15, 0), (0, 1, 1), (100, INF)),
    "heavy tail": ((3, 30, 30), (0.2, 0.3, 0.2), WHOLE),
    "steep at 0, far from the prior": ((-2e6, 1e12, 0), (1e6, 1, 1), (0, INF)),
}


def prior_of(location, scale, df):
    return Normal(scale, location) if df == INF else StudentT(df, scale, location)


@pytest.mark.reference
@pytest.mark.parametrize("size", SIZES)
def test_matches_the_reference_at_every_compiled_size(size):
    for t, n1, n2, family, location, scale, df, *interval, expected in reference_table(
        "ttest_priors.csv"
    ).tolist():
        families = {"cauchy": Cauchy, "normal": Normal}
        prior = families[family](scale, location) if df < 0 else StudentT(df, scale, location)
        result = evidax.ttest(np.full(size, t), n1, max(n2, 0), prior=prior, interval=interval)
        assert error(result.log_bf10, expected) < 1e-9


def test_reproduces_published_values():
    shifted = evidax.ttest(2.3, 20, alternative="less", prior=Cauchy(0.707, 1))
    assert shifted.bf10 == pytest.approx(0.06443494, rel=1e-6)
    assert evidax.ttest(2, 20, 20, prior=Normal(0.707)).bf10 == pytest.approx(2.04756225, rel=1e-6)
    elicited = evidax.ttest(-0.9, 53, 57, alternative="greater", prior=StudentT(3, 0.102, 0.35))
    assert 1 / elicited.bf10 == pytest.approx(11.55065, rel=1e-6)


@pytest.mark.reference
@pytest.mark.parametrize("case", HARD_CASES)
def test_hard_cases_match_the_oracle(case):
    study, prior, interval = HARD_CASES[case]
    result = evidax.ttest(*study, prior=prior_of(*prior), interval=interval)
    assert error(result.log_bf10, oracle.log_bf([study], prior, [interval])) < 1e-8


@pytest.mark.parametrize(
    ("alternative", "outside"),
    [
        ("two-sided", [(-INF, -0.1), (0.2, INF)]),
        ("greater", [(0.2, INF)]),
        ("less", [(-INF, -0.1)]),
    ],
)
@pytest.mark.parametrize("study", [(1.2, 40, 45), (30, 2000, 0), (0, 1e6, 0)])
def test_an_interval_null_is_compared_with_what_lies_outside(study, alternative, outside):
    prior = (0.1, 0.5, 4)
    result = evidax.ttest(
        *study, prior=prior_of(*prior), alternative=alternative, null_interval=(-0.1, 0.2)
    )
    assert error(result.log_bf10, oracle.log_bf([study], prior, outside, (-0.1, 0.2))) < 1e-8


@pytest.mark.parametrize(
    "hypotheses",
    [{}, {"alternative": "greater"}, {"interval": (0.2, 0.9)}, {"null_interval": (-0.1, 0.1)}],
)
def test_gradients_match_finite_differences(hypotheses):
    location, scale = np.array([0, 0.2, 0.35, -1, 0.1]), np.array([0.7, 0.3, 0.1, 0.02, 2])
    study = [2.1, -1, 0, 9, 300], [20, 50, 8, 400, 5]

    def score(location, scale, **options):
        return evidax.ttest(*study, prior=StudentT(3, scale, location), **hypotheses, **options)

    result, step = score(location, scale, gradient=True), 1e-5 * scale
    for slope, (dl, ds) in [
        (result.dlog_bf10_dlocation, (step, 0)),
        (result.dlog_bf10_dscale, (0, step)),
    ]:
        change = (
            score(location + dl, scale + ds).log_bf10 - score(location - dl, scale - ds).log_bf10
        )
        assert error(slope, change / (2 * step)) < 1e-6


def test_the_default_prior_gives_its_location_gradient_on_request():
    quick = evidax.ttest(2.5, 30, gradient=True)
    general = evidax.ttest(2.5, 30, gradient=True, location_gradient=True)
    below, above = (oracle.log_bf([(2.5, 30, 0)], (x, 2**-0.5, 1)) for x in (-1e-4, 1e-4))
    assert quick.dlog_bf10_dlocation is None
    assert general.dlog_bf10_dlocation == pytest.approx((above - below) / 2e-4, rel=1e-6)
    assert general.dlog_bf10_dscale == pytest.approx(quick.dlog_bf10_dscale, rel=1e-8)


def test_a_gradient_that_rounding_spoils_is_flagged():
    with pytest.warns(evidax.StatusWarning, match="gradient_imprecise"):
        result = evidax.ttest(
            3,
            [20, 1e8, 20],
            prior=Normal([2e-4, 2e-4, 1e-6], -1e4),
            interval=(1, INF),
            gradient=True,
        )
    assert list(result.status) == ["ok", "gradient_imprecise", "gradient_imprecise"]
    assert np.isfinite(result.log_bf10).all()


@pytest.mark.parametrize("case", [*list(HARD_CASES)[:5], "far tail of the prior"])
def test_posterior_summaries_match_the_oracle(case):
    study, prior, interval = HARD_CASES[case]
    result = evidax.ttest(
        *study, prior=prior_of(*prior), interval=interval, posterior=True, credible_level=0.9
    )
    points = result.credible_lower, result.posterior_median, result.credible_upper, 0
    below = oracle.posterior_below([study], prior, interval, points)
    assert below == pytest.approx([0.05, 0.5, 0.95, 1 - result.probability_positive], abs=1e-7)


def test_far_quantiles_are_found_where_rounding_blurs_the_density():
    t, n = np.linspace(-3e6, 3e6, 16), 1e15
    prior = StudentT(4, 0.04, -0.1)
    result = evidax.ttest(t, n, prior=prior, posterior=True, credible_level=0.999999)
    assert (result.credible_lower < result.posterior_median).all()
    assert error([result.credible_lower, result.credible_upper], t / n**0.5) < 1e-6


def test_the_chance_of_a_positive_effect_keeps_its_digits_far_out_in_the_prior():
    n, location, scale = 1e15, -1e6, 0.2
    result = evidax.ttest(0, n, prior=Normal(scale, location), interval=(-1, 1), posterior=True)
    expected = stats.norm.cdf(location / scale**2 / np.sqrt(n + scale**-2))
    assert result.probability_positive == pytest.approx(expected, abs=1e-7)


def test_a_large_sample_and_a_normal_prior_give_the_conjugate_posterior():
    result = evidax.ttest(-30, 1e12, prior=Normal(1e-6), null_interval=(-1, 1), posterior=True)
    conjugate = stats.norm(-15e-6, 1e-6 / np.sqrt(2))
    assert (result.credible_lower, result.credible_upper) == pytest.approx(
        conjugate.interval(0.95), rel=1e-6
    )
    assert np.log(result.probability_positive) == pytest.approx(conjugate.logsf(0), rel=1e-6)


@given(
    st.floats(-1e6, 1e6) | st.floats(-6, 6),
    st.integers(2, 10**9) | st.integers(2, 60),
    st.floats(1e-4, 100),
    st.sampled_from(["two-sided", "greater", "less"]),
)
def test_a_t_prior_with_one_degree_of_freedom_is_the_jzs_prior(t, n, scale, alternative):
    general, jzs = (
        evidax.ttest(t, n, prior=prior, alternative=alternative)
        for prior in (StudentT(1, scale), Cauchy(scale))
    )
    assert error(general.log_bf10, jzs.log_bf10) < 1e-8
    assert general.other_way == jzs.other_way


def test_a_row_does_not_depend_on_its_batch():
    rows = np.array([[2, 20, 0.7, 0], [1e20, 3, 1e-5, 2], [-4, 90, 0.01, 0.3], [-4, 90, 1, 0]])

    def score(t, n, scale, location):
        return evidax.ttest(t, n, prior=Cauchy(scale, location), alternative="greater").log_bf10

    together = score(*np.tile(rows, (300, 1)).T)  # enough to be sorted
    assert error(together, np.tile([score(*row) for row in rows], 300)) < 1e-12


@pytest.mark.parametrize("prior", [Cauchy(), Cauchy(0.05), Normal(0.5, 0.2)])
def test_says_when_the_effect_runs_the_other_way(prior):
    t, n = np.linspace(-6, 2, 128), np.array([[3], [12], [60], [3000]])
    result = evidax.ttest(t, n, prior=prior, alternative="greater")
    expected = (result.bf10 < 1 / 3) & (evidax.ttest(t, n, prior=prior).bf10 > 3)
    assert expected.any()
    assert (result.remarks()[OTHER_WAY] == expected).all()
    assert OTHER_WAY in repr(result)
    assert OTHER_WAY not in repr(evidax.ttest(0, 50, prior=prior, alternative="less"))


@pytest.mark.parametrize(
    ("prior", "status"),
    [
        (StudentT([3, 0]), "prior_df_mismatch"),
        (StudentT([3, np.nan]), "prior_df_missing"),
        (Normal(1, [0, INF]), "location_too_large"),
    ],
)
def test_a_bad_prior_costs_its_own_row_only(prior, status):
    with pytest.warns(evidax.StatusWarning):
        result = evidax.ttest(2, 20, prior=prior)
    assert list(result.status) == ["ok", status]
