"""Cut the posterior of an effect into panels on which one Gauss rule is exact to about 1e-12.

A log-concave likelihood times a Student prior has one mode or two, which may be any number of
widths apart. A walk goes outwards from each, in four legs: down and up from the lower mode, then
down and up from the upper one. Each step is as long as the local slope, the local curvature and
the nearest complex singularity allow, and a leg ends where what is left cannot matter.

Positions are offsets from the prior's anchor, and carry no derivatives.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from evidax.kernels.truncated_prior import TruncatedPrior
from evidax.numerics.derivatives import value_and_slope
from evidax.numerics.elementary import log

T = TypeVar("T")

LEGS = 4
NODES_PER_PANEL = 20  # the next three constants are what this many nodes can take
_LARGEST_CHANGE = 36.0  # of the log density across a panel
_ELLIPSE = 1.42  # no singularity within the ellipse this much longer than the panel it surrounds
_ELLIPSE_PER_ORDER = 0.055  # its square grows by this for each order of the prior's poles
_NEGLIGIBLE = 27.0  # a leg ends when the rest holds less than e^−27 of the mass
_CLIMBED = 0.05  # a mode is found once Newton's step is this share of its width
_MOST_STEPS = 1000  # of a climb or a walk; a typical row takes 5, and t = 1e30 up to 300
_SMALLEST_RELATIVE_STEP = 1e-15  # so that a step always moves
_COARSE = 1e15  # from here on a log density's rounding error hides its shape


class Likelihood(NamedTuple):
    """A likelihood whose log is concave in the effect."""

    log_ratio: Callable[[Array], Array]  # against an effect of 0, elementwise over rows
    guess: Array  # where to start looking for its peak
    bend: Array  # its log has no singularity nearer the real line than ±i·bend


class Panel(NamedTuple):
    start: Array
    end: Array  # equal to the start in a row that is done
    leg: Array  # the legs are numbered from left to right; even ones go leftwards


class Route(NamedTuple):
    """What a walk needs to know beforehand."""

    modes: Array  # the lower and the upper, which may be one
    first_steps: Array  # of each leg; 0 where it is not worth walking
    height: Array  # the largest log density
    floor: Array  # the log density at which a leg ends
    coarse: Array  # whether the height is all that float64 can tell


class _Point(NamedTuple):
    offset: Array
    log_likelihood: Array
    log_density: Array
    slope: Array
    curvature: Array  # positive, and at least the size of the second derivative

    @property
    def width(self) -> Array:
        return 1 / (jnp.abs(self.slope) + jnp.sqrt(self.curvature))


class Posterior(NamedTuple):
    """Likelihood times prior, not normalised."""

    likelihood: Likelihood
    prior: TruncatedPrior

    def route(self) -> Route:
        peak, *modes = self._climb()
        swap = modes[0].offset > modes[1].offset
        low, high = _choose(swap, modes[::-1], modes)
        same = high.offset - low.offset < jnp.minimum(low.width, high.width) / 2
        best = _choose(low.log_density > high.log_density, low, high)
        low, high = _choose(same, [best, best], [low, high])

        length = self.prior.upper - self.prior.lower
        log_masses = [p.log_density + log(jnp.minimum(p.width, length)) for p in (low, high)]
        span = jnp.minimum(jnp.abs(peak.offset) + peak.width, length)
        floor = jnp.maximum(*log_masses) - log(span) - _NEGLIGIBLE
        first_steps = [
            jnp.where(mode.log_density < floor, 0, self._step(mode, direction))
            for mode in (low, high)
            for direction in (-1.0, 1.0)
        ]
        magnitude = jnp.abs(best.log_likelihood) + jnp.abs(best.log_density)
        height = jnp.maximum(low.log_density, high.log_density)
        offsets = jnp.stack([low.offset, high.offset])
        route = Route(offsets, jnp.stack(first_steps), height, floor, magnitude > _COARSE)
        return lax.stop_gradient(route)

    def fold(self, route: Route, add: Callable[[T, Panel], T], initial: T) -> tuple[T, Array]:
        """The last of `total = add(total, panel)`, and whether the row's walk was completed.

        The loop is as long as the longest walk, so reverse mode needs `elementwise`.
        """
        lowest, highest = self._ends()
        low, high = route.modes

        def open_panel(leg: Array, start: Array, step: Array, seam: Array) -> tuple[Panel, Array]:
            """The next panel, on a later leg if this one is over, and where leg 1 ended."""
            end = start
            for index, origin in enumerate((low, low, high, high)):
                here = leg == index
                if index:
                    arrived = (leg == index - 1) & (end == start)
                    seam = jnp.where(arrived & (index == 2), start, seam)
                    leg, here = jnp.where(arrived, index, leg), here | arrived
                    start = jnp.where(arrived, origin, start)
                    step = jnp.where(arrived, route.first_steps[index], step)
                if index % 2:
                    reached = jnp.minimum(start + step, high if index == 1 else highest)
                else:
                    reached = jnp.maximum(start - step, seam if index == 2 else lowest)
                end = jnp.where(here, reached, end)
            return Panel(start, end, leg), seam

        def unfinished(state: tuple[Array, Panel, Array, T]) -> Array:
            count, panel, _, _ = state
            return (count < _MOST_STEPS) & (jnp.abs(panel.end - panel.start) > 0).any()

        def advance(state: tuple[Array, Panel, Array, T]) -> tuple[Array, Panel, Array, T]:
            count, panel, seam, total = state
            point = self._survey(panel.end)
            over = (point.log_density < route.floor) | route.coarse | (panel.end == panel.start)
            step = jnp.where(over, 0, self._step(point, 2.0 * (panel.leg % 2) - 1))
            return count + 1, *open_panel(panel.leg, panel.end, step, seam), add(total, panel)

        first = open_panel(jnp.zeros(low.shape, jnp.int32), low, route.first_steps[0], low)
        _, last, _, total = lax.while_loop(unfinished, advance, (jnp.int32(0), *first, initial))
        return total, last.end == last.start  # a NaN anywhere on the way ends up here

    def _ends(self) -> tuple[Array, Array]:
        return self.prior.lower - self.prior.anchor, self.prior.upper - self.prior.anchor

    def _survey(self, offset: Array, with_prior: Array | float = 1.0) -> _Point:
        prior = lax.stop_gradient(self.prior)
        (value, slope), (_, second) = lax.stop_gradient(
            value_and_slope(
                lambda effect: value_and_slope(self.likelihood.log_ratio, effect),
                prior.anchor + offset,
            )
        )
        distance = offset + prior.gap
        precision = with_prior * (prior.df + 1) / (prior.df * prior.scale**2 + distance**2)
        log_density = value + prior.log_density(offset)
        return _Point(offset, value, log_density, slope - precision * distance, precision - second)

    def _climb(self) -> list[_Point]:
        """The likelihood's peak, and the modes that are nearest to it and to the prior's.

        Newton's method with the prior as a normal of its local precision, which is the EM
        algorithm for a scale mixture: it never crosses the valley between two modes.
        """
        ends = self._ends()

        def climb(last: Array, stage: Array) -> tuple[Array, _Point]:
            def advance(state: tuple[Array, _Point, Array]) -> tuple[Array, _Point, Array]:
                count, _, offset = state
                point = self._survey(offset, jnp.minimum(stage, 1.0))
                target = jnp.clip(offset + point.slope / point.curvature, *ends)
                arrived = (target - offset) ** 2 * point.curvature < _CLIMBED**2
                return count + 1, point, jnp.where(arrived, offset, target)

            def unfinished(state: tuple[Array, _Point, Array]) -> Array:
                count, point, offset = state
                moving = (jnp.abs(offset - point.offset) > 0).any()
                return (count == 0) | (moving & (count < _MOST_STEPS))

            start = jnp.where(stage < 2, last, 0)
            initial = jnp.int32(0), _Point(*[start] * len(_Point._fields)), start
            point = lax.while_loop(unfinished, advance, initial)[1]
            return point.offset, point

        guess = jnp.clip(lax.stop_gradient(self.likelihood.guess) - self.prior.anchor, *ends)
        stages = lax.scan(climb, guess, jnp.arange(3.0))[1]
        return [_Point(*(field[stage] for field in stages)) for stage in range(3)]

    def _step(self, point: _Point, direction: Array | float) -> Array:
        prior, bend = lax.stop_gradient((self.prior, self.likelihood.bend))
        root = jnp.sqrt(point.slope**2 + 2 * _LARGEST_CHANGE * point.curvature)
        gradual = 2 * _LARGEST_CHANGE / (jnp.abs(point.slope) + root)
        ellipse = jnp.sqrt(_ELLIPSE**2 + _ELLIPSE_PER_ORDER * prior.df)
        pole = jnp.sqrt(prior.df) * prior.scale
        clear = jnp.minimum(
            _clear_of(direction * (point.offset + prior.gap), pole, ellipse),
            _clear_of(direction * (point.offset + prior.anchor), bend, _ELLIPSE),
        )
        smallest = _SMALLEST_RELATIVE_STEP * jnp.abs(point.offset)
        return jnp.maximum(jnp.minimum(gradual, clear), smallest)


def _clear_of(behind: Array, aside: Array, ellipse: Array | float) -> Array:
    """The longest panel whose ellipse leaves out a singularity that far behind and aside."""
    return 2 * (ellipse * jnp.sqrt(behind**2 + aside**2) + behind) / (ellipse**2 - 1)


def _choose(condition: Array, first: T, second: T) -> T:
    chosen: T = jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)
    return chosen
