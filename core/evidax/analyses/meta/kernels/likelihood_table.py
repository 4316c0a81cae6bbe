"""The log likelihoods of t tests as tables on one grid, so that pooling studies is adding tables.

A table holds remainder(δ)/δ of `noncentral` at the Chebyshev points of some cells: one around 0,
and on each side ones that grow threefold. No study's singularities come near any cell, so the
interpolants are good to about 1e-11 whatever the studies, and however narrow their joint peak.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import chebyshev

from evidax.analyses.ttests.kernels import noncentral
from evidax.analyses.ttests.kernels.effect_panels import Likelihood
from evidax.numerics.elementary import log
from evidax.spec.columns import Floats

POINTS_PER_CELL = 24  # an even number, so that none is at δ = 0
_CENTRAL_RADIUS = 1.5  # holds the whole posterior of a typical meta-analysis
_GROWTH = 3.0
_POINTS = chebyshev.chebpts1(POINTS_PER_CELL)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_POINTS, POINTS_PER_CELL - 1))


def grid(cells_per_side: int) -> Floats:
    """The effects at which tables are filled in, with a row per cell."""
    middles, radii = _cells(cells_per_side)
    return middles[:, None] + radii[:, None] * _POINTS


def tabulate(t: Array, n1: Array, n2: Array, effects: Array) -> Array:
    """Each study's entries at one cell's effects."""
    remainder = noncentral.study(t, n1, n2).remainder
    return jnp.transpose(lax.map(lambda effect: remainder(effect) / effect, effects))


def moments(t: Array, n1: Array, n2: Array) -> Array:
    """What else adds up over studies: the precision, and the estimate times it."""
    study = noncentral.study(t, n1, n2)
    return jnp.stack([study.precision, study.precision * study.estimate], 1)


def likelihood(table: Array, moments: Array) -> Likelihood:
    """From sums of shapes (rows, cells, points) and (rows, 2). It is NaN outside the cells."""
    rows, cells, _ = table.shape
    middles, radii = map(jnp.asarray, _cells(cells // 2))
    series = jnp.tensordot(_TO_SERIES, table.reshape(rows * cells, -1), (1, 1))
    precision, weighted = moments.T

    def log_ratio(effect: Array) -> Array:
        cell = _cell_of(lax.stop_gradient(effect), cells // 2) if cells > 1 else 0
        own = series[:, jnp.arange(rows) * cells + cell] if cells > 1 else series
        value = effect * _clenshaw(own, (effect - middles[cell]) / radii[cell])
        inside = jnp.abs(effect) <= middles[-1] + radii[-1]
        return jnp.multiply(value - precision * effect**2 / 2, jnp.where(inside, 1, jnp.nan))

    bend = jnp.full_like(precision, noncentral.SMALLEST_BEND)
    return Likelihood(log_ratio, weighted / precision, bend)


def _cells(per_side: int) -> tuple[Floats, Floats]:
    """The cells' middles and radii, from left to right."""
    edges = _CENTRAL_RADIUS * _GROWTH ** np.arange(per_side + 1)
    edges = np.concatenate([-edges[::-1], edges])
    return (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2


def _cell_of(effect: Array, per_side: int) -> Array:
    outwards = log(jnp.maximum(jnp.abs(effect) / _CENTRAL_RADIUS, 1)) / math.log(_GROWTH)
    signed = jnp.nan_to_num(jnp.sign(effect) * jnp.ceil(outwards))
    return per_side + jnp.clip(signed, -per_side, per_side).astype(jnp.int32)


def _clenshaw(series: Array, x: Array) -> Array:
    """Σ series[k]·T_k(x)."""
    later, last = series[-1], jnp.zeros_like(x)
    for coefficient in list(series)[-2:0:-1]:
        later, last = coefficient + 2 * x * later - last, later
    return series[0] + x * later - last
