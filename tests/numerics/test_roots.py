import jax
import jax.numpy as jnp
import numpy as np
import pytest

from evidax.numerics.roots import increasing_root

pytestmark = pytest.mark.usefixtures("x64")


def test_the_root_has_the_derivatives_of_the_implicit_function():
    def cube_root(c):
        return increasing_root(lambda x: x**3 - c, jnp.array(-1e3), jnp.array(1e3))

    derivatives = jax.jit(lambda c: [f(c) for f in (cube_root, jax.hessian(cube_root))])
    assert np.array(derivatives(8.0)) == pytest.approx([2, -2 / 9 / 32], rel=1e-10)


def test_finds_a_jump_between_infinities_and_passes_nan_on():
    def find(jumps):
        return increasing_root(
            lambda x: jnp.sign(x - jumps + 1e-30) * jnp.inf, jnp.zeros(2), jnp.ones(2)
        )

    roots = np.asarray(jax.jit(find)(np.array([0.3, np.nan])))
    assert roots[0] == pytest.approx(0.3, abs=1e-15)
    assert np.isnan(roots[1])
