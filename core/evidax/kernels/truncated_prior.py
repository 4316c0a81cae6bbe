"""Student's t as a prior on an effect, cut to an interval. It covers Cauchy and normal priors.

Effects are written as offsets from the anchor, the interval's point of highest density, and
densities are relative to the anchor's. An interval far out in a tail then loses no digits.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from numpy.polynomial.legendre import leggauss

from evidax.numerics.elementary import log, log1p

_TAIL_EXPONENT = 28.0  # a share of e^−28, or 1e-12, of the mass is left out
_NODES, _WEIGHTS = leggauss(40)  # on each side of the anchor: 1e-11 for df ≥ 1, 1e-8 at df = 0.1
_EVEN_LOG_LENGTH = 3.0  # the nodes spread out beyond e³ times the density's own scale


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

    def log_anchor_density(self) -> Array:
        """Relative to the density at the location."""
        return -(self.df + 1) / 2 * log1p((self.gap / self.scale) ** 2 / self.df)

    def log_mass(self) -> Array:
        """log ∫ exp(log_density) over the interval, for df ≥ 0.1."""
        gap, scale, df = lax.stop_gradient((jnp.abs(self.gap), self.scale, self.df))
        pole_squared = df * scale**2 + gap**2
        growth = jnp.sqrt(pole_squared) * jnp.sqrt(jnp.expm1(2 * _TAIL_EXPONENT / df))
        reach = growth * (growth / (gap + jnp.hypot(gap, growth)))
        unit = jnp.minimum(reach, jnp.sqrt(pole_squared))
        below, above = (
            log1p(jnp.minimum(length, reach) / unit)
            for length in (self.anchor - self.lower, self.upper - self.anchor)
        )

        def add_node(total: Array, node: tuple[Array, Array]) -> tuple[Array, None]:
            place, weight = node
            for sign, length in ((-1, below), (1, above)):
                even = jnp.minimum(length, _EVEN_LOG_LENGTH)
                cubic = (length - even) * place**2
                distance = unit * jnp.expm1(place * (even + cubic))
                slope = (unit + distance) * (even + 3 * cubic)
                total += weight * slope * jnp.exp(self.log_density(sign * distance))
            return total, None

        return log(lax.scan(add_node, jnp.zeros_like(unit), ((_NODES + 1) / 2, _WEIGHTS / 2))[0])
