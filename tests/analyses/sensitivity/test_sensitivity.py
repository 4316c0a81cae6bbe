import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import evidax
from evidax import analyses
from evidax.analyses.sensitivity.spec.sensitivity import bases, bayes_factors, of
from evidax.analyses.ttests.scoring import ttest
from tests.benchmarks.workloads import t_tests
from tests.oracles.jzs import log_bf_and_gradient
from tests.support import error

STUDIES = {"group": [0, 1, 1, 0, 2, 1]}
# For each case: the analysis, its arguments, and the keywords that give it a scale.
CASES = {
    "informed": (
        "ttest",
        ([3.1, -1.0], 60),
        lambda s: {"prior": evidax.Normal(s, 0.8), "alternative": "greater"},
    ),
    "anova": ("anova", ([0, 0.6, 1.0, 0, 0], [1] * 5, [20, 35, 18, 0, 0]), lambda s: {"scale": s}),
    "anova_from_f": ("anova_from_f", ([0.5, 5.0], 4, 30), lambda s: {"scale": s}),
    "regression": ("regression", ([0.02, 0.1], 100, 3), lambda s: {"scale": s}),
    "correlation": ("correlation", ([0.05, 0.28], 90), lambda s: {"scale": s}),
    "meta_ttest": (
        "meta_ttest",
        ([2.0, 0.1, -0.6, 2.1, 2.6, 0.4], 50),
        lambda s: {"prior": evidax.Cauchy(s), **STUDIES},
    ),
    "meta_analysis": (
        "meta_analysis",
        ([0.3, 0.0, -0.1, 0.25, 0.4, 0.05], 0.14),
        lambda s: {"prior": evidax.Cauchy(s), "measure": "d", **STUDIES},
    ),
}


def said(result, row=()):
    return " ".join(text for text, rows in result.remarks().items() if np.asarray(rows)[row])


def test_agrees_with_scipy_searching_on_the_oracle():
    def log_bf(scale):
        return log_bf_and_gradient(2.7, 40, 0, scale)[0]

    def slope(scale):
        return log_bf_and_gradient(2.7, 40, 0, scale)[1]

    result = evidax.sensitivity(evidax.ttest, 2.7, 40, lower_threshold=2, upper_threshold=4)
    peak = optimize.brentq(slope, 0.01, 2)
    assert result.scale_at_max == pytest.approx(peak, rel=1e-5)
    assert result.log_bf_max == pytest.approx(log_bf(peak), abs=1e-9)
    assert result.elasticity == pytest.approx(slope(2**-0.5) * 2**-0.5)
    assert error(result.curve, [log_bf(scale) for scale in result.scales]) < 1e-9
    assert error(result.curve_dscale, [slope(scale) for scale in result.scales]) < 1e-6

    def crossings(threshold):
        sides = (0.01, peak), (peak, 2)
        return [optimize.brentq(lambda s: log_bf(s) - np.log(threshold), *ends) for ends in sides]

    assert list(result.above[0]) == list(result.unchanged) == pytest.approx(crossings(4), rel=1e-7)
    assert result.below[:2].ravel() == pytest.approx([0.01, *crossings(2), 2], rel=1e-7)
    assert np.isnan([*result.above[1:], result.below[2]]).all()
    assert "several intervals" in said(result)


def test_intervals_and_extremes_agree_with_a_dense_curve_in_few_evaluations(monkeypatch):
    columns, evaluations, score = t_tests(400), [], ttest.score_ttest
    scales = np.geomspace(0.01, 2, 150)
    dense = evidax.ttest(*columns, prior=evidax.Cauchy(scales[:, None]), gradient=True).log_bf10.T

    def counted(columns, options):
        evaluations.append(len(columns["t"]))
        return score(columns, options)

    monkeypatch.setattr(ttest, "score_ttest", counted)
    result = evidax.sensitivity("ttest", *columns)
    assert sum(evaluations) < 16 * 400
    assert (result.log_bf_max > dense.max(1) - 1e-9).all()
    assert error(result.log_bf_max, dense.max(1)) < 1e-3
    assert error(result.log_bf_min, dense.min(1)) < 1e-9
    for intervals, holds in ((result.above, dense > np.log(3)), (result.below, dense < -np.log(3))):
        inside = (scales >= intervals[..., :1]) & (scales <= intervals[..., 1:])
        assert (inside.any(1) == holds).all()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_each_analysis_is_flat_at_its_maximum_and_at_the_threshold_where_intervals_end(case):
    name, arguments, keywords = CASES[case]
    result = evidax.sensitivity(
        name, *arguments, **keywords(0.4), lowest_scale=0.01, highest_scale=2
    )
    field = result.options.bayes_factor

    def at(scale):
        scored = getattr(evidax, name)(*arguments, **keywords(scale), gradient=True)
        return np.array([getattr(scored, field), getattr(scored, f"d{field}_dscale") * scale])

    assert error([result.log_bf, result.elasticity], at(0.4)) < 1e-9
    value, elasticity = at(result.scale_at_max)
    assert error(result.log_bf_max, value) < 1e-8
    assert np.all((abs(elasticity) < 1e-4) | np.isin(result.scale_at_max, (0.01, 2)))
    ends = np.moveaxis(result.unchanged, -1, 0)
    misses = np.array([abs(at(end)[0]) - np.log(3) for end in ends])
    assert abs(misses[~np.isin(ends, (0.01, 2))]).max() < 1e-7


