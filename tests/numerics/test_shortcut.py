import jax
import jax.numpy as jnp
import numpy as np
import pytest

from evidax.numerics.shortcut import with_shortcut

pytestmark = pytest.mark.usefixtures("x64")

# The two rules disagree on purpose, so that a value shows which one gave it.
shortcut = with_shortcut(lambda x, y: x * y, lambda x, y: jnp.where(x < 0, jnp.nan, x + y))


@pytest.mark.parametrize("gaps", [0, 0.01, 0.5, 1])
def test_each_gap_and_nothing_else_gets_the_general_rule(gaps):
    x, y = np.random.default_rng(0).random((2, 70, 71))
    x -= gaps
    expected = np.where(x < 0, x * y, x + y)
    assert np.array_equal(shortcut(x, y), expected)
    by_rows = jax.vmap(shortcut, (0, None))(x, y[0])
    assert np.array_equal(by_rows, np.where(x < 0, x * y[0], x + y[0]))


def test_derivatives_are_the_general_rules_and_the_value_is_unchanged():
    value, slopes = jax.value_and_grad(shortcut, (0, 1))(2.0, 3.0)
    assert (value, *slopes) == (5, 3, 2)
    assert jax.hessian(lambda x: shortcut(x, x))(2.0) == 2


def test_no_rows():
    assert shortcut(jnp.zeros((0, 3)), jnp.zeros((0, 3))).shape == (0, 3)
