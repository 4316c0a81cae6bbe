"""Raw observations and group statistics, against SciPy's tests of the same numbers."""

import numpy as np
import pytest
from scipy import stats

import evidax
from evidax.tables import TableError
from tests.tables.helpers import csv, plan_of, score_file

A, B, C = np.random.default_rng(0).normal([5, 4, 6], 1, (8, 3)).round(2).T
PEOPLE = [f"p{i}" for i in range(8)]
WIDE = csv("pre,post,later", A, B, C)
LONG = csv("person,condition,y", PEOPLE * 3, np.repeat(list("abc"), 8), [*A, *B, *C])
TRIALS = csv(
    "mouse,condition,y", PEOPLE * 4, np.repeat(list("aabb"), 8), [*A - C, *A + C, *B - 1, *B + 1]
)
PAIRED, TWO = stats.ttest_rel(A, B).statistic, stats.ttest_ind(A, B).statistic
AB, PRE_POST = {"conditions": ["a", "b"]}, {"conditions": ["pre", "post"]}


def group_row(values):
    sd = values.std(ddof=1)
    return f"8,{values.mean()},{sd},{sd / 8**0.5:.3f}"


@pytest.mark.parametrize(
    ("content", "options", "t"),
    [
        (LONG, {**AB, "design": "paired"}, PAIRED),
        (LONG, {"conditions": ["b", "a"], "design": "independent"}, -TWO),
        (LONG, {**AB, "design": "paired", "null_value": 1}, stats.ttest_1samp(A - B, 1).statistic),
        (
            LONG,
            {**AB, "design": "independent", "null_value": 1},
            stats.ttest_ind(A - 1, B).statistic,
        ),
        (f"{LONG}\n,,(ms)", {**AB, "design": "paired"}, PAIRED),
        (WIDE, {**PRE_POST, "design": "paired"}, PAIRED),
        (WIDE, {**PRE_POST, "design": "independent"}, TWO),
        (f"{WIDE}\n9,,1", {**PRE_POST, "design": "paired"}, PAIRED),
        (
            f"{WIDE}\n9,,1",
            {**PRE_POST, "design": "independent"},
            stats.ttest_ind([*A, 9], B).statistic,
        ),
        (csv("Patient,pre,post", PEOPLE, A, B), PRE_POST, PAIRED),
        (
            csv("id,pre,post,mu", PEOPLE, A, B, [1] * 8),
            PRE_POST,
            stats.ttest_1samp(A - B, 1).statistic,
        ),
        (TRIALS, {"design": "paired", "average": True}, PAIRED),
        (f"group,n,m,sd,sem\nb,{group_row(B)}\nc,{group_row(C)}\na,{group_row(A)}", AB, TWO),
    ],
)
def test_each_form_gives_the_t_of_its_observations(content, options, t):
    table, _ = score_file(content, **options)
    assert (table["t"], table["status"]) == ([pytest.approx(t)], ["ok"])
    assert [*table["group1"], *table["group2"]] == options.get("conditions", ["a", "b"])


@pytest.mark.parametrize("header", [",Sex", "Sex,"])
def test_spss_s_group_statistics_give_a_test_for_each_variable(header):
    content = (
        f"Group Statistics\n{header},N,Mean,Std. Deviation,Std. Error Mean\n"
        f"score,m,{group_row(A)}\n,f,{group_row(B)}\nrt,m,{group_row(C)}\n,f,{group_row(A)}\n"
    )
    table, _ = score_file(content)
    assert next(iter(table.values())) == ["score", "rt"]
    assert table["t"] == pytest.approx([TWO, stats.ttest_ind(C, A).statistic])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (WIDE, {"conditions": ["pre", "post", "later"], "design": "independent"}),
        (LONG, {"design": "independent"}),
        (f"{LONG}\nq,d,9", {"conditions": ["a", "b", "c"], "design": "independent"}),
    ],
)
def test_one_way_designs_take_the_same_forms(content, options):
    expected = evidax.anova_from_f(stats.f_oneway(A, B, C).statistic, 3, 8).log_bf10
    assert score_file(content, "anova", **options)[0]["log_bf10"] == [pytest.approx(expected)]


def test_conditions_say_which_group_is_m1():
    columns = {"group": list("xyz"), "mean": [1, 2, 3], "sd": [1] * 3, "n": [9] * 3}
    ((job, *_),) = plan_of("order_test", columns, hypothesis="m1 < m2", conditions=["z", "x"]).parts
    assert job.columns["means"].tolist() == [[3, 1]]


