import itertools
import math

import numpy as np
import pytest
from scipy.special import logsumexp

import evidax
from evidax import order_test
from evidax.engine import study_loop
from tests.oracles.order import brute_force, observations
from tests.support import error, log_uniform, reference_records

REFERENCE = reference_records("order.jsonl")
DISGUST = [28.72, 30, 31.94], [6.43662987, 7.403804868, 6.257762526], [50, 50, 50]
STUDY = [0.1, 0.5, 0.3, 0.9], [1.0, 1.2, 0.9, 1.1], [8, 30, 14, 21]


def chain(order):
    return " < ".join(f"m{k + 1}" for k in order)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def wild_studies(count):
    """Four groups of 2 to 1e8, effects from none to 1e4 sds, and scales from 1e-3 to 100."""
    rng = np.random.default_rng(3)
    sizes = log_uniform(rng, 2, 1e4, (count, 1)) * log_uniform(rng, 1, 1e4, (count, 4))
    ns = np.round(sizes ** rng.choice([0.3, 1], (count, 1))) + 1
    effect = np.where(
        rng.random((count, 1)) < 0.6, 3 / ns**0.5, log_uniform(rng, 0.01, 1e4, (count, 1))
    )
    means = rng.normal(size=(count, 4)) * effect
    means[::4].sort(1)
    return (means, np.ones(4), ns), log_uniform(rng, 1e-3, 100, count)


@pytest.mark.reference
@pytest.mark.parametrize(
    "groups", [3, 4, 12, *(pytest.param(k, marks=pytest.mark.slow) for k in (5, 6, 8))]
)
def test_matches_the_reference(groups):
    records = [record for record in REFERENCE if len(record["ns"]) == groups]
    column = {name: np.array([record[name] for record in records]) for name in records[0]}
    summaries = column["means"], column["sds"], column["ns"]
    result = order_test(*summaries, chain(range(groups)), scale=column["scale"])
    assert error(result.log_bf_e0, column["log_bf_e0"]) < 1e-8
    assert error(result.log_prior_probability, -math.lgamma(groups + 1)) < 1e-14
    errors = result.log_posterior_probability - column["log_posterior_probability"]
    assert rms(errors) < 0.01
    assert np.abs(errors).max() < 0.04


def test_the_encompassing_slope_keeps_its_digits_at_a_tiny_scale_and_huge_groups():
    study = [[0, 0.1, 0.3], [0, 1, 3]], [1, 1, 1], [[5, 9, 7], [1e9, 3e8, 50]]
    result = order_test(*study, "m1 < m2", scale=[1e-6, 0.5], gradient=True)
    exact = evidax.anova(*study, scale=[1e-6, 0.5], gradient=True)
    assert error(result.dlog_bf_e0_dscale, exact.dlog_bf10_dscale) < 1e-8


@pytest.mark.slow
def test_studies_side_by_side_as_on_a_gpu_get_the_same_numbers(monkeypatch):
    summaries, scale = wild_studies(40)
    in_turn = order_test(*summaries, chain(range(4)), scale=scale, gradient=True).values()
    monkeypatch.setattr(study_loop, "widening", lambda: 16)
    abreast = order_test(*summaries, chain(range(4)), scale=scale, gradient=True).values()
    for name, values in in_turn.items():
        assert error(abreast[name], values) < 1e-6


def test_reproduces_the_disgust_example_to_a_tighter_tolerance():
    result = order_test(*DISGUST, "m1 < m2 < m3", tolerance=2e-4)
    assert np.shape(result.log_bf_r0) == ()
    assert result.mc_error <= 1e-4 * 1.01
    assert np.exp(result.log_bf_e0) == pytest.approx(0.773816, abs=1e-6)
    assert np.exp(result.log_posterior_probability) == pytest.approx(0.723775, rel=3e-4)
    assert result.bf_r0 == pytest.approx(3.36041, rel=3e-4)


@pytest.mark.reference
def test_two_groups_are_the_one_sided_t_test():
    t, n1, n2 = np.array([-40, -6, -1, 0, 2.5, 12]), 7, 19
    means = np.c_[t * np.sqrt(1 / n1 + 1 / n2), 0 * t]
    result = order_test(means, [1, 1], [n1, n2], "m1 > m2", gradient=True)
    greater, less = (
        evidax.ttest(t, n1, n2, alternative=side, gradient=True) for side in ("greater", "less")
    )
    assert error(result.log_bf_r0, greater.log_bf10) < 1e-8
    assert error(result.log_bf_rc, greater.log_bf10 - less.log_bf10) < 1e-8
    assert error(result.dlog_bf_r0_dscale, greater.dlog_bf10_dscale * 2**0.5) < 1e-6
    assert not result.mc_error.any()


@pytest.mark.parametrize("means", [STUDY[0], [0, 2, 4, 6], [0, 30, 90, 150]])
def test_the_orderings_sum_to_one_and_the_rest_make_up_the_complement(means):
    orderings = "; ".join(map(chain, itertools.permutations(range(4))))
    result = order_test(means, *STUDY[1:], orderings)
    assert logsumexp(result.log_posterior_probability) == pytest.approx(0, abs=0.01)
    rest = logsumexp(result.log_posterior_probability[1:])
    assert result.log_complement_probability[0] == pytest.approx(rest, abs=0.015)


