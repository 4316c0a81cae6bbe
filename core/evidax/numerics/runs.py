"""Runs of unequal length within flat columns, and loops that take one step along all at once."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")


class Runs(NamedTuple):
    """Run j is `column[start[j] : start[j] + size[j]]` of each column. Runs may overlap.

    The loops go along the runs, which are the last, vector axis of all that they compute.
    """

    columns: tuple[Array, ...]
    start: Array
    size: Array  # at least 1
    longest: Array | int  # reverse-mode derivatives of the loops need a Python int here

    @classmethod
    def of_rows(cls, *tables: Array) -> "Runs":
        """A run for each row of tables of one shape, (runs, length)."""
        runs, length = tables[0].shape
        columns = tuple(table.ravel() for table in tables)
        return cls(columns, jnp.arange(runs) * length, jnp.full(runs, length), length)

    def entries(self, place: Array | int) -> tuple[Array, ...]:
        """Each column's entry at that place in every run; in a shorter run, its last one."""
        index = self.start + jnp.minimum(place, self.size - 1)
        return tuple(column.at[index].get(mode="promise_in_bounds") for column in self.columns)

    def fold(self, step: Callable[..., T], initial: T, first: int = 0) -> T:
        """The last of `state = step(state, *entries)`, from place `first` to each run's end."""

        # The entries travel in the loop's state, or XLA would gather them anew for every use.
        def advance(place: Array, carried: tuple[T, tuple[Array, ...]]) -> tuple[T, object]:
            state, entries = carried
            within = place < self.size
            stepped = step(state, *entries)
            state = jax.tree.map(lambda new, old: jnp.where(within, new, old), stepped, state)
            return state, self.entries(place + 1)

        final: T = lax.fori_loop(first, self.longest, advance, (initial, self.entries(first)))[0]
        return final

    def sum(self, term: Callable[..., T]) -> T:
        """Σ term(*entries) along each run. A term may be a tree, and may have leading axes."""
        shapes = jax.eval_shape(term, *self.entries(0))
        zeros: T = jax.tree.map(lambda like: jnp.zeros(like.shape, like.dtype), shapes)
        return self.fold(
            lambda total, *entries: jax.tree.map(jnp.add, total, term(*entries)), zeros
        )
