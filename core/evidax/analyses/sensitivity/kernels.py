"""How a log Bayes factor depends on its prior's scale: extremes, and where conclusions hold.

The curve is followed in x = log scale, where its slope is the elasticity. Slopes on a grid bracket
the turns. Between grid points and turns the curve is monotone, so values there bracket every
crossing of a threshold, also those on both sides of a peak that barely reaches it.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from evidax.analyses.sensitivity.spec.scales import MOST_INTERVALS, ScaleRange
from evidax.engine.tracing import require_float64
from evidax.numerics import brackets
from evidax.numerics.brackets import Point, Values
from evidax.numerics.derivatives import value_and_slope
from evidax.spec.columns import without_masks

# solve(knots, cells, level): the root in each marked cell between two knots, in order along the
# last axis. Unused places have x = NaN and value 0; a search that failed has value NaN.
Solver = Callable[[Point, Values, float | None], Point]

_FLAT = 1e-8  # a smaller change of slope across zero is rounding error, not a turn
_MOST_ROOTS = 2 * MOST_INTERVALS - 2  # under a trace; these never make too many intervals


class Sensitivity(NamedTuple):
    """Fields as in `evidax.SensitivityResult`."""

    log_bf: Values
    elasticity: Values
    unchanged: Values
    log_bf_max: Values
    scale_at_max: Values
    log_bf_min: Values
    scale_at_min: Values
    above: Values
    below: Values
    curve: Values
    curve_dscale: Values
    stated_scale: Values
    lowest_scale: Values
    highest_scale: Values


def sensitivity(
    log_bayes_factor: Callable[[Array], Array],
    scale: ArrayLike,
    *,
    lowest_scale: float | None = None,
    highest_scale: float | None = None,
    points: int = 12,
    upper_threshold: float = 3.0,
    lower_threshold: float = 1 / 3,
) -> Sensitivity:
    """`evidax.sensitivity` for any traceable function of the scale, with `scale` as the stated one.

    The range follows the stated scale as it does for a t test. The function must give each row's
    log Bayes factor from that row's scale alone. Every result is differentiable in what the
    function closes over. A row is NaN if the function gives NaN, if its range is empty, or if its
    curve turns, or crosses a threshold, more than four times.
    """
    require_float64()
    options = ScaleRange(
        lowest_scale=lowest_scale,
        highest_scale=highest_scale,
        points=points,
        upper_threshold=upper_threshold,
        lower_threshold=lower_threshold,
    )
    stated = jnp.asarray(without_masks(scale), jnp.float64)
    stated = jnp.broadcast_to(stated, jax.eval_shape(log_bayes_factor, stated).shape)

    def evaluate(x: Array) -> Point:
        return Point(x, *value_and_slope(lambda x: log_bayes_factor(jnp.exp(x)), x))

    scored = _last_axis(lax.map(evaluate, options.places(stated)))
    return summarise(scored, stated, functools.partial(_solve, evaluate), options)[0]


def summarise(
    scored: Point, scale: Values, solve: Solver, options: ScaleRange
) -> tuple[Sensitivity, Values]:
    """The summary, and the rows that had too many intervals for it. For NumPy or JAX arrays.

    On its last axis `scored` has the curve at the options' `places` for the stated `scale`.
    """
    xp = scored.x.__array_namespace__()
    grid, stated = Point(*(a[..., :-1] for a in scored)), Point(*(a[..., -1:] for a in scored))
    lowest, highest = grid.x[..., :1], grid.x[..., -1:]
    lowest_scale, highest_scale = options.ends(scale)

    def to_scale(x: Values) -> Values:
        inside = xp.where(x == lowest, lowest_scale[..., None], xp.exp(x))
        return xp.where(x == highest, highest_scale[..., None], inside)

    def extreme(place: Values) -> tuple[Values, Values]:
        x, value = (xp.take_along_axis(a, place[..., None], -1) for a in knots[:2])
        return value[..., 0], to_scale(x)[..., 0]

    def conclusion(threshold: float, holds: Values) -> tuple[Point, Values, Values]:
        crossings = solve(knots, _changes(holds), math.log(threshold))
        edges = xp.where(holds[..., :1], lowest, xp.nan), xp.where(holds[..., -1:], highest, xp.nan)
        unused = xp.full((*holds.shape[:-1], 2 * MOST_INTERVALS), xp.nan)
        ends = xp.sort(xp.concatenate([*edges, crossings.x, unused], -1), -1)
        intervals = to_scale(ends[..., : 2 * MOST_INTERVALS])
        overflow = ~xp.isnan(ends[..., 2 * MOST_INTERVALS])
        return crossings, intervals.reshape(*overflow.shape, MOST_INTERVALS, 2), overflow

    turns = solve(grid, _changes(grid.slope > 0) & (abs(xp.diff(grid.slope)) > _FLAT), None)
    knots = _merge(grid, turns)
    upper, lower = options.upper_threshold, options.lower_threshold
    upward, above, many_above = conclusion(upper, knots.value > math.log(upper))
    downward, below, many_below = conclusion(lower, knots.value <= math.log(lower))

    crossings = xp.concatenate([upward.x, downward.x], -1)
    before = xp.where(crossings <= stated.x, crossings, lowest).max(-1, keepdims=True)
    after = xp.where(crossings > stated.x, crossings, highest).min(-1, keepdims=True)
    in_range = (stated.x >= lowest) & (stated.x <= highest)
    summary = Sensitivity(
        stated.value[..., 0],
        stated.slope[..., 0],
        xp.where(in_range, to_scale(xp.concatenate([before, after], -1)), xp.nan),
        *extreme(knots.value.argmax(-1)),
        *extreme(knots.value.argmin(-1)),
        above,
        below,
        grid.value[..., :: options.stride],
        (grid.slope / xp.exp(grid.x))[..., :: options.stride],
        scale,
        lowest_scale,
        highest_scale,
    )
    failed = (lowest_scale >= highest_scale) | ~xp.isfinite(
        sum((p.value + p.slope).sum(-1) for p in (scored, turns, upward, downward))
    )
    voided = (xp.where(failed.T, xp.nan, field.T).T for field in summary)
    return Sensitivity(*voided), (many_above | many_below) & ~failed


def _changes(sides: Values) -> Values:
    return sides[..., :-1] != sides[..., 1:]


def _merge(grid: Point, turns: Point) -> Point:
    """Grid points and turns in order. Unused places repeat the last grid point."""
    xp = grid.x.__array_namespace__()
    unused = xp.isnan(turns.x)
    joined = [
        xp.concatenate([old, xp.where(unused, old[..., -1:], new)], -1)
        for old, new in zip(grid, turns, strict=True)
    ]
    order = xp.argsort(joined[0], -1, stable=True)
    return Point(*(xp.take_along_axis(array, order, -1) for array in joined))


def _last_axis(points: Point) -> Point:
    return Point(*(jnp.moveaxis(array, 0, -1) for array in points))


def _solve(
    evaluate: Callable[[Array], Point], knots: Point, cells: Array, level: float | None
) -> Point:
    """The `Solver` under a trace: every row's first root, then its second, and so on."""
    ranks = jnp.where(cells, cells.cumsum(-1), 0)

    def locate(rank: Array) -> tuple[Point, Array]:
        marked = ranks == rank
        cell, exists = marked.argmax(-1, keepdims=True), marked.any(-1)
        left, right = (
            Point(*(jnp.take_along_axis(lax.stop_gradient(a), place, -1)[..., 0] for a in knots))
            for place in (cell, cell + 1)
        )
        search = _search(evaluate, left, right, exists, level)
        return search.latest._replace(x=search.guess), exists

    found, exists = lax.map(locate, jnp.arange(1, _MOST_ROOTS + 1))

    def residual(x: Array) -> Array:
        return jnp.where(exists, lax.map(evaluate, x).residual(level), x)

    # Derivatives are those of the implicit function, so the loop is never differentiated.
    # Within a `lax.map`, JAX would drop this rule from second derivatives.
    x = lax.custom_root(
        residual, found.x, lambda _, x: x, lambda linear, y: y / linear(jnp.ones_like(y))
    )
    value = lax.map(evaluate, x).value if level is None else found.value
    value = jnp.where(cells.sum(-1) > _MOST_ROOTS, jnp.nan, value + 0 * found.value)
    roots = Point(jnp.where(exists, x, jnp.nan), jnp.where(exists, value, 0), jnp.zeros_like(x))
    return _last_axis(roots)


def _search(
    evaluate: Callable[[Array], Point],
    left: Point,
    right: Point,
    wanted: Array,
    level: float | None,
) -> brackets.Search:
    def step(state: tuple[brackets.Search, Array]) -> tuple[brackets.Search, Array]:
        search, steps = state
        moved = brackets.advance(search, lax.stop_gradient(evaluate(search.guess)), level, steps)
        return jax.tree.map(functools.partial(jnp.where, search.done), search, moved), steps + 1

    first = brackets.start(left, right, level)._replace(done=~wanted)
    return lax.while_loop(lambda state: ~state[0].done.all(), step, (first, jnp.zeros(())))[0]
