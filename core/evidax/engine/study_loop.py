"""Run a JAX function of one study on NumPy rows, where studies differ in the work they need."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from evidax.engine import xla
from evidax.engine.batching import batched, widening

_ROWS_IN_TURN = (256,)  # the loop stops at the last real row, so one size serves every batch
_ROWS_ABREAST = (16, 1024, 8192)


def runs_abreast() -> bool:
    """Whether studies run side by side, as on a GPU, and so wait for the slowest."""
    return widening() > 1


def each_study(function: Callable[..., Any]) -> Callable[..., Any]:
    """Positional arguments and results gain a leading axis. Keywords are traced, and shared.

    The function must use each of its arguments, and no sort, scatter, matrix product or LAPACK
    call: XLA cannot compile those into one kernel, and may abort.
    """
    one = jax.jit(function)

    @batched(_ROWS_ABREAST, shared=("settings",))
    def abreast(*columns: Array, settings: dict[str, Any]) -> Any:
        return jax.vmap(functools.partial(one, **settings))(*columns)

    @batched(_ROWS_IN_TURN, shared=("settings",))
    @xla.as_one_kernel
    def in_turn(row: Array, *columns: Array, settings: dict[str, Any]) -> Any:
        def study(i: Any) -> Any:
            return one(*(column[i] for column in columns), **settings)

        def fill(i: Array, found: Any) -> Any:
            store = functools.partial(lax.dynamic_update_index_in_dim, index=i, axis=0)
            return jax.tree.map(store, found, study(i))

        shapes = jax.eval_shape(study, 0)
        empty = jax.tree.map(lambda s: jnp.zeros((len(row), *s.shape), s.dtype), shapes)
        return lax.fori_loop(0, row[-1] - row[0] + 1, fill, empty)  # padding repeats the last row

    def call(*columns: NDArray[Any], **settings: Any) -> Any:
        if runs_abreast():
            return abreast(*columns, settings=settings)
        return in_turn(np.arange(len(columns[0])), *columns, settings=settings)

    return call
