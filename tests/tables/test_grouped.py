import numpy as np
import pytest
from scipy import stats

import evidax
from evidax.tables import TableError
from tests.tables.helpers import score_file

EFFECT, SE = np.array([0.4, -0.1, 0.3]), np.array([0.2, 0.1, 0.25])


def csv(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


def pooled(content, **options):
    return score_file(content, "meta_analysis", **options)


@pytest.mark.parametrize(
    ("content", "options", "measure"),
    [
        (csv("d,SE", EFFECT, SE), {}, "d"),
        (csv("yi,vi", EFFECT, SE**2), {"measure": "d"}, "d"),
        (csv("TE,seTE", EFFECT, SE), {"measure": "fisher-z"}, "fisher-z"),
        (csv("logOR,SE", EFFECT, SE), {}, "log-odds-ratio"),
        (csv("OR,SE", np.exp(EFFECT), SE), {}, "log-odds-ratio"),
        (csv("r,n", np.tanh(EFFECT), [28, 103, 19]), {}, "fisher-z"),
    ],
)
def test_the_header_or_an_option_gives_the_measure(content, options, measure):
    expected = evidax.meta_analysis(EFFECT, SE, measure=measure).log_bf_effect
    assert pooled(content, **options)[0]["log_bf_effect"] == [pytest.approx(expected)]


def test_counts_become_log_odds_ratios_with_a_half_for_zero_cells():
    table, summary = pooled("event.e,n.e,event.c,n.c\n10,30,5,30\n0,10,2,10", cumulative=True)
    assert table["effect"] == pytest.approx(np.log([2.5, 0.5 * 8.5 / (10.5 * 2.5)]))
    assert table["se"][0] == pytest.approx((1 / 10 + 1 / 20 + 1 / 5 + 1 / 25) ** 0.5)
    assert "½ was added" in summary


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (csv("yi,vi", EFFECT, SE), {}, "names no measure"),
        (csv("d,yi,se", EFFECT, EFFECT, SE), {}, "'yi' and 'd'"),
        (csv("MD,se", EFFECT, SE), {"measure": "d"}, "raw effects"),
        (csv("Estimate,SE", np.exp(EFFECT), SE), {"measure": "log-odds-ratio"}, "unlogged"),
        (
            csv(
                "yi,sei,lower,upper",
                np.exp(EFFECT),
                SE,
                *np.exp([EFFECT - 2 * SE, EFFECT + 2 * SE]),
            ),
            {"measure": "log-odds-ratio"},
            "unlogged",
        ),
        ("yi,sei,m1,m2,sd1\n5,2,15,10,9\n3,2,13,10,8\n1,2,9,8,7", {"measure": "d"}, "raw mean"),
        ("t,n1,n2\n2,20,20\n2,20,", {}, "mixes"),
    ],
)
def test_effects_that_cannot_be_pooled_as_they_stand_are_refused(content, options, cause):
    with pytest.raises(TableError, match=cause):
        pooled(content, **options)


@pytest.mark.parametrize(
    ("row", "status"),
    [
        ("Total (95% CI),0.1,0.08", "pooled_total"),
        ("Mortality,0.0319,0.0842", "pooled_total"),
        ("D,0,0", "se_too_small"),
    ],
)
def test_totals_and_zeros_void_the_analysis_unless_they_are_dropped(row, status):
    content = f"{csv('study,d,se', 'ABC', EFFECT, SE)}\n{row}"
    assert pooled(content)[0]["status"] == [status]
    table, _ = pooled(content, drop_bad_rows=True)
    assert table["dropped"] == [1]
    assert table["log_bf_effect"] == [evidax.meta_analysis(EFFECT, SE, measure="d").log_bf_effect]


def test_groups_get_a_row_each_and_repeated_labels_a_note():
    content = "outcome,study,d,se\nx,A,0.4,0.2\ny,A,0.1,0.1\nx,A,0.3,0.2\ny,B,oops,0.1"
    table, summary = pooled(content, group="outcome")
    assert (table["outcome"], table["status"]) == (["x", "y"], ["ok", "d_unreadable"])
    assert "labels repeat within a meta-analysis, and such rows count as independent (2" in summary


def test_many_t_values_without_a_negative_one_get_a_note():
    assert "unsigned" in score_file("t,n\n" + "1.5,20\n" * 9, "meta_ttest")[1]


def test_studies_with_different_groups_share_a_file():
    content = csv(
        "study,group,mean,sd,n",
        "ABABBCC",
        ["lo", "hi", "hi", "lo", "x", "a", "b"],
        [1, 2, 2, 1, 0, 1, 1],
        [1] * 7,
        [9] * 7,
    )
    table, _ = score_file(content, "order_test", hypothesis="lo < hi")
    two = evidax.order_test([1, 2], [1, 1], [9, 9], "m1 < m2")
    three = evidax.order_test([2, 1, 0], [1] * 3, [9] * 3, "m2 < m1")
    assert table["log_bf_r0"][:2] == pytest.approx([two.log_bf_r0, three.log_bf_r0])
    assert table["status"] == ["ok", "ok", "hypothesis_unsuitable"]


def test_raw_observations_give_the_bayes_factor_of_their_f():
    values = np.random.default_rng(0).normal([0, 1, 1], 1, (8, 3))
    table, _ = score_file(csv("group,y", list("abc") * 8, values.ravel()), "anova")
    expected = evidax.anova_from_f(stats.f_oneway(*values.T).statistic, 3, 8).log_bf10
    assert table["log_bf10"] == [pytest.approx(expected)]


def test_elimination_gives_a_row_per_step():
    x = np.random.default_rng(0).normal(size=(30, 3))
    y = 2 * x[:, 0] + x[:, 2]
    content = csv("out,age,noise", y, x[:, 0], x[:, 1])
    table, _ = score_file(content, "lr_elimination", response="out", predictors=["age", "noise"])
    assert (table["predictor"], table["removed"]) == (["noise", "age"], [True, False])
