"""What every analysis gets from the spine, shown on the t test."""

import dataclasses
import inspect
import pickle
import subprocess
import sys

import jax
import numpy as np
import pytest

import evidax
from evidax.engine.screening import score_block
from evidax.spec.evidence import category, format_from_log
from evidax.spec.jobs import Scores
from tests.load.studies import MAKERS, random_job


def test_scalars_give_scalars_and_arrays_broadcast():
    one = evidax.ttest(2, 20)
    assert isinstance(one.log_bf10, float)
    assert (one.status, one.dlog_bf10_dscale) == ("ok", None)
    grid = evidax.ttest([[2], [3]], 20, prior=evidax.Cauchy([2**-0.5, 1, 2]))
    assert grid.log_bf10.shape == grid.status.shape == (2, 3)
    assert grid.log_bf10[0, 0] == one.log_bf10
    assert evidax.ttest([], 20).log_bf10.shape == (0,)


def test_no_length_compiles_again(caplog):
    for rows in (1, 50, 2000, 70_000):
        evidax.ttest(np.ones(rows), 20)
    with jax.log_compiles():
        for rows in (2, 63, 65, 777, 2049, 12_345, 65_535):
            assert evidax.ttest(np.ones(rows), 20).ok.all()
    assert "Compiling" not in caplog.text


def test_results_are_read_only_and_can_be_pickled():
    result = evidax.ttest([2, 3], 20)
    with pytest.raises(ValueError, match="read-only"):
        result.log_bf10[0] = 0
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert pickle.loads(pickle.dumps(evidax.ttest)) is evidax.ttest
    assert inspect.signature(evidax.ttest).return_annotation is evidax.TTestResult


def test_masked_and_none_values_are_missing():
    with pytest.warns(evidax.StatusWarning):
        result = evidax.ttest(np.ma.masked_equal([1, -99, 2], -99), [20, 20, None])
    assert list(result.status) == ["ok", "t_missing", "n1_missing"]


@pytest.mark.parametrize(
    ("arguments", "argument"),
    [
        ({"t": [1, 2, 3], "n1": [5, 6]}, "n1"),
        ({"t": "large", "n1": 5}, "t"),
        ({"t": 1j, "n1": 5}, "t"),
        ({"t": 1, "n1": 5, "alternative": "bigger"}, "alternative"),
        ({"t": 1, "n1": 5, "prior": 0.7}, "prior"),
    ],
)
def test_a_mistake_in_the_call_raises(arguments, argument):
    with pytest.raises(evidax.ArgumentError) as caught:
        evidax.ttest(**arguments)
    assert caught.value.argument == argument


def test_a_traced_value_is_sent_to_the_kernels():
    with pytest.raises(evidax.ArgumentError, match=r"scale: .* use evidax\.kernels"):
        jax.grad(lambda scale: evidax.ttest(2, 20, prior=evidax.Cauchy(scale)).log_bf10)(0.7)


def test_options_that_are_equal_but_of_another_type_are_checked_again():
    assert evidax.ttest(2, 20, chains=1).options is evidax.ttest(3, 30, chains=1).options
    with pytest.raises(evidax.ArgumentError, match="chains"):
        evidax.ttest(2, 20, chains=1.0)


@pytest.mark.parametrize("name", MAKERS)
def test_a_column_that_all_rows_share_is_checked_like_its_copies(name):
    job = random_job(name, np.random.default_rng(0), 3)

    def problems(column, values):
        changed = dataclasses.replace(job, columns={**job.columns, column: values})
        main = next(iter(job.analysis.result.outputs()))
        scores = score_block(
            changed, lambda c, _: Scores({main: np.zeros(len(c.get("size", c[first])))})
        )
        return {cause: rows.tolist() for cause, rows in scores.problems.items()}

    first, found = next(iter(job.columns)), 0
    for column, values in job.columns.items():
        for value in (values[0], 0.5, 1, 1e300, np.nan):
            shared = np.broadcast_to(np.asarray(value, float), values.shape)
            assert problems(column, shared) == problems(column, shared.copy()), (column, value)
            found += bool(problems(column, shared))
    assert found


def test_calling_the_library_changes_no_jax_setting():
    code = (
        "import jax; before = dict(jax.config.values)\n"
        "import evidax; evidax.ttest(2, 20); evidax.kernels.ttest\n"
        "assert dict(jax.config.values) == before"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_bayes_factors_in_digits_and_words():
    assert format_from_log(1000 * np.log(10) + np.log(2.5)) == "2.500e+1000"
    assert format_from_log(-1000 * np.log(10) - 1e-9) == "1.000e-1000"
    assert [category(np.log(b)) for b in (5, 1 / 200, 1)] == [
        "moderate for H1",
        "extreme for H0",
        "none",
    ]


def test_a_printed_result_shows_each_bayes_factor_under_its_log():
    lines = repr(evidax.restrict([np.log(6), 1000 * np.log(10)], 0.75, measure="log-bf"))
    assert "log_bf_r0" in lines.splitlines()[2]
    assert lines.splitlines()[3].split() == ["bf_r0", "[9", "1.50000e+1000]"]
    assert "\n  bf10      2428.06\n" in repr(evidax.ttest(6, 20, prior=evidax.Cauchy(0.707)))


def test_threads_may_be_the_first_to_use_different_analyses():
    code = """
import sys
from concurrent.futures import ThreadPoolExecutor
from evidax import analyses
from evidax.engine import running
sys.setswitchinterval(1e-5)
names = "lr_normal", "ttest", "meta_counts", "meta_analysis", "anova"
jobs = [analyses.known_answers(name)[0].job for name in names]
print(len(set(ThreadPoolExecutor(len(jobs)).map(running.scorer_of, jobs))))
"""
    assert int(subprocess.check_output([sys.executable, "-c", code])) == 5
