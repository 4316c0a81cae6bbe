"""Apply an analysis's description to traced inputs."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp

from evidax.numerics.promotion import standard_promotion
from evidax.spec.analysis import Analysis
from evidax.spec.columns import without_masks
from evidax.spec.matching import matched
from evidax.spec.options import Options

T = TypeVar("T")


def require_float64() -> None:
    if not jax.enable_x64.value:
        raise RuntimeError(
            "evidax.kernels needs float64, and JAX has already rounded its inputs to float32. "
            'Call jax.config.update("jax_enable_x64", True) first.'
        )


def as_plain(
    analysis: Analysis[Any], options: Options, values: Mapping[str, Any]
) -> dict[str, Any]:
    """The values matched by their labels, and with NaN where they are masked."""
    return {name: without_masks(v) for name, v in matched(analysis, options, values)[0].items()}


@standard_promotion
def guarded(
    function: Callable[..., T], analysis: Analysis[Any], options: Options, values: Mapping[str, Any]
) -> T:
    """`function(**columns)` on the broadcast columns, with NaN in the results of bad rows.

    Bad rows are scored as typical ones first, so that they add nothing to any gradient.
    """
    require_float64()
    values = as_plain(analysis, options, values)
    columns = [column for column in analysis.columns if column.name in values]
    given = {c.name: c.default if values[c.name] is None else values[c.name] for c in columns}
    arrays = {name: jnp.asarray(value, jnp.float64) for name, value in given.items()}
    within = {c.name: arrays[c.name].shape[arrays[c.name].ndim - c.axes :] for c in columns}
    analysis.validate(within, options)
    shape = jnp.broadcast_shapes(*(a.shape[: a.ndim - len(within[n])] for n, a in arrays.items()))
    arrays = {name: jnp.broadcast_to(a, shape + within[name]) for name, a in arrays.items()}

    valid = jnp.ones(shape, bool)
    for column in columns:
        valid &= column.accepts(arrays[column.name]).all(tuple(range(-column.axes, 0)))
    for check in analysis.checks:
        valid &= check.passes(arrays, options)

    def where_valid(array: jax.Array, otherwise: float) -> jax.Array:
        return jnp.where(valid.reshape(shape + (1,) * (array.ndim - len(shape))), array, otherwise)

    results = function(**{c.name: where_valid(arrays[c.name], c.typical) for c in columns})
    masked: T = jax.tree.map(lambda result: where_valid(result, jnp.nan), results)
    return masked
