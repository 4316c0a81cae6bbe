import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evidax
from evidax.engine.batching import SIZES
from tests.oracles.jzs import log_bf_and_gradient
from tests.support import batches, error, log_uniform, reference_table

REFERENCE = reference_table("ttest.csv")
EXPECTED = {
    "two-sided": ("log_bf10", "dscale"),
    "greater": ("log_bf_greater", "dscale_greater"),
    "less": ("log_bf_less", "dscale_less"),
}

ts = st.floats(-1e4, 1e4) | st.floats(-6, 6)
sizes = st.integers(2, 10**9) | st.integers(2, 100)
studies = st.tuples(ts, sizes, st.just(0) | sizes, st.floats(1e-3, 100) | st.floats(0.1, 2))


def score(t, n1, n2, scale, alternative="two-sided", gradient=True):
    prior = evidax.Cauchy(scale)
    return evidax.ttest(t, n1, n2, prior=prior, alternative=alternative, gradient=gradient)


@pytest.mark.reference
@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("alternative", EXPECTED)
def test_matches_the_reference_at_every_compiled_size(alternative, size, gradient):
    value, slope = EXPECTED[alternative]
    for rows in (REFERENCE[batch] for batch in batches(len(REFERENCE), size)):
        n2 = np.maximum(rows["n2"], 0)  # an empty cell is read as −1
        result = score(rows["t"], rows["n1"], n2, rows["scale"], alternative, gradient)
        assert error(result.log_bf10, rows[value]) < 1e-8
        assert not gradient or error(result.dlog_bf10_dscale, rows[slope]) < 1e-6


def test_reproduces_table_1_of_morey_and_wagenmakers():
    t = [0.11, -1.57, -0.29]
    assert evidax.ttest(t, 50).bf10 == pytest.approx([0.1547, 0.4835, 0.1601], abs=5e-5)
    greater = evidax.ttest(t, 50, alternative="greater")
    assert greater.bf10 == pytest.approx([0.1679, 0.0640, 0.1247], abs=5e-5)


def test_is_exact_where_the_data_point_the_other_way():
    assert evidax.ttest(6, 20, alternative="less").bf10 == pytest.approx(0.0530745, abs=5e-8)


@pytest.mark.reference
@pytest.mark.parametrize(("alternative", "sign"), [("two-sided", 0), ("greater", 1)])
def test_matches_the_oracle_around_the_seams_and_beyond_the_domain(alternative, sign):
    rng = np.random.default_rng(1)
    n = np.round(np.concatenate([log_uniform(rng, 2, 100, 300), log_uniform(rng, 2, 1e15, 100)]))
    seams = rng.choice([-1, 1], 300) * np.sqrt(log_uniform(rng, 0.3, 30, 300) * (n[:300] - 1))
    t = np.concatenate([seams, log_uniform(rng, 1e-8, 1e20, 100)])
    near = np.sqrt(2 * log_uniform(rng, 1, 50, 300) / n[:300])
    scale = np.concatenate([near, log_uniform(rng, 1e-6, 1e6, 100)])
    expected = np.array([log_bf_and_gradient(*row, sign) for row in np.c_[t, n, 0 * n, scale]])
    result = score(t, n, 0, scale, alternative)
    assert error(result.log_bf10, expected[:, 0]) < 1e-8
    assert error(result.dlog_bf10_dscale, expected[:, 1]) < 1e-6


@given(studies)
def test_the_two_sides_average_to_the_two_sided_bayes_factor(study):
    both, greater, less = (score(*study, side).log_bf10 for side in EXPECTED)
    assert error(np.logaddexp(greater, less) - np.log(2), both) < 1e-9


@given(studies)
def test_flipping_the_sign_of_t_swaps_the_sides(study):
    t, *rest = study
    assert score(t, *rest).log_bf10 == score(-t, *rest).log_bf10
    assert score(t, *rest, "greater").log_bf10 == score(-t, *rest, "less").log_bf10


@given(studies)
def test_evidence_grows_with_t(study):
    t = np.geomspace(1e-2, 1e4, 180)
    for values, side in ((t, "two-sided"), (np.concatenate([-t[::-1], [0], t]), "greater")):
        assert np.diff(score(values, *study[1:], side).log_bf10).min() > -1e-9


@given(st.lists(studies, min_size=1, max_size=8), st.sampled_from([1, 100, 2000]))
def test_a_row_does_not_depend_on_its_batch(batch, copies):
    together = score(*np.tile(np.array(batch, float), (copies, 1)).T, "less")
    alone = [score(*study, "less").log_bf10 for study in batch]
    assert error(together.log_bf10, np.tile(alone, copies)) < 1e-12


@pytest.mark.parametrize(
    ("column", "value", "status"),
    [
        (0, np.nan, "t_missing"),
        (0, np.inf, "t_too_large"),
        (1, 1, "n1_too_small"),
        (2, np.nan, "n2_missing"),
        (2, 1, "n2_below_2"),
        (2, -3, "n2_too_small"),
        (3, 0, "scale_too_small"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(column, value, status):
    rows = np.tile([2.0, 20, 25, 1], (3, 1))
    rows[1, column] = value
    with pytest.warns(evidax.StatusWarning, match=f"1 of 3 .*{status}") as caught:
        result = score(*rows.T)
    assert len(caught) == 1
    assert list(result.status) == ["ok", status, "ok"]
    assert np.isnan([result.log_bf10[1], result.dlog_bf10_dscale[1]]).all()
    assert (result.log_bf10[result.ok] == score(2, 20, 25, 1).log_bf10).all()