def test_the_reported_error_is_the_true_one_across_the_domain():
    summaries, scale = wild_studies(160)
    hypotheses = "m1 < m2 & m3 < m4; m1 < m2 & m3 > m4; m1 < m2"
    result = order_test(*summaries, hypotheses, scale=scale, gradient=True)
    logs = result.log_posterior_probability
    shares = np.exp(logs[:, :2] - logs[:, 2:])  # the last is exact, and the sum of the others
    mistakes = np.log(shares.sum(1))
    z = mistakes / np.hypot(*(shares * result.mc_error[:, :2]).T).clip(1e-6)
    assert rms(mistakes) < 0.005
    assert 0.4 < rms(z) < 1.1
    assert np.abs(z).max() < 4
    slopes = result.dlog_posterior_probability_dscale * scale[:, None]
    assert rms((shares * slopes[:, :2]).sum(1) - slopes[:, 2]) < 0.01


@pytest.mark.slow
def test_more_inequalities_than_effects_sum_over_their_orderings():
    summaries, scale = wild_studies(40)
    hypotheses = "m1 < (m2, m3) < m4; m1 < m2 < m3 < m4; m1 < m3 < m2 < m4"
    logs = order_test(*summaries, hypotheses, scale=scale).log_posterior_probability
    assert rms(logs[:, 0] - logsumexp(logs[:, 1:], axis=1)) < 0.01


MERGED = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
INTERACTION = np.array([1, -1, -1, 1]) / 2


@pytest.mark.parametrize(
    ("hypothesis", "covariance", "rows"),
    [
        ("m4 > (m1, m2, m3)", np.eye(4), [[-1, 0, 0, 1], [0, -1, 0, 1], [0, 0, -1, 1]]),
        ("m4 - m3 > m2 - m1 > 0", np.eye(4), [[1, -1, -1, 1], [-1, 1, 0, 0]]),
        ("m1 = m2 < m3 < m4", MERGED, [[0, -1, 1, 0], [0, 0, -1, 1]]),
        (
            "m4 - m3 = m2 - m1 > 0",
            np.eye(4) - np.outer(INTERACTION, INTERACTION),
            [[-1, 1, 0, 0]],
        ),
        (
            "(m2, m4) > (m1, m3) & m2 + m4 > 3*m3 - m1",
            np.eye(4),
            [[-1, 1, 0, 0], [0, 1, -1, 0], [-1, 0, 0, 1], [0, 0, -1, 1], [1, 1, -3, 1]],
        ),
    ],
)
@pytest.mark.slow
def test_matches_counted_draws(hypothesis, covariance, rows):
    log_bf, posterior, prior = brute_force(*observations(*STUDY), covariance, 0.5, np.array(rows))
    result = order_test(*STUDY, hypothesis)
    assert result.log_posterior_probability == pytest.approx(np.log(posterior), abs=0.02)
    assert result.log_prior_probability == pytest.approx(np.log(prior), abs=0.02)
    ratio = result.log_posterior_probability - result.log_prior_probability
    assert result.log_bf_r0 - ratio == pytest.approx(log_bf, abs=1e-7)
    assert result.log_bf_r0 == pytest.approx(result.log_bf_re + result.log_bf_e0, abs=1e-12)


def test_the_gradient_is_the_slope_of_the_result_itself():
    scales = 0.7 + 1e-5 * np.array([-1, 0, 1])
    result = order_test(*STUDY, "m1<m2<m3<m4; m1=m3<m2<m4", scale=scales, gradient=True).values()
    slopes = [name for name in result if name.startswith("dlog")]
    assert len(slopes) == 6
    for name in slopes:
        values = result[name[1:].removesuffix("_dscale")]
        assert error(result[name][1], (values[2] - values[0]) / 2e-5) < 1e-6


def test_a_row_depends_on_its_data_and_the_seed_alone():
    (means, sds, ns), scale = wild_studies(20)

    def score(rows, seed=0):
        result = order_test(
            means[rows], sds, ns[rows], chain(range(4)), scale=scale[rows], seed=seed
        )
        return result.log_complement_probability + result.log_posterior_probability

    together = score(np.arange(20))
    assert error([score(row) for row in range(20)], together) < 1e-7
    assert error(score(np.arange(20)[::-1]), together[::-1]) < 1e-7
    assert (score(np.arange(20), seed=1) != together).all()


def test_a_group_that_is_absent_and_not_named_changes_nothing():
    padded = [[*column, 0] for column in DISGUST]
    with_gap, without = (order_test(*study, "m1 < m2 < m3") for study in (padded, DISGUST))
    assert with_gap.log_bf_e0 == pytest.approx(without.log_bf_e0, abs=1e-10)
    assert with_gap.log_bf_r0 == pytest.approx(without.log_bf_r0, abs=0.005)