def test_follows_one_of_several_orders_and_reports_its_monte_carlo_error():
    design = [0, 0.3, 0.7], [1, 1, 1], [30, 30, 30], "m1 > m2 > m3; m1 < m2 < m3"
    result = evidax.sensitivity(evidax.order_test, *design, entry=1)
    scales = [result.scale_at_max, *result.above[0]]
    direct = evidax.order_test(*design, scale=scales, gradient=True)
    assert 0 < result.mc_error < 0.01
    expected = [result.log_bf_max, np.log(3), np.log(3)]
    assert direct.log_bf_r0[:, 1] == pytest.approx(expected, abs=result.mc_error)
    assert abs(direct.dlog_bf_r0_dscale[0, 1]) < 0.05


def test_says_what_lies_at_the_edge_and_that_the_maximum_is_a_bound():
    result = evidax.sensitivity(
        evidax.ttest, [0.2, 2.7], 40, scale=5, lowest_scale=0.01, highest_scale=2
    )
    assert result.scale_at_max[0] == 0.01
    assert result.below[0, 0, 1] == 2
    assert "largest Bayes factor is at the edge" in said(result, 0)
    assert "holds up to the edge" in said(result, 0)
    assert "edge" not in said(result, 1)
    assert "upper bound" in said(result, 1)
    assert "stated scale is outside" in said(result, 1)


@pytest.mark.parametrize("points", [2, 200])
def test_the_summary_does_not_depend_on_the_length_of_the_curve(points):
    usual, other = (evidax.sensitivity("ttest", 2.7, 40, points=n) for n in (12, points))
    assert other.curve.shape == other.scales.shape == (points,)
    assert len(set(other.axis_labels("curve"))) == points
    assert other.unchanged == pytest.approx(usual.unchanged, rel=1e-7)
    assert other.log_bf_max == pytest.approx(usual.log_bf_max, abs=1e-9)


def test_each_row_may_state_its_own_scale():
    prior = evidax.Cauchy([0.05, 0.5, -1])
    with pytest.warns(evidax.StatusWarning, match="scale_too_small"):
        result = evidax.sensitivity("ttest", 2.7, 40, prior=prior)
    for row, scale in enumerate(prior.scale[:2]):
        alone = evidax.sensitivity("ttest", 2.7, 40, scale=scale)
        assert error(result.log_bf[row], alone.log_bf) < 1e-12
        assert error(result.unchanged[row], alone.unchanged) < 1e-12


def test_the_range_follows_each_rows_stated_scale():
    """One estimate y under N(0, s²) has B = N(y; 0, se² + s²)/N(y; 0, se²), largest at y² − se²."""
    units = pd.Series({"grams": 1000, "kilograms": 1.0})
    result = evidax.sensitivity(
        "meta_analysis",
        [30, 30_000],
        [9, 9000],
        group=["kilograms", "grams"],
        prior=evidax.Normal(),
        heterogeneity=evidax.HalfNormal(5 * units),
        scale=25 * units,
        bayes_factor="log_bf_fixed",
    )
    assert result.scale_at_max == pytest.approx(np.sqrt(30**2 - 9**2) * np.array([1, 1000]), 1e-5)
    exact = stats.norm.logpdf(30, 0, [30, *np.hypot(9, result.scales[0])]) - stats.norm.logpdf(
        30, 0, 9
    )
    assert result.log_bf_max == pytest.approx([exact[0]] * 2)
    assert result.curve == pytest.approx(np.array([exact[1:]] * 2))


@pytest.mark.parametrize("t", [[], [2.7], [2.7, 1]])
def test_the_curves_labels_do_not_depend_on_the_number_of_rows(t):
    shared = evidax.sensitivity("ttest", t, 40, scale=2**0.5, points=2)
    assert shared.axis_labels("curve") == ["0.02", "4"]
    assert evidax.sensitivity("ttest", t, 40, points=2).axis_labels("curve") == ["0.01", "2"]
    own = evidax.sensitivity("ttest", t, 40, prior=evidax.Cauchy(np.ones(len(t))), points=2)
    assert own.axis_labels("curve") == ["1", "2"]


