"""Integrals of e^(−hy)·f(y) over y > 0, for a smooth f with features on many scales."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from evidax.numerics.elementary import log

# The trapezoid rule in log y converges like exp(−π²/step): this step gives about 1e-13.
_STEP = 0.3
_LARGEST_EXPONENT = 40.0  # the rule starts where hy is this large
_MARGIN = 2.0  # how far past f's last feature, in log y, the nodes begin to spread out
_SPREAD = 3.5  # the spreading nodes end at a factor exp(−e^3.5), or 4e-15
_NODES_PER_PASS = 4  # one pass over the rows serves this many nodes


def laplace(f: Callable[[Array], Array], h: Array, flat_below: Array) -> Array:
    """∫₀^∞ e^(−hy) f(y) dy, elementwise, where f varies little for y < `flat_below`.

    The loop is as long as the widest row needs, so reverse mode needs `elementwise`. It runs
    over nodes, with the rows as its vector: jax 0.10.2 miscompiles, on CPU and from 4,096 rows
    on, the form that broadcasts nodes against rows and sums.
    """
    start = lax.stop_gradient(log(_LARGEST_EXPONENT / h))
    bend = lax.stop_gradient(log(jnp.minimum(flat_below, 1 / h))) - _MARGIN
    nodes = jnp.max(jnp.nan_to_num(start - bend + _SPREAD), initial=0) / _STEP

    def add_nodes(state: tuple[Array, Array]) -> tuple[Array, Array]:
        first, total = state
        for offset in range(_NODES_PER_PASS):
            s = start - (first + offset) * _STEP
            spread = jnp.exp(jnp.minimum(bend - s, _SPREAD + 1))  # rows that are done add nothing
            y = jnp.exp(s - spread)
            total += (1 + spread) * y * jnp.exp(-h * y) * f(y)
        return first + _NODES_PER_PASS, total

    initial = (jnp.zeros(()), jnp.zeros_like(h))
    return _STEP * lax.while_loop(lambda state: state[0] <= nodes, add_nodes, initial)[1]
