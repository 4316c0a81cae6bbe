"""Importance sampling of Pr[all contrasts > 0], one coordinate at a time.

The contrasts are s·drift + loadings·z, with s ~ χ_ν. First z is rotated so that each contrast,
given the earlier coordinates, is a lower bound on its last one. Then s and each coordinate are
drawn above their bounds, from a normal that anticipates the later contrasts through their sites.
The weights stay even however small the probability is.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import gammaln

from evidax.analyses.order.kernels.cone_approximation import Approximation, approximate, mode_of_s
from evidax.analyses.order.kernels.linear_model import Contrasts
from evidax.numerics import truncated_normal
from evidax.numerics.elementary import log
from evidax.numerics.linear import inner, largest, total
from evidax.numerics.normal import LOG_SQRT_2PI

# The share of the later sites' precision that a draw takes on. All of it would fit the bulk
# best, but leave the tails too thin and the weights unbounded.
_TEMPERING = 0.5
_WIDENING_OF_S = 1.1  # likewise
_SPENT = 1e-16  # a contrast with less variance than this left is fixed by the earlier coordinates
# A site this many times as precise as s, which takes walls under 1e-7 apart, drowns s's own
# precision in rounding error. The draws would miss the mass, and their spread not show it.
_TOO_PRECISE = 1e14
_TIE_BREAK = 1e-6  # so that rounding never decides the order of equal contrasts
_NO_BOUND = -1e100


class ConeSampler(NamedTuple):
    """The last axis of each array runs over nodes."""

    s_mode: Array
    s_spread: Array  # of (s/mode)^⅔, which is nearly normal
    log_constant: Array  # the part of the weight that no draw changes
    # Running sums: first the contrasts, then the centre of each coordinate's draw.
    start: Array  # (sums, nodes)
    slopes: Array  # (1 + coordinates, sums, nodes): what s and each coordinate add to the sums
    spreads: Array  # (coordinates, nodes)
    to_bound: Array  # (coordinates, contrasts, nodes): −1/slope where that coordinate is the last
    is_bounded: Array  # (contrasts, nodes); the others, which only a poor fit leaves, reject draws


def prepare(contrasts: Contrasts, df: Array, log_posterior: Array) -> ConeSampler:
    """A sampler for each node. `log_posterior` weighs the nodes before the restriction."""
    fit = approximate(*lax.stop_gradient((contrasts, df)))
    heaviest = jnp.argmax(log_posterior + df * log(fit.mean[0]))  # a small probability is ∝ s^ν
    columns, is_last = _triangulate(contrasts.loadings, fit.mean[1:], heaviest)
    is_bound = is_last[..., None] & (columns > 0)
    slopes = jnp.concatenate([contrasts.drift[None], columns])
    s_precision, s_shift, centres, spreads = _look_ahead(lax.stop_gradient(slopes), is_last, fit)
    s_mode = mode_of_s(s_precision, s_shift, df)
    s_spread = _WIDENING_OF_S * 2 / 3 * lax.rsqrt(s_precision * s_mode**2 + df)
    of_chi = gammaln(df / 2) + (df / 2 - 1) * math.log(2) - LOG_SQRT_2PI
    constant = df * log(s_mode) - of_chi + log(1.5 * s_spread) + total(log(spreads))
    return ConeSampler(
        s_mode=s_mode,
        s_spread=s_spread,
        log_constant=jnp.where(largest(fit.precision[1:]) < _TOO_PRECISE * df, constant, jnp.nan),
        start=jnp.concatenate([jnp.zeros_like(contrasts.drift), centres[:, 0]]),
        slopes=jnp.concatenate([slopes, centres[:, 1:].swapaxes(0, 1)], axis=1),
        spreads=spreads,
        to_bound=jnp.where(is_bound, -1 / jnp.where(is_bound, columns, 1), 0),
        is_bounded=is_bound.any(0),
    )


def log_weights(sampler: ConeSampler, df: Array, uniforms: Array) -> Array:
    """Weights whose mean is the probability, from (1 + coordinates, draws, nodes) uniforms."""
    contrasts = sampler.to_bound.shape[1]

    def draw(i: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        sums, previous, log_weight = state
        sums += sampler.slopes[i][:, None] * previous
        to_bound, spread = sampler.to_bound[i][:, None], sampler.spreads[i]
        bound = largest(jnp.where(to_bound != 0, sums[:contrasts] * to_bound, _NO_BOUND))
        centre = sums[contrasts + i]
        # The branch is always taken. It keeps XLA from fusing the search for the bound into the
        # loop of the draw, which then would not be vectorised.
        operands = (bound - centre) / spread, uniforms[i + 1]
        drawn = lax.cond(i >= 0, _draw_above, lax.complex, *operands)
        standard, log_mass = drawn.real, drawn.imag
        z = centre + spread * standard
        return sums, z, log_weight + log_mass + (standard - z) * (standard + z) / 2

    s, log_weight = _draw_s(sampler, df, uniforms[0])
    sums = jnp.broadcast_to(sampler.start[:, None], (len(sampler.start), *s.shape))
    sums, z, log_weight = lax.fori_loop(0, len(sampler.spreads), draw, (sums, s, log_weight))
    final = (sums + sampler.slopes[-1][:, None] * z)[:contrasts]
    rejected = largest((final < 0) & ~sampler.is_bounded[:, None])
    return jnp.where(rejected, -jnp.inf, log_weight)


def _draw_above(bound: Array, uniform: Array) -> Array:
    """As one complex number, a draw and its log mass come from one loop."""
    return lax.complex(*truncated_normal.draw(bound, uniform))


def _draw_s(sampler: ConeSampler, df: Array, uniform: Array) -> tuple[Array, Array]:
    spread = sampler.s_spread
    centre = 1 - spread**2 / 2
    standard, log_mass = truncated_normal.draw(-centre / spread, uniform)
    u = jnp.maximum(centre + spread * standard, 1e-100)
    s = sampler.s_mode * u * jnp.sqrt(u)
    per_node = sampler.log_constant + log_mass
    return s, per_node + (1.5 * df - 1) * log(u) + (standard - s) * (standard + s) / 2


def _triangulate(loadings: Array, inside: Array, node: Array) -> tuple[Array, Array]:
    """The loadings on new coordinates, and which coordinate is each contrast's last.

    From a point inside the cone, at one node, go to the nearest wall, then within that wall to
    the nearest next one, and so on. Each wall's normal is a coordinate. Tight constraints so
    come first, and every contrast grows with its last coordinate: none bounds it from above.
    """
    contrasts, effects, _ = loadings.shape
    tie_break = 1 + _TIE_BREAK * jnp.arange(contrasts)

    def next_wall(
        state: tuple[Array, Array], _: None
    ) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        rest, point = state
        variance = total(rest[..., node] ** 2, axis=1)
        is_open = variance > _SPENT
        distance = point * lax.rsqrt(jnp.where(is_open, variance, 1))
        wall = jnp.argmin(jnp.where(is_open, distance * tie_break, jnp.inf))
        squared_length = jnp.where(is_open[wall], total(rest[wall] ** 2), 1)
        normal = rest[wall] * lax.rsqrt(squared_length) * is_open[wall]
        column = inner(rest, normal, axis=-2)
        rest = rest - column[:, None] * normal
        is_last = is_open & (total(rest[..., node] ** 2, axis=1) <= _SPENT)
        return (rest, point - column[:, node] * distance[wall]), (column, is_last)

    start = loadings, inside[:, node]
    return lax.scan(next_wall, start, length=min(contrasts, effects))[1]


def _look_ahead(
    slopes: Array, is_last: Array, fit: Approximation
) -> tuple[Array, Array, Array, Array]:
    """Integrate the coordinates out of the sites, last first.

    Gives the precision and shift that remain on s, and each coordinate's centre, as a linear
    function of (1, s, z), and spread.
    """
    size = len(slopes)
    places = jnp.arange(size + 1)[:, None]
    # Row i of a form, times (1, s, z), is the slope of −log(sites) in variable i.
    weighted = jnp.concatenate([-fit.shift[None, 1:], fit.precision[1:] * slopes])

    def row_of_form(i: Array | int, contrasts: Array) -> Array:
        return inner(weighted, slopes[i] * contrasts[:, None], axis=-2)

    def eliminate(
        state: tuple[Array, Array, Array], step: tuple[Array, Array]
    ) -> tuple[tuple[Array, Array, Array], tuple[Array, Array]]:
        # A step's pull is subtracted by the next: here XLA would recompute it for each row.
        (integrated, pull, passed), (i, own) = state, step
        integrated -= pull[1:, None] * pull
        later = integrated[i] + row_of_form(i, passed)
        whole = later + row_of_form(i, own)
        to_unit = lax.rsqrt(1 + whole[i + 1])
        pull = jnp.where(places <= i, whole * to_unit, 0)
        tempered = 1 + _TEMPERING * later[i + 1]
        unheeded = (1 - _TEMPERING) * later[i + 1] * pull * to_unit
        centre = (unheeded - jnp.where(places <= i, later, 0)) / tempered
        return (integrated, pull, passed | own), (centre, lax.rsqrt(tempered))

    nothing = jnp.zeros((size, size + 1, slopes.shape[-1]))
    start, steps = (nothing, nothing[0], jnp.zeros_like(is_last[0])), (jnp.arange(1, size), is_last)
    (integrated, pull, passed), draws = lax.scan(eliminate, start, steps, reverse=True)
    on_s = integrated[0] - pull[1] * pull + row_of_form(0, passed)
    return 1 + jnp.maximum(on_s[1], 0), -on_s[0], *draws
