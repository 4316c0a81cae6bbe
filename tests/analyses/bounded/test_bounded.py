"""Intervals and posteriors of proportions and correlations."""

import jax
import numpy as np
import pytest
from scipy import stats

import evidax
from evidax.analyses.bounded.scoring import SIZES
from tests.oracles import bounded
from tests.support import error

STONE = 106_298, 527_135, 0.2
COUNTS = np.array(
    [
        (7, 10, 1, 1),
        (*STONE[:2], 1, 1),
        (0, 1, 1e-3, 0.5),
        (0, 1e9, 0.5, 2),
        (1e9, 1e9, 1, 1),
        (3e8 + 1e4, 1e9, 1, 1),
        (3, 5, 1e6, 1e6),
    ]
)
CORRELATIONS = np.array(
    [(0.6, 20, 1), (-0.9, 3, 1e6), (0.999999, 4, 0.1), (0.3001, 1e9, 1 / 3), (-0.99, 5e4, 1e-4)]
)
LENGTHS = SIZES[0], 8 * SIZES[1] + 1


def score_counts(rows, null=0.2, function=evidax.binomial, **options):
    return function(*rows.T[:2], null, prior=evidax.Beta(*rows.T[2:]), **options)


def score_correlations(rows, function=evidax.correlation, **options):
    return function(*rows.T[:2], scale=rows.T[2], **options)


ANALYSES = [
    pytest.param(score_counts, COUNTS, bounded.proportion, 0, 0.2, id="binomial"),
    pytest.param(score_correlations, CORRELATIONS, bounded.correlation, -1, 0, id="correlation"),
]


def test_gives_stones_interval_probability_and_maximised_ratio():
    result = evidax.binomial(*STONE, posterior=True, credible_level=0.99)
    ends = result.credible_lower, result.credible_upper
    assert ends == pytest.approx((0.20023, 0.20308), abs=5e-6)
    assert result.probability_positive == pytest.approx(0.9986, abs=5e-5)
    paper = evidax.compare_binomial(*STONE, method="normal-approximation")
    # The paper rounds the estimate to six decimals first, which can move the ratio by 3e-5.
    assert paper.maximised_ratio == pytest.approx(0.01146, abs=3e-5)


@pytest.mark.reference
@pytest.mark.parametrize(("score", "studies", "oracle", "least", "null"), ANALYSES)
def test_bayes_factors_match_the_oracle_at_every_compiled_size(score, studies, oracle, least, null):
    for options, parts, against in (
        ({"interval": (0.3, 0.3 + 1e-6)}, [(0.3, 0.3 + 1e-6)], null),
        ({"interval": (least, 0.3), "alternative": "greater"}, [(null, 0.3)], null),
        ({"null_interval": (0.1, 0.3)}, [(least, 0.1), (0.3, 1)], (0.1, 0.3)),
        ({"null_interval": (null, 0.3), "alternative": "less"}, [(least, null)], (null, 0.3)),
    ):
        exact = np.array([bounded.log_bayes_factor(oracle(*s), parts, against) for s in studies])
        for length in LENGTHS:
            rows = np.arange(length) % len(studies)
            assert error(score(studies[rows], **options).log_bf10, exact[rows]) < 1e-8, options


@pytest.mark.reference
@pytest.mark.parametrize(("score", "studies", "oracle", "least", "null"), ANALYSES)
def test_posteriors_match_the_oracle_at_every_compiled_size(score, studies, oracle, least, null):
    posteriors = [oracle(*study)[1] for study in studies]
    for options, support in (
        ({"null_interval": (0.1, 0.3), "alternative": "greater"}, (least, 1)),
        ({"interval": (least, 0.5), "alternative": "greater"}, (null, 0.5)),
        ({"interval": (0.05, 0.25)}, (0.05, 0.25)),
    ):
        few, many = (
            score(studies[np.arange(n) % len(studies)], posterior=True, **options) for n in LENGTHS
        )
        for name, values in many.values().items():
            assert error(values, np.resize(getattr(few, name)[: len(studies)], len(values))) < 1e-11
        found = few.credible_lower, few.posterior_median, few.credible_upper
        for row, posterior in enumerate(posteriors):
            positive = 1 - posterior.share_below(null, *support)
            assert few.probability_positive[row] == pytest.approx(positive, abs=1e-8)
            for level, values in zip((0.025, 0.5, 0.975), found, strict=True):
                slack = 4 * np.spacing(abs(values[row]))  # which near a bound can hold much mass
                low, high = (
                    posterior.share_below(values[row] + d, *support) for d in (-slack, slack)
                )
                assert low - 1e-8 < level < high + 1e-8, (options, studies[row])


def test_a_tiny_probability_keeps_its_digits_and_each_row_its_own_null():
    null = np.array([0.1, 0.9])
    result = evidax.binomial(20, 200, null, posterior=True)
    assert result.probability_positive == pytest.approx(stats.beta.sf(null, 21, 181), 1e-9, 0)
    with pytest.warns(evidax.StatusWarning):
        result = evidax.binomial(20, 200, null, interval=(0, 0.5), alternative="greater")
    assert list(result.status) == ["ok", "no_alternative"]


def test_says_when_the_effect_runs_the_other_way():
    for result in (
        evidax.binomial([2, 48, 90], 100, 0.5, alternative="greater"),
        evidax.correlation([-0.6, -0.1, 0.6], 60, alternative="greater"),
    ):
        assert list(result.other_way) == [1, 0, 0]
        assert "runs the other way" in repr(result)


@pytest.mark.slow
def test_gradients_are_the_slopes_of_the_oracle(x64):
    def slope(oracle, study, place, parts, null, step=1e-5):
        low, high = (
            bounded.log_bayes_factor(oracle(*study + d * np.eye(len(study))[place]), parts, null)
            for d in (-step, step)
        )
        return (high - low) / (2 * step)

    study, options = CORRELATIONS[0], {"null_interval": (-0.1, 0.2)}
    against = [(-1, -0.1), (0.2, 1)], (-0.1, 0.2)
    in_r, in_scale = (slope(bounded.correlation, study, place, *against) for place in (0, 2))
    result = score_correlations(study, gradient=True, **options)
    assert result.dlog_bf10_dscale == pytest.approx(in_scale, abs=1e-7)
    traced = jax.grad(lambda r: evidax.kernels.correlation(r, 20, scale=1, **options))(0.6)
    assert traced == pytest.approx(in_r, abs=1e-7)

    def of_null(null):
        return evidax.kernels.binomial(7, 10, null, interval=(0, 0.6), alternative="greater")

    low, high = (
        bounded.log_bayes_factor(bounded.proportion(7, 10, 1, 1), [(null, 0.6)], null)
        for null in (0.4 - 1e-5, 0.4 + 1e-5)
    )
    assert jax.grad(of_null)(0.4) == pytest.approx((high - low) / 2e-5, abs=1e-7)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (evidax.binomial, {"interval": (20, 30)}),
        (evidax.binomial, {"null_interval": (0, 1)}),
        (evidax.binomial, {"null_interval": (1, np.inf)}),
        (evidax.correlation, {"interval": (0, 2)}),
        (evidax.correlation, {"interval": (-0.5, 0), "alternative": "greater"}),
    ],
)
def test_an_interval_that_leaves_nothing_or_is_out_of_bounds_raises(function, options):
    study = (7, 10, 0.5) if function is evidax.binomial else (0.3, 40)
    with pytest.raises(evidax.ArgumentError, match="interval:"):
        function(*study, **options)
