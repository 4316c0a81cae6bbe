"""Masses and quantiles, on any interval, of products of beta densities in their log odds s.

Such a product is log-concave, and its log's curvature changes by at most a factor e over a unit
of s. So from the interval's highest point, Gauss panels can walk outwards with lengths that
follow from the slope and the curvature where they start. Heights are falls from that point and
places are offsets from it, so neither a narrow interval nor a far tail loses digits.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from numpy.polynomial.legendre import leggauss

from evidax.numerics import beta
from evidax.numerics.elementary import log, log1p
from evidax.numerics.log_concave import DEPTH, log_add

FAR = 1e12  # stands in for an infinite s; a shape of 1e-6 reaches 3e7
LOG_NO_MASS = -1e300  # finite, so that derivatives stay so
_NODES, _WEIGHTS = leggauss(20)  # the next two constants are what this many nodes can take
_LARGEST_FALL = 32.0  # across a panel, as its start's slope and curvature foretell it
_LONGEST_CURVED = 1.5  # a longer panel needs a curvature too small to matter anywhere on it
_MOST_STEPS = 200  # a typical walk takes 2, and one into the heaviest tail 50
_LEVEL_TOLERANCE = 1e-11

_Walk = tuple[Array, Array, Array, Array]  # steps taken, offset, mass, whether done


class BetaFactor(NamedTuple):
    """The density of centre + logit(x), where x ~ Beta(a, b)."""

    a: Array
    b: Array
    centre: Array | float = 0.0


class Density(NamedTuple):
    """One for each row, up to a constant."""

    factors: tuple[BetaFactor, ...]
    mode: Array  # of their product
    rest: Callable[[Array], Array] = jnp.ones_like  # a smooth factor that varies little with s

    def peak(self, lower: Array, upper: Array) -> Array:
        mode = lax.stop_gradient(self.mode)
        return jnp.where(mode <= lower, lower, jnp.where(mode >= upper, upper, mode))

    def fall_from(self, origin: Array) -> Callable[[Array], Array]:
        """By how much the log of the product is lower at an offset from the origin."""
        falls = [beta.fall_from(origin - centre, a, b) for a, b, centre in self.factors]
        return lambda offset: functools.reduce(jnp.add, (fall(offset) for fall in falls))

    def log_mass(self, lower: Array, upper: Array, reference: Array) -> Array:
        """Over the density at the reference. Reverse mode needs `rowwise`."""
        exists = lower < upper
        lower, upper = (jnp.where(exists, end, reference) for end in (lower, upper))
        peak = self.peak(lower, upper)
        below, above = self._masses(peak, lower, upper)
        mass = jnp.where(exists, below + above, 1) / self.rest(reference)
        fall = self.fall_from(reference)(peak - reference)
        return jnp.where(exists, log(mass) - fall, LOG_NO_MASS)

    def quantiles(self, lower: Array, upper: Array, levels: Array) -> Array:
        """Those of the density cut to the interval, with the levels as first axis."""
        peak = self.peak(lower, upper)
        fall, (below, above) = self.fall_from(peak), self._masses(peak, lower, upper)
        tolerance = _LEVEL_TOLERANCE * (below + above)

        def advance(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            """A step that would pass the wanted mass if the log density were linear."""
            count, offset, wanted = state
            slope, longest = self._survey(peak + offset)
            flat = wanted * jnp.exp(fall(offset)) / self.rest(peak + offset)
            change = -flat * slope
            step = flat * jnp.where(jnp.abs(change) < 1e-12, 1, log1p(change) / change)
            step = jnp.where(jnp.abs(step) < longest, step, jnp.sign(wanted) * longest)
            end = jnp.clip(offset + step, lower - peak, upper - peak)
            end = jnp.where(jnp.abs(wanted) > tolerance, end, offset)
            return count + 1, end, wanted - self._panel(peak, offset, end)

        def solve(level: Array) -> Array:
            _, offset, wanted = lax.while_loop(
                lambda state: (state[0] < _MOST_STEPS) & (jnp.abs(state[2]) > tolerance).any(),
                advance,
                (jnp.int32(0), jnp.zeros_like(peak), level * (below + above) - below),
            )
            return jnp.where(jnp.abs(wanted) <= tolerance, peak + offset, jnp.nan)

        return jnp.asarray(lax.map(solve, levels))

    def _masses(self, peak: Array, lower: Array, upper: Array) -> Array:
        """Those on each side of the peak, over the product's height there."""
        fall = self.fall_from(peak)

        def walk(last: Array) -> Array:
            def advance(state: _Walk) -> _Walk:
                count, offset, mass, done = state
                _, step = self._survey(peak + offset)
                arrives = jnp.abs(last - offset) <= step
                end = jnp.where(arrives, last, offset + jnp.sign(last) * step)
                end = jnp.where(done, offset, end)
                mass += self._panel(peak, offset, end)
                return count + 1, end, mass, done | arrives | ~(fall(end) < DEPTH)

            zeros = jnp.zeros_like(last)
            _, _, mass, done = lax.while_loop(
                lambda state: (state[0] < _MOST_STEPS) & ~state[3].all(),
                advance,
                (jnp.int32(0), zeros, zeros, last == 0),
            )
            return jnp.where(done, jnp.abs(mass), jnp.nan)

        return jnp.asarray(lax.map(walk, jnp.stack([lower - peak, upper - peak])))

    def _panel(self, peak: Array, start: Array, end: Array) -> Array:
        """The signed integral between two offsets. It loops over nodes, as `half_line` explains."""
        fall, length = self.fall_from(peak), end - start

        def add_node(total: Array, node: tuple[Array, Array]) -> tuple[Array, None]:
            place, weight = node
            offset = start + place * length
            return total + weight * jnp.exp(-fall(offset)) * self.rest(peak + offset), None

        nodes = jnp.asarray((_NODES + 1) / 2), jnp.asarray(_WEIGHTS / 2)
        return length * lax.scan(add_node, jnp.zeros_like(length), nodes)[0]

    def _survey(self, s: Array) -> tuple[Array, Array]:
        """The slope of the fall at s, and the length of the longest panel from there."""
        s, factors = lax.stop_gradient((s, self.factors))
        shapes = [beta.slope_and_log_curvature(s - centre, a, b) for a, b, centre in factors]
        slope = functools.reduce(jnp.add, (slope for slope, _ in shapes))
        log_curvature = functools.reduce(log_add, (curvature for _, curvature in shapes))
        root = jnp.sqrt(slope**2 + 2 * _LARGEST_FALL * jnp.exp(log_curvature))
        gradual = 2 * _LARGEST_FALL / (jnp.abs(slope) + root)
        return slope, jnp.minimum(gradual, jnp.maximum(_LONGEST_CURVED, -log_curvature / 2))
