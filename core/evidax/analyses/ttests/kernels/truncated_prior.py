"""Student's t as a prior on an effect, cut to an interval. It covers Cauchy and normal priors.

Effects are written as offsets from the anchor, the interval's point of highest density, and
densities are relative to the anchor's. An interval far out in a tail then loses no digits.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from numpy.polynomial.legendre import leggauss

from evidax.numerics.elementary import log, log1p
from evidax.numerics.log_concave import expm1

_TAIL_EXPONENT = 34.0  # a share of e^−34, or 2e-15, of the mass is left out
_NODES, _WEIGHTS = leggauss(40)  # on each side of the anchor: 1e-13 for df ≥ 1, 1e-11 at df = 0.2


class TruncatedPrior(NamedTuple):
    """Density ∝ (1 + ((δ − location)/scale)²/df)^(−(df + 1)/2) for lower < δ < upper."""

    location: Array
    scale: Array
    df: Array
    lower: Array
    upper: Array

    @property
    def anchor(self) -> Array:
        return lax.stop_gradient(jnp.clip(self.location, self.lower, self.upper))

    @property
    def gap(self) -> Array:
        """How far the anchor lies above the location."""
        return self.anchor - self.location

    def log_density(self, offset: Array) -> Array:
        """Relative to the density at the anchor."""
        precision = 1 / (self.scale**2 + self.gap**2 / self.df) / self.df
        return -(self.df + 1) / 2 * log1p(offset * (offset + 2 * self.gap) * precision)

    def precision(self, distance: Array) -> Array:
        """The fall of the log density at a distance from the location, over that distance."""
        return (self.df + 1) / (self.df * self.scale**2 + distance**2)

    def log_anchor_density(self) -> Array:
        """Relative to the density at the location."""
        return -(self.df + 1) / 2 * log1p((self.gap / self.scale) ** 2 / self.df)

    def log_mass(self) -> Array:
        """log ∫ exp(log_density) over the interval, for df ≥ 0.2.

        On each side, a Gauss rule in log(1 + log(1 + distance/unit)) reaches the heaviest tail.
        """
        gap, scale, df = lax.stop_gradient((jnp.abs(self.gap), self.scale, self.df))
        pole_squared = df * scale**2 + gap**2
        growth = jnp.sqrt(pole_squared) * jnp.sqrt(jnp.expm1(2 * _TAIL_EXPONENT / df))
        reach = growth * (growth / (gap + jnp.hypot(gap, growth)))
        unit = jnp.minimum(reach, jnp.sqrt(pole_squared))
        below, above = (
            log1p(log1p(jnp.minimum(length, reach) / unit))
            for length in (self.anchor - self.lower, self.upper - self.anchor)
        )

        def add_node(total: Array, node: tuple[Array, Array]) -> tuple[Array, None]:
            place, weight = node
            for sign, length in ((-1, below), (1, above)):
                inner = expm1(place * length)
                distance = unit * expm1(inner)
                slope = (unit + distance) * (1 + inner) * length
                total += weight * slope * jnp.exp(self.log_density(sign * distance))
            return total, None

        nodes = jnp.asarray((_NODES + 1) / 2), jnp.asarray(_WEIGHTS / 2)
        return log(lax.scan(add_node, jnp.zeros_like(unit), nodes)[0])
