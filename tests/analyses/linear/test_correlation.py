import functools

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evidax
from evidax.engine.budgets import SIZES
from tests.oracles.correlation import log_bf_and_gradient
from tests.support import batches, error, log_uniform


@functools.cache
def studies(sign):
    rng = np.random.default_rng(6)
    n = 2 + np.round(log_uniform(rng, 1, 1e9, 40) ** rng.uniform(size=40) ** 2)
    z = np.where(rng.random(40) < 0.6, 3 / np.sqrt(n), 5) * rng.normal(size=40)
    corners = [(r, n, k) for r in (-1 + 1e-12, 0.999) for n in (3, 4, 1e9) for k in (1e-4, 1e3)]
    corners += [(1.4e-7, 3e14, 8e-4), *((r, 12, 1 / 3) for r in (0.55, 0.6, 0.65, 0.7))]  # the seam
    rows = np.vstack([np.c_[np.tanh(z), n, log_uniform(rng, 1e-3, 10, 40)], corners])
    return rows, np.array([log_bf_and_gradient(*row, sign) for row in rows])


@pytest.mark.reference
@pytest.mark.parametrize(("size", "gradient"), [*((s, False) for s in SIZES), (SIZES[-1], True)])
@pytest.mark.parametrize(("alternative", "sign"), [("two-sided", 0), ("less", -1)])
def test_matches_the_oracle_at_every_compiled_size(alternative, sign, size, gradient):
    rows, expected = studies(sign)
    for batch in batches(len(rows), size):
        r, n, scale = rows[batch].T
        result = evidax.correlation(r, n, alternative=alternative, scale=scale, gradient=gradient)
        assert error(result.log_bf10, expected[batch, 0]) < 1e-9
        assert not gradient or error(result.dlog_bf10_dscale, expected[batch, 1]) < 1e-6


@pytest.mark.parametrize(
    ("r", "n", "alternative", "expected"),
    [
        (0.6, 20, "two-sided", 10.633616),
        (0.6, 20, "greater", 21.184785),
        (0.6, 20, "less", 0.08244773),
        (-0.856, 64, "greater", 0.01857124),
    ],
)
def test_reproduces_published_values_also_far_the_other_way(r, n, alternative, expected):
    result = evidax.correlation(r, n, alternative=alternative, scale=1)
    assert result.bf10 == pytest.approx(expected, rel=2e-7)


@given(
    st.floats(-0.999999, 0.999999), st.integers(3, 10**9) | st.integers(3, 50), st.floats(0.01, 5)
)
def test_the_two_sides_average_to_the_two_sided_bayes_factor(r, n, scale):
    both, greater, less = (
        evidax.correlation(r, n, alternative=side, scale=scale).log_bf10
        for side in ("two-sided", "greater", "less")
    )
    assert error(np.logaddexp(greater, less) - np.log(2), both) < 1e-9
    assert (greater - less) * np.sign(r) > -1e-9


@pytest.mark.parametrize("alternative", ["two-sided", "greater"])
def test_a_narrow_priors_gradient_is_right_where_it_changes_sign(alternative):
    r, n, scale = 0.010533167357772112, 1488139598, 0.00022153442847506626
    with mpmath.workdps(40):

        def log_bf(scale):
            a, m, z = 1 / scale, mpmath.mpf(n - 1) / 2, mpmath.mpf(r) ** 2
            series = mpmath.hyp2f1(a + 0.5, a + 0.5, a + 0.5 + m, z)
            at_zero = mpmath.beta(a + 0.5, m) / mpmath.beta(a, m)
            return mpmath.log(at_zero * series) + (a + 0.5 - m) * mpmath.log1p(-z)

        expected = float(mpmath.diff(log_bf, scale))  # the other side adds nothing at this n
    result = evidax.correlation(r, n, alternative=alternative, scale=scale, gradient=True)
    assert error(result.dlog_bf10_dscale, expected) < 1e-6


def test_bad_rows_are_named():
    with pytest.warns(evidax.StatusWarning, match="3 of 4"):
        result = evidax.correlation([0.3, -1, 1.1, 0.3], [20, 20, 20, 2])
    assert list(result.status) == ["ok", "no_variance", "r_too_large", "n_too_small"]
