"""Tables of factorial designs, of counts, and of raw data for correlations and regressions."""

import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import evidax
from evidax.tables import Scorer, readable
from evidax.tables.errors import TableError
from evidax.tables.numbers import Notation
from evidax.tables.requests import make_request
from evidax.tables.scoring import run_here, score_batches
from evidax.tables.summary import Summary
from tests.oracles.factorial import simulate
from tests.tables.helpers import read_file, score_file

VALUE, FACTORS, SUBJECT = simulate(np.random.default_rng(2), 6, (), (2, 3))
LONG = pd.DataFrame({"participant": SUBJECT, **FACTORS, "y": VALUE})
WIDE = pd.DataFrame(VALUE.reshape(6, 6), columns=[f"rt_a{a}_b{b}" for a in "12" for b in "123"])
CELLS = "a,b,mean,sd,n\nx,u,1,1,9\nx,v,2,1,9\ny,u,1.5,1,9\ny,v,4,2,9"
COUNTS = "arm,result,count\ndrug,well,30\ndrug,ill,20\nnone,well,18\nnone,ill,32"
AB = {"factors": ["a", "b"]}
RAW = pd.DataFrame(np.random.default_rng(0).normal(size=(24, 3)), columns=[*"uvw"]).assign(
    study=[1, 2] * 12
)


def text(frame):
    return frame.to_csv(index=False)


def test_long_and_wide_form_give_the_librarys_result():
    expected = evidax.factorial_anova(VALUE, FACTORS, subject=SUBJECT).log_bf_inclusion[2]
    wide = {"conditions": [*WIDE.columns[::-1]], "within": ["a", "b"]}
    for frame, options in ((WIDE, wide), (LONG, AB), (pd.concat([LONG, LONG]), AB)):
        output, summary = score_file(text(frame), "factorial_anova", **options)
        assert output["log_bf_inclusion_a:b"] == pytest.approx([expected])
        assert "'b' is within subjects" in summary
        assert ("Trials were averaged" in summary) == (len(frame) > len(LONG))
        assert "bias" not in summary


def job_of(frame, analysis="factorial_anova", **options):
    return read_file(text(frame), analysis, **options)[1].parts[0].job


def test_groups_that_each_number_their_subjects_are_kept_apart():
    two = pd.concat([LONG.assign(group="g"), LONG.assign(group="h")])
    long = job_of(two, factors=["group", "a", "b"], within=["a", "b"])
    rows = pd.concat([WIDE.assign(group=name, id=range(6)) for name in "gh"])
    wide = job_of(rows, factors="group", conditions=[*WIDE.columns], within=["a", "b"])
    assert [len(set(job.columns["subject"])) for job in (long, wide)] == [12, 12]


def test_a_forgotten_subject_column_is_noticed_when_trials_are_lost():
    trials = pd.concat([LONG] * 15).rename(columns={"participant": "Vpn"})
    with pytest.raises(TableError, match="--subject Vpn"):
        job_of(trials.sample(frac=0.9, random_state=0).assign(y=lambda t: t.y + 0.001), **AB)


@pytest.mark.parametrize(
    ("table", "analysis", "options", "status"),
    [
        (
            "arm,yes,no,size\nx,30,20,50\ny,18,32,50",
            "contingency",
            {"conditions": ["yes", "no", "size"]},
            "summary_row",
        ),
        ("arm,yes,N\nx,30,50\ny,18,50", "contingency", {"conditions": ["yes", "N"]}, "summary_row"),
        (
            COUNTS.replace("count", "patients"),
            "contingency",
            {"factors": ["arm", "result"]},
            "counts_unnamed",
        ),
        (
            text(RAW.drop(columns="study").assign(subject=[*range(12)] * 2)),
            "regression",
            {"response": "u", "predictors": "v"},
            "subject_repeats",
        ),
    ],
    ids=["a column of sums", "sizes", "an unknown header for counts", "repeated subjects"],
)
def test_what_would_be_counted_wrongly_gets_a_status(table, analysis, options, status):
    assert [cause.status for cause in read_file(table, analysis, **options)[1].problems] == [status]


def test_a_crosstab_with_its_margins_gets_a_status():
    with pytest.warns(evidax.StatusWarning, match="counts_with_totals"):
        evidax.contingency(pd.crosstab(LONG.a, LONG.b, margins=True))


