"""Derivatives of functions that treat each row of their arguments separately."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero

from evidax.numerics.promotion import standard_promotion

T = TypeVar("T")


def value_and_slope(function: Callable[[Array], T], x: Array) -> tuple[T, T]:
    """An elementwise function and its derivative, in one forward pass."""
    value, slope = jax.jvp(function, (x,), (jnp.ones_like(x),))
    return value, slope


def rowwise(function: Callable[..., T]) -> Callable[..., T]:
    """Have every derivative of a function of rows computed in forward mode.

    Reverse mode then works through loops of unknown length, and stores one slope per argument
    instead of every node. The last argument has the rows' shape, and results end in it. The
    others may have one axis before it. The function must close over no traced value.
    """
    wrapped = jax.custom_jvp(function)

    def with_slopes_in(index: int, *arguments: Array) -> tuple[T, T]:
        """The value and the slope; for a vector, the slope in each entry, on a new first axis."""
        before, x, after = arguments[:index], arguments[index], arguments[index + 1 :]
        rows = arguments[-1].shape

        def of_x(x: Array) -> T:
            return function(*before, x, *after)

        def along(unit: Array) -> tuple[T, T]:
            return jax.jvp(of_x, (x,), (unit.reshape(-1, *[1] * len(rows)) * jnp.ones(rows),))

        if x.ndim <= len(rows):
            return value_and_slope(of_x, x)
        return jax.vmap(along, out_axes=(None, 0))(jnp.eye(len(x)))

    def rule(arguments: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[T, T]:
        rows = arguments[-1].shape
        moving = [i for i, dx in enumerate(tangents) if not isinstance(dx, SymbolicZero)]
        pairs = [rowwise(functools.partial(with_slopes_in, i))(*arguments) for i in moving]

        def change(slopes: Array, tangent: Array) -> Array:
            if tangent.ndim <= len(rows):
                return slopes * tangent
            between = [1] * (slopes.ndim - tangent.ndim)
            return (slopes * tangent.reshape(len(slopes), *between, *rows)).sum(0)

        total = jax.tree.map(
            lambda *slopes: sum(map(change, slopes, (tangents[i] for i in moving))),
            *(slopes for _, slopes in pairs),
        )
        return pairs[0][0], total

    wrapped.defjvp(standard_promotion(rule), symbolic_zeros=True)
    return wrapped