def test_model_probabilities_follow_the_bayes_factors_and_the_stated_weights():
    result = order_test(*STUDY, "m1 < m2; m1 = m2", prior_weights=[2, 1, 1, 0])
    odds = np.array([2, 1, 1, 0]) * np.exp([*result.log_bf_r0, 0, result.log_bf_e0[0]])
    assert result.model_probabilities == pytest.approx(odds / odds.sum())
    assert result.axis_labels("model_probabilities") == (
        "m1 < m2",
        "m1 = m2",
        "null",
        "encompassing",
    )
    assert result.axis_labels("log_bf_r0") == ("m1 < m2", "m1 = m2")
    assert "m1 < m2 (0.5); m1 = m2 (0.25); null (0.25); encompassing (0)" in result.method
    assert result.log_bf_rc[1] == result.log_bf_re[1]


def test_a_null_among_the_hypotheses_is_not_counted_twice():
    result = order_test(*DISGUST, "m1 = m2 = m3; m1 < m3")
    assert result.log_bf_r0[0] == 0
    assert result.models == ("m1 = m2 = m3", "m1 < m3", "encompassing")


def test_the_complement_is_what_no_hypothesis_holds():
    both = order_test(*STUDY, "m1 < m2; m3 < m4", rivals=["complement"]).model_probabilities
    odds = np.exp(order_test(*STUDY, "m1 < m2; m3 < m4; m1 > m2 & m3 > m4").log_bf_re)
    assert both == pytest.approx(odds / odds.sum(), rel=0.01)


def test_says_when_the_effect_runs_the_other_way():
    result = order_test([[2, 1, 0], [0, 1, 2], [0, 0, 0]], [1] * 3, [30] * 3, "m1 < m2 < m3")
    ((text, rows),) = result.remarks().items()
    assert "runs the other way" in text
    assert list(rows) == [True, False, False]


@pytest.mark.slow
def test_nuts_agrees_with_the_integral():
    hypotheses = "m1 < m2 < m3; m1 = m2 < m3; m1 = m2"
    exact = order_test(*DISGUST, hypotheses, rivals=["complement"])
    counted = order_test(*DISGUST, hypotheses, rivals=["complement"], method="nuts")
    assert (abs(counted.log_bf_r0 - exact.log_bf_r0) <= 4 * counted.mc_error).all()
    assert counted.model_probabilities == pytest.approx(exact.model_probabilities, abs=0.01)
    assert counted.r_hat < 1.01


@pytest.mark.parametrize(
    ("column", "values", "status"),
    [
        (0, [np.nan, 1, 2], "means_missing"),
        (0, [0, 1, 1e12], "effect_too_large"),
        (1, [0, 0, 0], "no_variance"),
        (2, [0, 5, 5], "empty_group"),
        (2, [5, 5, 1e10], "ns_too_large"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(column, values, status):
    columns = np.tile(np.array(DISGUST)[:, None], (1, 2, 1))
    columns[column, 0] = values
    with pytest.warns(evidax.StatusWarning, match=status):
        result = order_test(*columns, "m1 < m2 < m3")
    assert list(result.status) == [status, "ok"]
    assert np.isnan(result.log_bf_r0[0])
    assert result.log_bf_r0[1] == order_test(*DISGUST, "m1 < m2 < m3").log_bf_r0


def test_no_valid_row_still_gives_every_field_its_shape():
    with pytest.warns(evidax.StatusWarning):
        result = order_test([[np.nan] * 3], *DISGUST[1:], "m1 < m2 < m3; m1 = m2", gradient=True)
    assert result.dlog_bf_rc_dscale.shape == (1, 2)
    assert order_test(np.zeros((0, 3)), *DISGUST[1:], "m1 < m2").log_bf_r0.shape == (0,)


@pytest.mark.parametrize(
    ("hypothesis", "options", "message"),
    [
        ("m1 < m5", {}, "m5"),
        ("m1 > 0", {}, "not a contrast"),
        ("m1 > m2 + 1", {}, "no prior probability"),
        ("a < b", {"names": ["a", "b"]}, "needs 4 entries"),
        ("a < b", {"names": "abcd"}, "list of strings"),
        ("m1 < m2", {"tolerance": 0}, "tolerance"),
        ("m1 < m2", {"rivals": ["null", "null"]}, "once"),
        ("m1 < m2", {"prior_weights": [1, 1]}, "needs 3 entries"),
        ("m1 < m2", {"prior_weights": [1, -1, 1]}, "at least 0"),
        ("m1 < m2; m1 > m2", {"rivals": ["complement"]}, "no complement"),
        ("m1 < m2", {"method": "nuts", "gradient": True}, "gradient"),
        ("m1 + m2 = m3 + m4", {"method": "nuts"}, "only set groups equal"),
    ],
)
def test_a_mistake_in_the_call_raises(hypothesis, options, message):
    with pytest.raises(evidax.ArgumentError, match=message):
        order_test(*STUDY, hypothesis, **options)
