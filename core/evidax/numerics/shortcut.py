"""Under a trace, pay for a slow rule only in the rows that a quick one cannot serve."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_derivatives import SymbolicZero

from evidax.numerics.promotion import standard_promotion

Elementwise = Callable[..., Array]

# The slow rule takes this share of the rows at a time. Typical gaps fit in one turn.
_SHARE_PER_TURN = 1 / 32


def with_shortcut(general: Elementwise, quick: Elementwise) -> Elementwise:
    """`general`, but with the values of `quick` wherever those are not NaN.

    Derivatives are those of `general`. All arguments must have one shape, and neither function
    may close over a traced value.
    """

    @standard_promotion
    def by_either_rule(*columns: Array) -> Array:
        rows = [column.ravel() for column in columns]
        return _fill_gaps(quick(*rows), general, rows).reshape(columns[0].shape)

    value = jax.custom_batching.custom_vmap(by_either_rule)

    @value.def_vmap
    def as_one_batch(size: int, mapped: Sequence[bool], *columns: Array) -> tuple[Array, bool]:
        if not any(mapped):  # only tangents are, in a second derivative through a scan
            return by_either_rule(*columns), False
        return value(*jnp.broadcast_arrays(*columns)), True

    function = jax.custom_jvp(lambda *columns: value(*columns))

    def rule(columns: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
        moving = {i: dx for i, dx in enumerate(tangents) if not isinstance(dx, SymbolicZero)}
        known = dict(enumerate(columns))
        _, change = jax.jvp(
            lambda moved: general(*(known | moved).values()),
            ({i: columns[i] for i in moving},),
            (moving,),
        )
        return function(*columns), change

    function.defjvp(standard_promotion(rule), symbolic_zeros=True)
    return function


def _fill_gaps(values: Array, general: Elementwise, rows: Sequence[Array]) -> Array:
    if not values.size:
        return values
    gaps_so_far = jnp.cumsum(jnp.isnan(values))
    turn = jnp.arange(1, math.ceil(values.size * _SHARE_PER_TURN) + 1)

    def fill_some(state: tuple[Array, Array]) -> tuple[Array, Array]:
        filled, values = state
        places = jnp.searchsorted(gaps_so_far, filled + turn)  # beyond the end, once none is left
        found = general(*(column.at[places].get(mode="clip") for column in rows))
        return filled + len(turn), values.at[places].set(found, mode="drop")

    start = jnp.zeros_like(gaps_so_far[0]), values
    return lax.while_loop(lambda state: state[0] < gaps_so_far[-1], fill_some, start)[1]
