"""Run a JAX function of one study on many, where studies differ in the work they need."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend import core

from evidax.engine import stages, xla
from evidax.engine.batching import batched, widening
from evidax.numerics.derivatives import rowwise

_ROWS_IN_TURN = 256  # the loop stops at the last real row, so one size serves every batch
_ROWS_ABREAST = (16, 1024, 8192)


def runs_abreast() -> bool:
    """Whether studies run side by side, as on a GPU, and so wait for the slowest."""
    return widening() > 1


def over_studies(function: Callable[..., Any], *arguments: Any) -> Any:
    """Under a trace, map a function of one study so that `grad` passes its loops."""

    def one_study(*arguments: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)

        def of_vectors(*vectors: Array) -> Any:
            shaped = (v.reshape(leaf.shape) for v, leaf in zip(vectors, leaves, strict=False))
            return function(*jax.tree.unflatten(structure, shaped))

        return rowwise(of_vectors)(*(x.ravel() if x.ndim else x for x in leaves), jnp.zeros(()))

    studies = len(jax.tree.leaves(arguments)[0])
    if not runs_abreast():
        return _in_turn(one_study, arguments, studies)
    abreast = min(studies, _ROWS_ABREAST[1])
    padded = jnp.minimum(jnp.arange(studies + -studies % abreast), studies - 1)
    arguments = jax.tree.map(lambda column: column[padded], arguments)
    found = lax.map(lambda study: one_study(*study), arguments, batch_size=abreast)
    return jax.tree.map(lambda column: column[:studies], found)


def each_study(function: Callable[..., Any], rows: int = _ROWS_IN_TURN) -> Callable[..., Any]:
    """As a NumPy function. Positional arguments, which may be trees, and results gain a leading
    axis. Keywords are traced, and shared. Fewer `rows` to a call suit large results.

    The function must use no sort, scatter, matrix product or LAPACK call: XLA cannot compile those
    into one kernel, and may abort.
    """
    sizes = tuple(max(1, size * rows // _ROWS_IN_TURN) for size in _ROWS_ABREAST)

    @batched(sizes, shared=("settings",))
    def abreast(*columns: Array, settings: dict[str, Any], tree: Any) -> Any:
        return jax.vmap(functools.partial(function, **settings))(*jax.tree.unflatten(tree, columns))

    @batched((rows,), shared=("settings",), is_one_kernel=True)
    def in_turn(*columns: Array, settings: dict[str, Any], tree: Any) -> Any:
        row, *others = columns
        first = jax.tree.unflatten(tree, [column[0] for column in others])
        traced, shapes = jax.make_jaxpr(function, return_shape=True)(*first, **settings)

        def loop(study: Callable[..., Any], row: Array, columns: Any, settings: Any) -> Any:
            count = row[-1] - row[0] + 1  # padding repeats the last row
            return _in_turn(lambda *own: study(*own, *jax.tree.leaves(settings)), columns, count)

        if stages.is_long(traced):
            staged = jax.jit(functools.partial(stages.in_stages, traced))
            found, witness = loop(staged, row, columns, settings)
        else:
            whole = functools.partial(loop, jax.jit(core.jaxpr_as_fun(traced)))
            found, witness = xla.as_one_kernel(whole)(row, others, settings)
        return jax.tree.unflatten(jax.tree.structure(shapes), found), witness

    def call(*arguments: Any, **settings: Any) -> Any:
        columns, tree = jax.tree.flatten(arguments)
        if runs_abreast():
            return abreast(*columns, settings=settings, tree=tree)
        return in_turn(np.arange(len(columns[0])), *columns, settings=settings, tree=tree)[0]

    return call


def shared_columns(columns: Any, lengths: Sequence[int]) -> Any:
    """A tree of columns that studies look into, padded to one of a few lengths, on the device."""
    rows = len(jax.tree.leaves(columns)[0])
    length = next((n for n in lengths if n >= rows), 1 << rows.bit_length())

    def padded(values: Any) -> Any:
        longer = np.zeros((length, *values.shape[1:]), values.dtype)
        longer[:rows] = values
        return longer

    with jax.enable_x64(True):
        return jax.device_put(jax.tree.map(padded, columns))


def _in_turn(function: Callable[..., Any], arguments: Any, count: Array | int) -> Any:
    """The first `count` studies one after another, so that none waits for a slower one."""

    def study(i: Any) -> Any:
        return function(*jax.tree.map(lambda column: column[i], arguments))

    def fill(i: Array, found: Any) -> Any:
        store = functools.partial(lax.dynamic_update_index_in_dim, index=i, axis=0)
        return jax.tree.map(store, found, study(i))

    rows, shapes = len(jax.tree.leaves(arguments)[0]), jax.eval_shape(study, 0)
    empty = jax.tree.map(lambda s: jnp.zeros((rows, *s.shape), s.dtype), shapes)
    return lax.fori_loop(0, count, fill, empty)
