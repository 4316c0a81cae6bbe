"""The upper tail and the density at x of d + τ·e, for standard normal e and a normal d.

Everything is in units of d's standard deviation. A d that is cut to d > 0 had that standard
deviation, and the mean z, before the cut.
"""

import math

import jax.numpy as jnp
from jax import Array, lax
from numpy.polynomial.legendre import leggauss

from evidax.numerics import normal

_REACH = 6.5  # standard deviations: 4e-11 of a normal variate lies beyond
_NODES, _WEIGHTS = leggauss(32)  # 1e-9 for a density times a distribution function over that reach
_PEAK = 1 / math.sqrt(2 * math.pi)


def uncut(x: Array, z: Array, tau: Array) -> tuple[Array, Array]:
    per_sd = lax.rsqrt(1 + tau * tau)
    return _standard((x - z) * per_sd, per_sd)


def cut(x: Array, z: Array) -> tuple[Array, Array]:
    """For τ = 0 and x ≥ 0, where the tail is Φ(z − x)/Φ(z)."""
    bell, per_mass = _scaled_bell(x, z), 1 / _scaled_mass(z)
    tail = normal.scaled_tail(jnp.abs(x - z)) * bell
    return jnp.where(x < z, 1 - tail, tail) * per_mass, _PEAK * bell * per_mass


def cut_sum(x: Array, z: Array, tau: Array) -> tuple[Array, Array]:
    """For τ > 0."""
    # Where d has mass and e can still tip the balance, both factors are smooth.
    furthest = jnp.where(z < 0, _REACH**2 / (jnp.hypot(z, _REACH) - z), z + _REACH)
    lower = jnp.maximum(jnp.maximum(z - _REACH, 0), x - _REACH * tau)
    upper = jnp.maximum(x + _REACH * tau, 0)
    length = jnp.maximum(jnp.minimum(upper, furthest) - lower, 0)
    per_tau = 1 / tau

    def add_node(total: Array, node: tuple[Array, Array]) -> tuple[Array, None]:
        place, weight = node
        d = lower + place * length
        tail, density = _standard((x - d) * per_tau, per_tau)
        weight *= _scaled_bell(d, z)
        return total + lax.complex(weight * tail, weight * density), None

    rule = jnp.asarray((_NODES + 1) / 2), jnp.asarray(_WEIGHTS / 2)
    total, _ = lax.scan(add_node, jnp.zeros(length.shape, complex), rule)
    unit = _PEAK * length / _scaled_mass(z)
    return cut(upper, z)[0] + unit * total.real, unit * total.imag


def _standard(x: Array, per_sd: Array) -> tuple[Array, Array]:
    """Of a normal variate, x standard deviations above its mean."""
    against = -x
    return normal.cdf(against), _PEAK * per_sd * jnp.exp(-against * against / 2)


# Where z < 0 these two are multiplied by exp(z²/2), so that their ratio survives.


def _scaled_bell(d: Array, z: Array) -> Array:
    return jnp.exp(jnp.where(z < 0, d * (z - d / 2), -((d - z) ** 2) / 2))


def _scaled_mass(z: Array) -> Array:
    return jnp.where(z < 0, normal.scaled_tail(jnp.abs(z)), normal.cdf(z))
