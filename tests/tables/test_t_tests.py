import numpy as np
import pytest
from scipy import stats

import evidax
from evidax.tables import TableError
from tests.tables.helpers import plan_of, score_file

A, B = np.array([5.1, 6.3, 4.8, 7.2, 6.6, 5.9]), np.array([4.2, 5.9, 4.1, 5.8, 6.7, 4.4])
TWO, PAIRED, ONE = stats.ttest_ind(A, B), stats.ttest_rel(A, B), stats.ttest_1samp(A, 5)
MEANS = f"{A.mean()},{A.std(ddof=1)},{B.mean()},{B.std(ddof=1)}"
D = TWO.statistic / 3**0.5
LONG = "subject,condition,score\n" + "".join(
    f"{i},{name},{x}\n" for name, values in (("z", A), ("a", B)) for i, x in enumerate(values)
)
HEDGES = 0.922745608  # the correction at 10 df, from Hedges (1981)


@pytest.mark.parametrize(
    ("content", "options", "test"),
    [
        (f"t_value,n_1,n_2,N\n{TWO.statistic},6,6,12", {}, TWO),
        (f"m1i,sd1i,m2i,sd2i,n1i,n2i\n{MEANS},6,6", {}, TWO),
        (f"mean.e,sd.e,mean.c,sd.c,n.e,n.c\n{MEANS},6,6", {}, TWO),
        (f"Cohen's d,n1,n2\n{D},6,6", {}, TWO),
        (f"g,n1,n2\n{D * HEDGES},6,6", {}, TWO),
        (f"p,direction,n1,n2\n{TWO.pvalue},+,6,6", {}, TWO),
        (f"F,df1,df2,sign,n1,n2\n{TWO.statistic**2},1,10,positive,6,6", {}, TWO),
        (f'result,direction,n1,n2\n"F(1, 10) = {TWO.statistic**2}, p = .2",1,6,6', {}, TWO),
        (f"Mine,n1,n2\n{TWO.statistic},6,6", {"columns": {"t": "mine"}}, TWO),
        (LONG, {"design": "independent"}, TWO),
        (LONG, {"design": "paired"}, PAIRED),
        (f"t,design\nt(5) = {PAIRED.statistic},Paired Samples T-Test", {}, PAIRED),
        (f"t,df,n1,n2\n{PAIRED.statistic},5,6,6", {}, PAIRED),
        (f"t,n1,n2\n{PAIRED.statistic},6,6", {"design": "paired"}, PAIRED),
        (f"d_z,n\n{PAIRED.statistic / 6**0.5},6", {}, PAIRED),
        (f"m1,sd1,m2,sd2,n,r,design\n{MEANS},6,{np.corrcoef(A, B)[0, 1]},within", {}, PAIRED),
        (f"m1,sd1,m2,sd2,n,sd_diff\n{MEANS},6,{(A - B).std(ddof=1)}", {}, PAIRED),
        (f"m1,sd1,m2,sd2,n,dz,design\n{MEANS},6,{PAIRED.statistic / 6**0.5},paired", {}, PAIRED),
        (f"p,alternative,sign,n1,n2\n{TWO.pvalue / 2},greater,+,6,6", {}, TWO),
        (f"t,n1,n2,test\n{TWO.statistic}**,6,6,Stroop", {}, TWO),
        (f"t,N,N\n{TWO.statistic},6,6", {"columns": {"n1": "#2", "n2": "#3"}}, TWO),
        (f"M,SD,N\n{A.mean()},{A.std(ddof=1)},6", {"null_value": 5}, ONE),
        (f'result,n1,n2\n"t\xa0=\xa0{TWO.statistic}, df = 10, p-value = 0.2",6,6', {}, TWO),
        (f'result,sign,n1,n2\n"F = {TWO.statistic**2}, df = 1, 10",+,6,6', {}, TWO),
        ("y\n" + "\n".join(map(str, A)), {"null_value": 5}, ONE),
    ],
    ids=lambda value: value.partition("\n")[0] if isinstance(value, str) else "",
)
def test_what_papers_report_gives_the_test_of_the_raw_data(content, options, test):
    table, _ = score_file(content, alternative="greater", **options)
    expected = evidax.ttest(test.statistic, 6, 6 * (test is TWO), alternative="greater")
    assert table["log_bf10"] == [pytest.approx(expected.log_bf10, abs=1e-7)]


