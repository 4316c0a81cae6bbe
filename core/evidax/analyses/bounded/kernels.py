"""Interval hypotheses and the posterior of a proportion or a correlation.

The Bayes factor of two regions is their posterior over their prior odds. For a point null its
density takes the place of its mass (Savage and Dickey).
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax, nn

from evidax.numerics.beta_products import FAR, Density
from evidax.numerics.derivatives import rowwise
from evidax.numerics.log_concave import log_add
from evidax.spec.options import SIGN
from evidax.spec.regions import RegionOptions


class BoundedModel(NamedTuple):
    """Densities in the log odds s of the parameter's place between its bounds."""

    prior: Density
    posterior: Density
    null: Array
    to_log_odds: Callable[[Array], Array]
    from_log_odds: Callable[[Array], Array]

    def log_bayes_factor(self, regions: Array, sign: Array) -> Array:
        """For `RegionOptions.regions`, with the alternative cut to that side of the null."""
        is_point = regions[2, 0] == regions[2, 1]
        ends = jnp.stack([self._ends(regions[part], sign * (part < 2)) for part in range(3)])
        null = jnp.where(is_point, self.to_log_odds(self.null), ends[2])

        def log_odds(density: Density) -> Array:
            reference = density.peak(*null)
            first, second, within = lax.map(lambda e: density.log_mass(e[0], e[1], reference), ends)
            return log_add(first, second) - jnp.where(is_point, 0, within)

        return log_odds(self.posterior) - log_odds(self.prior)

    def summary(self, support: Array, sign: Array, levels: Array) -> tuple[Array, ...]:
        """The posterior's quantiles and P(above the null), cut to an interval and a side."""
        lower, upper = self._ends(support, sign)
        quantiles = self.from_log_odds(self.posterior.quantiles(lower, upper, levels))
        null, peak = self.to_log_odds(self.null), self.posterior.peak(lower, upper)
        # By the values themselves, since rounding in their log odds could leave a sliver.
        cut = jnp.where(
            self.null <= support[0], lower, jnp.where(self.null >= support[1], upper, null)
        )
        cut = jnp.where(sign > 0, lower, jnp.where(sign < 0, upper, cut))
        sides = jnp.stack([lower, cut]), jnp.stack([cut, upper])
        below, above = lax.map(lambda e: self.posterior.log_mass(e[0], e[1], peak), sides)
        return *quantiles, nn.sigmoid(above - below)

    def _ends(self, interval: Array, sign: Array) -> Array:
        """Each row's lower and upper end in s; they are equal where nothing is left."""
        lower = jnp.where((sign > 0) & (self.null > interval[0]), self.null, interval[0])
        upper = jnp.where((sign < 0) & (self.null < interval[1]), self.null, interval[1])
        ends = jnp.stack([lower, upper])
        is_inside = jnp.isfinite(ends) & (lower < upper)
        inside = self.to_log_odds(jnp.where(is_inside, ends, self.null))
        return jnp.where(lower < upper, jnp.where(is_inside, inside, jnp.sign(ends) * FAR), 0)


@functools.partial(jax.jit, static_argnames=("model", "options"))
def of_regions(model: Callable[..., BoundedModel], options: RegionOptions, *rows: Array) -> Array:
    """log B10 of `model(*rows)` for valid rows of one shape, with derivatives in either mode."""

    def log_bayes_factor(*rows: Array) -> Array:
        regions, sign = jnp.array(options.regions), jnp.array(SIGN[options.alternative])
        return model(*rows).log_bayes_factor(regions, sign)

    return rowwise(log_bayes_factor)(*rows)