def test_an_order_is_graded_against_the_full_model():
    request = make_request("factorial_anova", {**AB, "hypothesis": "a1 < a2"})
    ((table, scored),) = score_batches(request, [pa.table(LONG)], Notation(), run_here, Summary())
    headers = [column.header for column in readable.columns(table, scored)]
    graded = [before for before, own in itertools.pairwise(headers) if own == "evidence"]
    assert [name[:5] for name in graded if "inclusion" not in name] == ["bf_re"]


def test_cells_and_their_anova_table_agree():
    cells = score_file(CELLS, "factorial_anova", **AB)[0]
    table = (
        ",Df,Sum Sq\na,1,14.0625\nb,1,27.5625\na * b,1,5.0625\nResiduals,32,56\nTotal,35,102.6875"
    )
    from_table = score_file(table, "factorial_from_f", design="independent")[0]
    for name in ("log_bf_models_a + b", "log_bf_inclusion_a:b"):
        assert cells[name] == pytest.approx(from_table[name])


def test_anova_tables_with_the_same_lines_are_each_judged_alone():
    studies = [(4, 8, 18), (4, 30, 18), (9, 18, 38), (4, 8, "")]
    tables = [f"{i},a,1,{ms},{f}\n{i},Error,{df},2," for i, (f, ms, df) in enumerate(studies)]
    content = "\n".join(["study,term,df,MS,F", *tables])
    scored = score_file(content, "factorial_from_f", design="independent")[0]
    assert scored["status"] == ["ok", "f_conflict", "ok", "df_mismatch"]
    expected = evidax.anova_from_f([4, 9], 2, [10, 20]).log_bf10
    assert scored["log_bf_inclusion_a"][::2] == pytest.approx(expected)


@pytest.mark.parametrize(
    "table",
    [
        "source,df,MS,F\nsubjects,9,7,\na,1,,4\nError(a),9,2,\nb,2,,5\nError(b),18,3,\n"
        "a x b,2,,6\nError(a x b),18,1,",
        "effect,df1,df2,F,MSE\nsubject,,9,,7\na,1,9,4,2\nb,2,18,5,3\nb:a,2,18,6,1",
    ],
)
def test_each_term_is_given_its_own_error(table):
    job = read_file(table, "factorial_from_f", within=["a", "b"])[1].parts[0].job
    got = [job.columns[name][0].tolist() for name in ("f", "mse", "n")]
    assert got == [[4, 5, 6], [7, 2, 3, 1], 10]
    with pytest.raises(TableError, match="--within"):
        read_file(table, "factorial_from_f", design="independent")


