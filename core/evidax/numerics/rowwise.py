"""Derivatives of functions that treat each row separately, where a row may hold vectors."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero

T = TypeVar("T")


def rowwise(function: Callable[..., T]) -> Callable[..., T]:
    """`derivatives.elementwise`, for arguments that may have one axis before the rows' axes.

    The last argument has the rows' shape. Results end in that shape.
    """
    wrapped = jax.custom_jvp(function)

    def with_slopes_in(index: int, *arguments: Array) -> tuple[T, T]:
        """The value, and on a new first axis the slope in each entry of one argument."""
        before, x, after = arguments[:index], arguments[index], arguments[index + 1 :]
        rows = arguments[-1].shape

        def along(unit: Array) -> tuple[T, T]:
            direction = (unit.reshape(-1, *[1] * len(rows)) * jnp.ones(rows)).reshape(x.shape)
            return jax.jvp(lambda x: function(*before, x, *after), (x,), (direction,))

        units = jnp.eye(len(x) if x.ndim > len(rows) else 1)
        return jax.vmap(along, out_axes=(None, 0))(units)

    def rule(arguments: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[T, T]:
        rows = arguments[-1].shape
        moving = [i for i, dx in enumerate(tangents) if not isinstance(dx, SymbolicZero)]
        pairs = [rowwise(functools.partial(with_slopes_in, i))(*arguments) for i in moving]

        def change(slopes: Array, tangent: Array) -> Array:
            between = [1] * (slopes.ndim - len(rows) - 1)
            return (slopes * tangent.reshape(len(slopes), *between, *rows)).sum(0)

        total = jax.tree.map(
            lambda *slopes: sum(
                change(s, tangents[i]) for s, i in zip(slopes, moving, strict=True)
            ),
            *(slopes for _, slopes in pairs),
        )
        return pairs[0][0], total

    wrapped.defjvp(rule, symbolic_zeros=True)
    return wrapped
