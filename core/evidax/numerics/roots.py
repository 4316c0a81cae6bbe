"""Roots of increasing elementwise functions, by Chandrupatla's method."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

_VALUE_TOLERANCE = 1e-12
_RELATIVE_TOLERANCE = 4e-16
_MOST_STEPS = 150  # bisection alone narrows a bracket by 1e-45 in as many
_LARGEST_VALUE = 1e100  # stands in for infinite ones


class _Point(NamedTuple):
    x: Array
    value: Array

    def where(self, condition: Array, otherwise: "_Point") -> "_Point":
        return _Point(*(jnp.where(condition, *pair) for pair in zip(self, otherwise, strict=True)))


class _Search(NamedTuple):
    newest: _Point
    opposite: _Point  # the bracket's other end
    fraction: Array  # the next trial is this far from `newest` to `opposite`
    done: Array
    steps: Array


def increasing_root(function: Callable[[Array], Array], lower: Array, upper: Array) -> Array:
    """The x between the bounds at which `function` is within 1e-12 of 0, or jumps past it.

    The function is never called at the bounds, and may be infinite. The result is NaN where
    the search meets NaN. Derivatives are those of the implicit function.
    """
    lower, upper = lax.stop_gradient((lower, upper))
    root: Array = lax.custom_root(
        function,
        lower,
        lambda f, _: _search(f, lower, upper),
        lambda linear, y: y / linear(jnp.ones_like(y)),
    )
    return root


def _search(function: Callable[[Array], Array], lower: Array, upper: Array) -> Array:
    def step(state: _Search) -> _Search:
        newest, opposite = state.newest, state.opposite
        x = jnp.where(state.done, newest.x, newest.x + state.fraction * (opposite.x - newest.x))
        trial = _Point(x, jnp.clip(function(x), -_LARGEST_VALUE, _LARGEST_VALUE))
        same_side = (trial.value > 0) == (newest.value > 0)
        dropped, opposite = newest.where(same_side, opposite), opposite.where(same_side, newest)
        resolution = _RELATIVE_TOLERANCE * jnp.abs(x / (opposite.x - x))
        unfinished = (jnp.abs(trial.value) > _VALUE_TOLERANCE) & (resolution < 0.5)
        fraction = jnp.clip(_interpolate(trial, opposite, dropped), resolution, 1 - resolution)
        return _Search(trial, opposite, fraction, state.done | ~unfinished, state.steps + 1)

    large = jnp.full_like(lower, _LARGEST_VALUE)
    halfway, nowhere = jnp.full_like(lower, 0.5), jnp.zeros(lower.shape, bool)
    start = _Search(_Point(lower, -large), _Point(upper, large), halfway, nowhere, jnp.zeros(()))
    end = lax.while_loop(lambda s: ~s.done.all() & (s.steps < _MOST_STEPS), step, start)
    return jnp.where(jnp.isnan(end.newest.value), jnp.nan, end.newest.x)


def _interpolate(a: _Point, b: _Point, c: _Point) -> Array:
    """The root's place from a to b by inverse quadratic interpolation, or ½ where unsafe."""
    xi, phi = (a.x - b.x) / (c.x - b.x), (a.value - b.value) / (c.value - b.value)
    towards_b = a.value / (b.value - a.value) * c.value / (b.value - c.value)
    towards_c = a.value / (c.value - a.value) * b.value / (c.value - b.value)
    monotone = (phi**2 < xi) & ((1 - phi) ** 2 < 1 - xi)
    return jnp.where(monotone, towards_b + (c.x - a.x) / (b.x - a.x) * towards_c, 0.5)
