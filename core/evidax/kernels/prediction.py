"""The tail of d + τ·e, for standard normal e and a normal d that may be cut to d > 0.

Everything is in units of d's standard deviation before the cut, in which its mean was z.
"""

import math

import jax.numpy as jnp
from jax import Array, lax
from numpy.polynomial.legendre import leggauss

from evidax.numerics import normal

_REACH = 6.5  # standard deviations: 4e-11 of a normal variate lies beyond
_NODES, _WEIGHTS = leggauss(32)  # 1e-9 for a density times a distribution function over that reach


def exceeds(x: Array, z: Array, tau: Array | None, *, is_positive: bool) -> Array:
    """Pr[d + τe > x], for τ > 0; or where τ is None, Pr[d > x]."""
    if not is_positive:
        return normal.cdf(z - x if tau is None else (z - x) * lax.rsqrt(1 + tau * tau))
    if tau is None:
        return _positive_tail(jnp.maximum(x, 0), z)
    # Where d has mass and e can still tip the balance, both factors are smooth.
    furthest = jnp.where(z < 0, _REACH**2 / (jnp.hypot(z, _REACH) - z), z + _REACH)
    lower = jnp.maximum(jnp.maximum(z - _REACH, 0), x - _REACH * tau)
    upper = jnp.maximum(x + _REACH * tau, 0)
    length = jnp.maximum(jnp.minimum(upper, furthest) - lower, 0)
    per_tau = 1 / tau

    def add_node(total: Array, node: tuple[Array, Array]) -> tuple[Array, None]:
        place, weight = node
        d = lower + place * length
        return total + weight * _scaled_bell(d, z) * normal.cdf((d - x) * per_tau), None

    rule = jnp.asarray((_NODES + 1) / 2), jnp.asarray(_WEIGHTS / 2)
    total, _ = lax.scan(add_node, jnp.zeros_like(length), rule)
    return _positive_tail(upper, z) + total * length / (math.sqrt(2 * math.pi) * _scaled_mass(z))


def _positive_tail(x: Array, z: Array) -> Array:
    """Pr[d > x] = Φ(z − x)/Φ(z), for x ≥ 0."""
    tail = normal.scaled_tail(jnp.abs(x - z)) * _scaled_bell(x, z)
    return jnp.where(x < z, 1 - tail, tail) / _scaled_mass(z)


# Where z < 0 these two are multiplied by exp(z²/2), so that their ratio survives.


def _scaled_bell(d: Array, z: Array) -> Array:
    return jnp.exp(jnp.where(z < 0, d * (z - d / 2), -((d - z) ** 2) / 2))


def _scaled_mass(z: Array) -> Array:
    return jnp.where(z < 0, normal.scaled_tail(jnp.abs(z)), normal.cdf(z))