@pytest.mark.parametrize(
    ("table", "analysis", "options", "message"),
    [
        (text(LONG.drop(10)), "factorial_anova", AB, "subject '1' has no observation at a = a2"),
        (text(LONG.assign(y=LONG.y.where(LONG.b != "b3"))), "factorial_anova", AB, "empty_cell"),
        (text(LONG.assign(y=np.nan)), "factorial_anova", AB, "value_missing"),
        (CELLS.rpartition("\n")[0], "factorial_anova", AB, "no observation at a = y, b = v"),
        (CELLS + "\nTotal,u,1,1,18\nTotal,v,3,2,18", "factorial_anova", AB, "summary_row"),
        (CELLS.replace("y,v", "Y,v"), "factorial_anova", AB, "level_unclear"),
        (text(LONG[LONG.a == "a1"]), "anova", {"columns": {"condition": "b"}}, "command factorial"),
        (
            "g,y,n\na,1,2\nb,3,4\nTotal,4,6",
            "contingency",
            {"conditions": ["y", "n"]},
            "summary_row",
        ),
        (COUNTS + "\nnone,ill,1", "contingency", {"factors": ["arm", "result"]}, "cell_repeats"),
        ("id,a,b\n1,x,u\n1,y,v\n2,x,v", "contingency", AB, "subject_repeats"),
        ("a,b,c,d,n1\n1,2,3,4,5", "contingency", {}, "n_conflict"),
        ("u,v\n1,2\n1,3\n1,5", "correlation", {}, "no_variance"),
        ("subject,u,v\n1,1,2\n1,2,3\n2,4,5", "correlation", {}, "subject_repeats"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_study_that_does_not_fit_gets_its_cause(table, analysis, options, message):
    output, summary = score_file(table, analysis, **options)
    assert message in summary
    assert output["status"] != ["ok"]


@pytest.mark.parametrize(
    ("table", "analysis", "options", "message"),
    [
        (text(LONG), "factorial_anova", {}, "--factors"),
        (text(LONG.rename(columns={"participant": "who"})), "factorial_anova", AB, "--subject who"),
        (text(LONG), "factorial_anova", {**AB, "within": "c"}, "names some of --factors"),
        (
            CELLS.replace("u,", "pre,").replace("v,", "post,"),
            "factorial_anova",
            AB,
            "same subjects",
        ),
        ("term,df1,df2,F\na,1,20,4", "factorial_from_f", {}, "--design independent"),
        ("r2,n,predictors\n.2,50,2", "regression", {"posterior": True}, "needs raw data"),
        ("rho,n\n.2,50\n.3,40\n.1,20", "correlation", {}, "--variables"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_is_in_doubt_is_refused(table, analysis, options, message):
    with pytest.raises((TableError, evidax.ArgumentError), match=message):
        read_file(table, analysis, **options)


def test_every_form_of_a_contingency_table():
    rows = [row.split(",") for row in COUNTS.splitlines()[1:]]
    observations = "arm,result\n" + "".join(f"{a},{b}\n" * int(n) for a, b, n in rows)
    by_labels = {"factors": ["arm", "result"], "first": ["drug", "well"]}
    for table, options in (
        (COUNTS, by_labels),
        (observations, by_labels),
        ("arm,ill,well\ndrug,20,30\nnone,32,18", {"conditions": ["well", "ill"]}),
        ("a,b,c,d\n30,20,18,32", {}),
        ("events1,n1,events2,n2\n30,50,18,50", {}),
    ):
        job = read_file(table, "contingency", **options)[1].parts[0].job
        assert job.columns["counts"].tolist() == [[[30, 20], [18, 32]]]


def test_all_pairs_of_each_study_with_their_own_complete_rows():
    frame = RAW.assign(u=RAW.u.drop(0))
    output = score_file(text(frame), "correlation")[0]
    assert [*zip(output["x"], output["y"], strict=True)] == [("u", "v"), ("u", "w"), ("v", "w")] * 2
    r = [
        own[[*"uvw"]].corr().to_numpy()[np.triu_indices(3, 1)] for _, own in frame.groupby("study")
    ]
    expected = evidax.correlation(np.ravel(r), [11, 11, 12, 12, 12, 12])
    assert output["log_bf10"] == pytest.approx(expected.log_bf10)


def test_raw_data_for_a_regression_give_a_row_for_each_predictor_and_model():
    own = RAW[RAW.study == 1]
    output = score_file(text(own), "regression", response="u", predictors=["v", "w"])[0]
    result = evidax.regression_from_data(own.u, own[["v", "w"]])
    assert output["kind"] == ["inclusion"] * 2 + ["model"] * 3
    expected = [*result.log_bf_inclusion, *sorted(result.log_bf_models, reverse=True)]
    assert output["log_bf10"] == pytest.approx(expected)
    assert output["terms"][2] == result.models[result.log_bf_models.argmax()]


@pytest.mark.parametrize(
    ("frame", "scorer"),
    [
        (
            pd.concat([LONG.assign(study=s) for s in "pq"], ignore_index=True),
            Scorer("factorial_anova", **AB),
        ),
        (RAW, Scorer("correlation")),
        (RAW, Scorer("regression", response="u", predictors=["v", "w"])),
    ],
)
def test_dask_gives_the_same_rows(frame, scorer):
    got = scorer(dd.from_pandas(frame, 3)).compute(scheduler="synchronous")
    pd.testing.assert_frame_equal(got.reset_index(drop=True), scorer(frame), check_dtype=False)


def test_the_figure_of_models_ranks_them():
    result = evidax.factorial_anova(VALUE, FACTORS, subject=SUBJECT)
    (ax,) = evidax.plots.models(LONG, "factorial_anova", **AB).axes
    logs = dict(zip((*result.models, "null"), [*result.log_bf_models, 0], strict=True))
    assert [label.get_text() for label in ax.get_yticklabels()] == sorted(logs, key=logs.get)[::-1]


@pytest.mark.slow
def test_the_figure_of_means_has_a_line_for_each_level_of_the_last_factor():
    data = simulate(np.random.default_rng(5), [5, 9, 3, 7], (2, 2))[:2]
    (ax,) = evidax.plots.means(evidax.factorial_anova, *data).axes
    medians = evidax.factorial_anova(*data, posterior=True).mean_median[:4].reshape(2, 2)
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], medians.T)