@pytest.mark.parametrize(
    ("header", "row", "status"),
    [
        ("t,df", "2,20", "design_missing"),
        ("t,df,n1,n2", "2,35.6,20,20", "welch_df"),
        ("t,n1,n2,design", "2,20,20,Welch's t-test", "welch_df"),
        ("t,df,n1,n2", "2,30,20,20", "df_mismatch"),
        ("t,df,n", "2,38,40", "n2_missing"),
        ("t,n1,n2,design", "2,20,,between", "n2_missing"),
        ("t,n1,n2", "2,20,twenty", "n2_unreadable"),
        ("t,n,design", "2,20,mixed", "design_unknown"),
        ("t,n1,n2,test", "2,20,20,paired", "design_conflict"),
        ("t,n1,n2,paired", "2,20,20,TRUE", "design_conflict"),
        ("t,n,type", "2,40,independent", "design_conflict"),
        ("t,df,n1,n2,Test", "2,38,20,20,Welch", "welch_df"),
        ("p,n,sign,Test", ".04,20,+,Wilcoxon", "not_a_t_test"),
        ("Statistic,p,n,sign", "120,.04,20,+", "statistic_unnamed"),
        ("p,n,sign,tails", ".04,20,+,?", "tails_unknown"),
        ("result,n", "t(19) = 2; t(19) = 4,20", "several_reports"),
        ("result,df,n", "t(19) = 2,30,20", "df_mismatch"),
        ("F,df,design,sign", "4,1,paired,+", "df_unclear"),
        ("t,N,n1", "2,40,20", "n2_missing"),
        ("t,total_n,n2", "2,40,20", "n1_missing"),
        ("subject,y", "NA,2", "subject_missing"),
        ("t,n", "2,20.5", "n_not_whole"),
        ("t,n", "NA,20", "t_missing"),
        ("t,n", "t < 1,20", "t_not_exact"),
        ("t,n", "<1,20", "t_not_exact"),
        ("p,n,direction", "< .05,20,+", "p_not_exact"),
        ("p,n", ".05,20", "unsigned"),
        ("F,n", "4,20", "unsigned"),
        ("|t|,n", "2,20", "unsigned"),
        ("t,n,direction", "-2,20,+", "direction_conflict"),
        ("t,n,direction", '"F(2, 19) = 4",20,+', "f_not_one_df"),
        ("d,n,design", "0.5,20,paired", "paired_needs_correlation"),
        ("m1,sd1,m2,sd2,n,design", "1,1,2,1,20,paired", "paired_needs_correlation"),
        ("d,n", "0.5,20", "design_missing"),
        ("m1,sd1,m2,sd2,n1,n2", "1,0,2,1,20,20", "sd_not_positive"),
        ("result,n1,n2", '"t = 2, df = 35.6",20,20', "welch_df"),
        ("result,n1,n2", "Welch t(38) = 2,20,20", "welch_df"),
        ("result,n,sign", '"F = 4, df = 2, 57",60,+', "f_not_one_df"),
        ("result,df1,n,sign", "F = 4,2,60,+", "f_not_one_df"),
        ("statistic,n", "2,20", "statistic_unnamed"),
        ("t,N,n_c", "2,40,20", "n_unclear"),
        ("t,n_old,n_young,N", "2,20,20,40", "n_unclear"),
        ("t,n1,n2,design", "2,20,20,non-independent", "design_unknown"),
        ("t,n,prior_scale", "2,20,0", "scale_too_small"),
    ],
)
def test_a_row_that_would_need_a_guess_is_named_for_what_it_is(header, row, status):
    table, summary = score_file(f"{header}\n{row}\n", alternative="less")
    assert table["status"] == [status]
    assert np.isnan(table["log_bf10"]).all()
    assert f"1 {status}" in summary


def test_designs_and_kinds_of_report_mix_in_one_file():
    content = "design,t,d,n1,n2\nbetween,2,,20,20\nWithin,2,,20,20\none sample,,0.5,16,\n"
    table, summary = score_file(content, scale=1)
    expected = evidax.ttest(2, [20, 20, 16], [20, 0, 0], prior=evidax.Cauchy(1))
    assert table["log_bf10"] == pytest.approx(expected.log_bf10)
    assert "Design: paired (1 row)" in summary
    assert "scale 1 " in summary


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (LONG, "--design"),
        ("design,condition,y\npaired,a,1\npaired,b,2", "'design' is not read"),
        ("mean,sd,n\n1,1,20", "--null-value"),
        ("t,n,scale\n2,20,0.5", "prior_scale"),
        ("condition,y\npre,1\npre,2\npost,2\npost,4", "same subjects"),
        ("t,N,N.1\n2,20,20", "'N' and 'N.1'.*n1 and n2"),
        ("t,N...2,N...3\n2,20,20", "could both be n"),
        ("d',n1,n2\n2,20,20", "no column for t"),
    ],
)
def test_a_table_that_would_need_a_guess_is_refused(content, cause):
    with pytest.raises(TableError, match=cause):
        score_file(content)


def test_two_conditions_are_not_one_sample():
    with pytest.raises(TableError, match="has one sample"):
        score_file(LONG, design="one-sample", null_value=0)


def test_an_input_column_with_a_result_s_name_is_kept():
    table, _ = score_file("status,t,n\npublished,2,20\n")
    assert (table["status_input"], table["status"]) == (["published"], ["ok"])


@pytest.mark.parametrize(
    ("content", "options", "doubt"),
    [
        ("t,m1,m2,n1,n2\n2,1,2,20,20", {"alternative": "greater"}, "sign of t differs"),
        ("t,n,alternative\n2,20,greater", {}, "report a one-sided test"),
        ("result,n\nF = 4,20", {}, "one numerator df"),
        ("t;n\n1.96;20\n2,315;20", {}, "over a thousand"),
    ],
)
def test_what_may_have_been_meant_otherwise_gets_a_note(content, options, doubt):
    assert doubt in score_file(content, **options)[1]


def test_welch_s_test_is_flagged_also_where_no_design_is_needed():
    plan = plan_of("lr_normal", {"t": [2], "df": [38], "design": ["Welch"]})
    assert [cause.status for cause in plan.problems] == ["welch_df"]


def test_a_direction_gives_a_correlation_its_sign():
    columns = {"r": [0.3, 0.3, 0.3], "n": [50] * 3, "direction": ["-", "+", ""]}
    job = plan_of("correlation", columns, alternative="greater").parts[0].job
    np.testing.assert_equal(job.columns["r"], [-0.3, 0.3, np.nan])
    job = plan_of("meta_analysis", columns).parts[0].job
    np.testing.assert_equal(job.columns["effect"], np.arctanh([-0.3, 0.3, np.nan]))


def test_a_df_is_neither_taken_for_the_dimension_nor_passed_over():
    columns = {"chi2": [7], "df": [3]}
    with pytest.raises(TableError, match="dimension=df"):
        plan_of("lr_asymptotic", columns)
    for header, dimension in (("df", 3), ("", 1)):
        plan = plan_of("lr_asymptotic", columns, columns={"dimension": header})
        assert plan.parts[0].job.columns["dimension"] == dimension