@pytest.mark.parametrize(
    ("content", "options", "status"),
    [
        (LONG, {"design": "paired"}, "not_two_conditions"),
        (TRIALS, {"design": "paired"}, "subject_repeats"),
        ("patient,y\na,1\na,2\nb,4", {"null_value": 0}, "subject_repeats"),
        ("id,y\n1,3\n2,5\n3,4\nMean,4\nSD,1", {"null_value": 0}, "summary_row"),
        (
            csv("who,pre,post", [*"abcdefg", "Total"], A, B),
            {**PRE_POST, "design": "paired"},
            "summary_row",
        ),
        ("condition,y\naverage,1\naverage,2\naverage,4\ngood,3\ngood,5", {}, "ok"),
        (
            csv("Chick,group,y", np.repeat(range(6), 2), np.repeat([1, 2], 6), [*A, *B[:4]]),
            {"design": "independent"},
            "subject_repeats",
        ),
        (csv("worker_id,y", PEOPLE * 2, [*A, *B]), {"null_value": 0}, "subject_repeats"),
        ("group,y\nwt,1\nwt,2\nnull,3\nnull,5", {}, "condition_unclear"),
        ("group,y\nwt,1\nwt,2\nnull,3\nnull,5", {"conditions": ["wt", "null"]}, "ok"),
        ("group,count,mean,std\na,9,1,1\nb,9,2,1", {}, "ok"),
        ("y\n0.1\n0.1\n0.1", {"null_value": 0}, "sd_not_positive"),
        ("group,n,m,sd,sem\na,9,1,3,1\nb,9,2,1.02,1.02", {}, "se_conflict"),
    ],
)
def test_a_study_that_does_not_fit_its_design_is_named(content, options, status):
    assert score_file(content, **options)[0]["status"] == [status]


def two_studies(first, second):
    """With the same observations, under these labels."""
    values = np.concatenate([A, B, C][: len(first)])
    labels = np.repeat([*first, *second], 8)
    return csv("study,condition,y", np.repeat([1, 2], len(values)), labels, np.tile(values, 2))


@pytest.mark.parametrize(
    ("first", "second", "analysis", "options"),
    [
        ("ap", "bp", "ttest", {"alternative": "greater"}),
        ("acd", "abc", "order_test", {"hypothesis": "m2 < m1 < m3"}),
    ],
)
def test_another_studys_labels_never_reverse_a_result(first, second, analysis, options):
    content = two_studies(first, second)
    assert score_file(content, analysis, **options)[0]["status"] == ["ok", "order_unclear"]
    named = score_file(content, analysis, conditions=sorted({*first, *second}), **options)[0]
    one, other = named["log_bf10" if analysis == "ttest" else "log_bf_r0"]
    assert one == pytest.approx(other)


@pytest.mark.parametrize(("second", "alternative"), [("bp", "two-sided"), ("pa", "greater")])
def test_the_tables_order_holds_where_it_is_clear_or_does_not_matter(second, alternative):
    scored = score_file(two_studies("ap", second), alternative=alternative)[0]
    assert (scored["status"], scored["t"]) == (["ok"] * 2, pytest.approx([TWO, -TWO]))


@pytest.mark.parametrize("measure", ["log-odds-ratio", "log-risk-ratio", "risk-difference"])
def test_a_total_that_counts_a_trial_without_events_is_found(measure):
    content = "events1,n1,events2,n2\n0,19,0,17\n13,47,9,48\n8,33,11,31\n21,99,20,96"
    assert score_file(content, "meta_analysis", measure=measure)[0]["status"] == ["pooled_total"]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_rounding_noise_is_no_variance(kind):
    values = np.concatenate([A + 1000.1, A + 1000]).astype(kind)
    columns = {"id": PEOPLE * 2, "condition": np.repeat(["a", "b"], 8), "y": values}
    assert [c.status for c in plan_of("ttest", columns, design="paired").problems] == [
        "sd_not_positive"
    ]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (WIDE, PRE_POST, "--design paired or independent"),
        (WIDE, {}, "--conditions A,B"),
        ("group,score,count\na,1,31\na,2,22\nb,1,4\nb,2,10", {}, "how often"),
        (
            "when,y\npre_test,1\npre_test,2\npost_test,2\npost_test,5",
            {"null_value": 0},
            "same subjects",
        ),
        (LONG, {"conditions": ["a", "x"]}, "no 'x', only 'a', 'b', 'c'"),
        (LONG, {"conditions": ["a", "b", "c"]}, "must be two"),
        (LONG, {**AB, "n": 8}, "n: would be ignored"),
        ("condition,y\na,1\nb,2", {"average": True}, "the subject"),
        ("study,condition,y\nNA,a,1\nA,b,2", {}, "'NA' in some cells"),
        ("group,n,m,sd\na,9,1,1\nb,9,2,1", {"design": "paired"}, "sd_diff"),
        ("group,n,m,sd\nbefore,9,1,1\nafter,9,2,1", {}, "same subjects"),
    ],
)
def test_what_is_in_doubt_is_refused(content, options, cause):
    with pytest.raises((TableError, evidax.ArgumentError), match=cause):
        score_file(content, **options)


def test_several_columns_may_name_a_study():
    columns = {"site": list("aaaabbbb"), "wave": [1, 1, 2, 2] * 2, "y": A}
    plan = plan_of("ttest", columns, columns={"study": ["site", "wave"]}, null_value=0)
    assert plan.front.to_pydict() == {"site": list("aabb"), "wave": [1, 2, 1, 2]}
    assert plan.derived["t"] == pytest.approx(stats.ttest_1samp(A.reshape(4, 2), 0, 1).statistic)