def test_varies_the_heterogeneitys_scale():
    studies = [0.9, 0.1, -0.3, 0.5], [0.1, 0.15, 0.12, 0.2]
    field = {"bayes_factor": "log_bf_heterogeneity", "vary": "heterogeneity"}
    result = evidax.sensitivity("meta_analysis", *studies, measure="d", **field)

    def log_bf(scale):
        prior = evidax.InverseGamma(1, scale)
        return evidax.meta_analysis(*studies, measure="d", heterogeneity=prior).log_bf_heterogeneity

    best = optimize.minimize_scalar(lambda scale: -log_bf(scale), bounds=(0.01, 2))
    assert (result.scale_at_max, result.log_bf_max) == pytest.approx((best.x, -best.fun), 1e-4)
    assert (result.stated_scale, result.log_bf) == pytest.approx((0.15, log_bf(0.15)))
    assert "heterogeneity" in evidax.plots.robustness(result).axes[0].get_xlabel()
    with pytest.raises(evidax.ArgumentError, match=r"^scale:"):
        evidax.sensitivity("meta_analysis", *studies, measure="d", scale=0.3, **field)


def test_bad_rows_are_named_and_keep_the_shape():
    with pytest.warns(evidax.StatusWarning, match="2 of 4"):
        result = evidax.sensitivity("ttest", [[2.7], [np.nan]], [40, 50])
    assert result.status.tolist() == [["ok"] * 2, ["t_missing"] * 2]
    assert result.above.shape == (2, 2, 3, 2)
    assert all(np.isnan(values[1]).all() for values in result.values().values())
    assert evidax.sensitivity("ttest", [], []).curve.shape == (0, 12)


def test_finds_the_maximum_at_the_end_of_a_plateau():
    effect = [0.0641, 0.2328, 0.1052, 0.2147, 0.1013, 0.2098, 0.094, -0.3726, 0.0098, 0.1431]
    se = [0.1353, 0.0775, 0.1039, 0.1215, 0.01271, 0.1942, 0.02427, 0.4378, 0.0947, 0.03062]

    def priors(scale):
        return {"prior": evidax.Normal(scale, -0.7597), "measure": "d"}

    field = "log_bf_heterogeneity"
    result = evidax.sensitivity("meta_analysis", effect, se, bayes_factor=field, **priors(0.5))
    there = evidax.meta_analysis(effect, se, gradient=True, **priors(result.scale_at_max))
    assert result.log_bf_max == pytest.approx(there.log_bf_heterogeneity, abs=1e-7)


def test_a_meta_analysis_keeps_its_default_prior_and_its_way_with_bad_rows():
    studies = {"effect": [0.3, np.nan, 0.25], "se": 0.14, "measure": "fisher-z"}
    options = {"drop_bad_rows": True, "gradient": True}
    result = evidax.sensitivity("meta_analysis", **studies, **options, bayes_factor="log_bf_effect")
    assert result.options.scale == pytest.approx(2**-0.5 / 2)
    assert result.log_bf == pytest.approx(evidax.meta_analysis(**studies, **options).log_bf_effect)
    assert (result.studies, result.dropped) == (2, 1)


@pytest.mark.parametrize("name", bases())
def test_every_base_has_a_description_whose_names_do_not_clash(name):
    base = analyses.load(name)
    derived = of(base)
    assert bayes_factors(base)
    assert derived.pools == base.pools
    names = [column.name for column in derived.columns if column.name != "scale"]
    names += [f.name for o in (derived.options, base.options) for f in dataclasses.fields(o)]
    assert len(set(names)) == len(names)


@pytest.mark.parametrize(
    ("analysis", "keywords", "argument"),
    [
        ("binomial", {}, "analysis"),
        (print, {}, "analysis"),
        ("ttest", {"lowest_scale": 3}, "highest_scale"),
        ("ttest", {"lowest_scale": 0}, "lowest_scale"),
        ("correlation", {"lowest_scale": 1e-5}, "lowest_scale"),
        ("ttest", {"highest_scale": np.nan}, "highest_scale"),
        ("ttest", {"vary": "heterogeneity"}, "vary"),
        ("ttest", {"scale": -1}, "scale"),
        ("ttest", {"points": 1}, "points"),
        ("ttest", {"lower_threshold": 10}, "upper_threshold"),
        ("ttest", {"bayes_factor": "log_bf_r0"}, "bayes_factor"),
        ("ttest", {"entry": 1}, "entry"),
        ("ttest", {"scale": [0.5, 1]}, "scale"),
        ("ttest", {"method": "nuts"}, "method"),
    ],
)
def test_a_mistake_in_the_call_raises(analysis, keywords, argument):
    with pytest.raises(evidax.ArgumentError, match=f"^{argument}:"):
        evidax.sensitivity(analysis, 0.3, 40, **keywords)
