"""Derivatives of functions that treat each element of their arguments separately."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_derivatives import SymbolicZero

T = TypeVar("T")


def value_and_slope(function: Callable[[Array], T], x: Array) -> tuple[T, T]:
    """An elementwise function and its derivative, in one forward pass."""
    value, slope = jax.jvp(function, (x,), (jnp.ones_like(x),))
    return value, slope


def elementwise(function: Callable[..., T]) -> Callable[..., T]:
    """Have every derivative of an elementwise function computed in forward mode.

    Reverse mode then works through loops of unknown length, and stores one slope per argument
    instead of every node. All arguments and results must have one shape, and the function
    must close over no traced value.
    """
    wrapped = jax.custom_jvp(function)

    def with_slope_in(index: int, *arguments: Array) -> tuple[T, T]:
        before, after = arguments[:index], arguments[index + 1 :]
        return value_and_slope(lambda x: function(*before, x, *after), arguments[index])

    def rule(arguments: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[T, T]:
        moving = [i for i, dx in enumerate(tangents) if not isinstance(dx, SymbolicZero)]
        pairs = [elementwise(functools.partial(with_slope_in, i))(*arguments) for i in moving]
        change = jax.tree.map(
            lambda *slopes: sum(s * tangents[i] for s, i in zip(slopes, moving, strict=True)),
            *(slope for _, slope in pairs),
        )
        return pairs[0][0], change

    wrapped.defjvp(rule, symbolic_zeros=True)
    return wrapped
