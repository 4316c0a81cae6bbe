"""Cut the posterior of an effect into panels on which one Gauss rule is exact to about 1e-12.

A log-concave likelihood times a Student prior has one mode or two, which may be any number of
widths apart. A walk goes outwards from each, in four legs: down and up from the lower mode, then
down and up from the upper one. Each step is as long as the local slope, the local curvature and
the nearest complex singularity allow, and a leg ends where what is left cannot matter.

Positions are offsets from the posterior's `origin`, and carry no derivatives.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax.numpy as jnp
from jax import Array, lax

from evidax.analyses.ttests.kernels.truncated_prior import TruncatedPrior
from evidax.numerics.derivatives import value_and_slope
from evidax.numerics.elementary import log
from evidax.numerics.fusion import once

T = TypeVar("T")

LEGS = 4
NODES_PER_PANEL = 20  # the next three constants are what this many nodes can take
_LARGEST_CHANGE = 36.0  # of the log density across a panel
_ELLIPSE = 1.42  # no singularity within the ellipse this much longer than the panel it surrounds
_ELLIPSE_PER_ORDER = 0.055  # its square grows by this for each order of the prior's poles
_NEGLIGIBLE = 27.0  # a leg ends when the rest holds less than e^−27 of the mass
_CLIMBED = 0.05  # a mode is found once Newton's step is this share of its width
MOST_STEPS = 1000  # of a climb or a walk; a typical row takes 5, and t = 1e30 up to 300
_SMALLEST_RELATIVE_STEP = 1e-15  # so that a step always moves
_COARSE = 1e15  # from here on a log density's rounding error hides its shape
_STEEP = 1e13  # a prior whose log falls this fast with log δ is too narrow to place panels in δ


class Likelihood(NamedTuple):
    """A likelihood whose log is concave in the effect."""

    log_ratio: Callable[[Array], Array]  # against an effect of 0, elementwise over rows
    guess: Array  # where to start looking for its peak
    bend: Array  # its log has no singularity nearer the real line than ±i·bend
    # The first two derivatives steer the walk, so they need only place the peak to a tenth of
    # its width. Without this shortcut, `log_ratio` is differentiated.
    rough_slopes: Callable[[Array], tuple[Array, Array]] | None = None

    def slopes(self, effect: Array) -> tuple[Array, Array]:
        if self.rough_slopes:
            return self.rough_slopes(effect)
        return value_and_slope(lambda x: value_and_slope(self.log_ratio, x)[1], effect)


class Panel(NamedTuple):
    start: Array
    end: Array  # equal to the start in a row that is done
    leg: Array  # the legs are numbered from left to right; even ones go leftwards


class Route(NamedTuple):
    """What a walk needs to know beforehand."""

    modes: Array  # the lower and the upper, which may be one
    first_steps: list[Array]  # of each leg; 0 where it is not worth walking
    height: Array  # the largest log density
    floor: Array  # the log density at which a leg ends
    coarse: Array  # whether the height is all that float64 can tell


class PanelEdge(NamedTuple):
    """The shape of the log density at an offset."""

    offset: Array
    slope: Array
    curvature: Array  # positive, and about the size of the second derivative or more

    @property
    def width(self) -> Array:
        return 1 / (jnp.abs(self.slope) + jnp.sqrt(self.curvature))


class Posterior(NamedTuple):
    """Likelihood times prior, not normalised."""

    likelihood: Likelihood
    prior: TruncatedPrior
    origin: Array

    @classmethod
    def of(cls, likelihood: Likelihood, prior: TruncatedPrior) -> "Posterior":
        """Offsets are from δ = 0, where a likelihood can be steepest, unless the prior is steep."""
        steep = jnp.abs(prior.anchor * prior.gap) * prior.precision(prior.gap) > _STEEP
        return cls(likelihood, prior, jnp.where(steep, prior.anchor, 0))

    def log_density(self, offset: Array, further: Array | float = 0.0) -> Array:
        """At the sum of the two, which keeps digits that are below the offset's last."""
        of_prior = self.prior.log_density(self._from_anchor(offset) + further)
        return self.likelihood.log_ratio(self.origin + offset + further) + of_prior

    def route(self) -> Route:
        peak, climbed = self._climb()
        # As a loop, so that XLA does not repeat the likelihood for each use of the heights.
        heights = lax.stop_gradient(lax.map(self.log_density, climbed.offset))
        length = self.prior.upper - self.prior.lower
        log_masses = heights + log(jnp.minimum(climbed.width, length))
        span = jnp.minimum(jnp.abs(self._from_anchor(peak.offset)) + peak.width, length)
        floor = once(jnp.maximum(*log_masses) - log(span) - _NEGLIGIBLE)

        # Which of the two climbs gives the lower mode, and which the upper one.
        apart = climbed.offset[1] - climbed.offset[0]
        same = jnp.abs(apart) < jnp.minimum(*climbed.width) / 2
        first_is_best = heights[0] > heights[1]
        from_first = jnp.where(same, first_is_best, jnp.stack([apart >= 0, apart < 0]))
        first, second = jnp.stack([*climbed, heights], 1)
        *shapes, heights = jnp.moveaxis(once(jnp.where(from_first[:, None], first, second)), 1, 0)

        ways = jnp.array([-1.0, 1.0]).reshape(2, *[1] * heights.ndim)
        modes, height = PanelEdge(*shapes), jnp.maximum(*heights)
        down, up = once(jnp.where(heights < floor, 0, self.step(modes, ways)))
        best = jnp.where(heights[0] > heights[1], modes.offset[0], modes.offset[1])
        of_prior = self.prior.log_density(self._from_anchor(best))
        coarse = jnp.abs(height - of_prior) + jnp.abs(height) > _COARSE
        first_steps = [down[0], up[0], down[1], up[1]]
        return lax.stop_gradient(Route(modes.offset, first_steps, height, floor, coarse))

    def fold(self, route: Route, add: Callable[[T, Panel], T], initial: T) -> tuple[T, Array]:
        """The last of `total = add(total, panel)`, and whether the row's walk was completed.

        The loop is as long as the longest walk, so reverse mode needs `rowwise`.
        """
        lowest, highest = self.ends()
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
            return (count < MOST_STEPS) & (jnp.abs(panel.end - panel.start) > 0).any()

        def advance(state: tuple[Array, Panel, Array, T]) -> tuple[Array, Panel, Array, T]:
            count, panel, seam, total = state
            negligible = self.log_density(panel.end) < route.floor
            over = negligible | route.coarse | (panel.end == panel.start)
            step = jnp.where(over, 0, self.step(self.survey(panel.end), 2.0 * (panel.leg % 2) - 1))
            return count + 1, *open_panel(panel.leg, panel.end, step, seam), add(total, panel)

        first = open_panel(jnp.zeros(low.shape, jnp.int32), low, route.first_steps[0], low)
        _, last, _, total = lax.while_loop(unfinished, advance, (jnp.int32(0), *first, initial))
        return total, last.end == last.start  # a NaN anywhere on the way ends up here

    def ends(self) -> tuple[Array, Array]:
        return self.prior.lower - self.origin, self.prior.upper - self.origin

    def survey(self, offset: Array, with_prior: Array | float = 1.0) -> PanelEdge:
        prior = lax.stop_gradient(self.prior)
        slope, second = lax.stop_gradient(self.likelihood.slopes(self.origin + offset))
        distance = self._from_anchor(offset) + prior.gap
        precision = with_prior * prior.precision(distance)
        return PanelEdge(offset, slope - precision * distance, precision - second)

    def step(self, point: PanelEdge, direction: Array | float) -> Array:
        """The length of the longest panel from that point."""
        prior, bend = lax.stop_gradient((self.prior, self.likelihood.bend))
        root = jnp.sqrt(point.slope**2 + 2 * _LARGEST_CHANGE * point.curvature)
        gradual = 2 * _LARGEST_CHANGE / (jnp.abs(point.slope) + root)
        ellipse = jnp.sqrt(_ELLIPSE**2 + _ELLIPSE_PER_ORDER * prior.df)
        pole = jnp.sqrt(prior.df) * prior.scale
        clear = jnp.minimum(
            _clear_of(direction * (self._from_anchor(point.offset) + prior.gap), pole, ellipse),
            _clear_of(direction * (self.origin + point.offset), bend, _ELLIPSE),
        )
        smallest = _SMALLEST_RELATIVE_STEP * jnp.abs(point.offset)
        return jnp.maximum(jnp.minimum(gradual, clear), smallest)

    def _from_anchor(self, offset: Array) -> Array:
        return offset + (self.origin - self.prior.anchor)

    def _climb(self) -> tuple[PanelEdge, PanelEdge]:
        """The likelihood's peak; and stacked, the modes that are nearest to it and to the prior's.

        Newton's method with the prior as a normal of its local precision, which is the EM
        algorithm for a scale mixture: it never crosses the valley between two modes.
        """
        ends = self.ends()

        def climb(last: Array, stage: Array) -> tuple[Array, PanelEdge]:
            def advance(state: tuple[Array, PanelEdge, Array]) -> tuple[Array, PanelEdge, Array]:
                count, _, offset = state
                point = self.survey(offset, jnp.minimum(stage, 1.0))
                target = jnp.clip(offset + point.slope / point.curvature, *ends)
                arrived = (target - offset) ** 2 * point.curvature < _CLIMBED**2
                return count + 1, point, jnp.where(arrived, offset, target)

            def unfinished(state: tuple[Array, PanelEdge, Array]) -> Array:
                count, point, offset = state
                moving = (jnp.abs(offset - point.offset) > 0).any()
                return (count == 0) | (moving & (count < MOST_STEPS))

            start = jnp.where(stage < 2, last, self.prior.anchor - self.origin)
            initial = jnp.int32(0), PanelEdge(start, start, start), start
            point = lax.while_loop(unfinished, advance, initial)[1]
            return point.offset, point

        guess = jnp.clip(lax.stop_gradient(self.likelihood.guess) - self.origin, *ends)
        stages = lax.scan(climb, guess, jnp.arange(3.0))[1]
        return PanelEdge(*(field[0] for field in stages)), PanelEdge(
            *(field[1:] for field in stages)
        )


def _clear_of(behind: Array, aside: Array, ellipse: Array | float) -> Array:
    """The longest panel whose ellipse leaves out a singularity that far behind and aside."""
    return 2 * (ellipse * jnp.sqrt(behind**2 + aside**2) + behind) / (ellipse**2 - 1)
