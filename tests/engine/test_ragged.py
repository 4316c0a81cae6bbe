import jax.numpy as jnp
import numpy as np

from evidax.engine.ragged import RaggedStudies, classes_of_like_size, ragged


def power_sums():
    """A ragged function, and the list that grows each time that it is traced."""
    traces = []

    @ragged((8, 64), shared=("shift",))
    def function(runs, factor, *, shift, powers):
        traces.append(None)
        exponents = jnp.arange(powers)[:, None]
        return (factor * runs.sum(lambda x, y: (x + shift) ** exponents * y)).T

    return function, traces


def test_groups_of_any_size_are_summed_in_order_with_few_compilations():
    rng = np.random.default_rng(0)
    function, traces = power_sums()
    for size in (rng.integers(1, 40, 300), [3], [5, 5], [1, 10_000, 2], rng.integers(1, 9, 70)):
        x, y = rng.uniform(size=(2, np.sum(size)))
        studies, factor = (
            RaggedStudies.consecutive(np.array(size), x, y),
            rng.uniform(size=len(size)),
        )
        sums = np.add.reduceat((x[:, None] + len(size)) ** np.arange(3) * y[:, None], studies.start)
        got = function(studies, factor, shift=float(len(size)), powers=3)
        np.testing.assert_allclose(got, factor[:, None] * sums, rtol=1e-12)
    assert len(traces) <= 4


def test_a_small_group_never_shares_a_call_with_a_large_one():
    size = np.array([10_000, 3, 20, 4, 9000, 23])
    assert [list(size[rows]) for rows in classes_of_like_size(size)] == [
        [3, 4],
        [20, 23],
        [9000, 10_000],
    ]
