"""The prior and the posterior of a correlation, in z = atanh ρ, whose double is a log odds.

With a = 1/κ and ζ = atanh r, the prior is sech^(2a) z and the exact likelihood is

    sech^½ z · sech^(n − 3/2)(z − ζ) · ₂F₁(½, ½; n − ½; (1 + ρr)/2).

Each power of sech is a beta density in 2z, and the last factor lies between 1 and 1.18.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from evidax.kernels.bounded_parameter import Model
from evidax.numerics.beta_products import Density, Factor
from evidax.numerics.elementary import log1p

_NODES, _DEPTH = 28, 24.0  # together they reach 2e-10 at n = 3, and 1e-11 from n = 4 on
_SATURATED = 40.0  # beyond this log odds ρ is ±1, and its exponential might overflow


def model(r: Array, n: Array, scale: Array) -> Model:
    a, zeros = 1 / scale, jnp.zeros_like(r)
    near_zero, near_r = a + 0.25, n / 2 - 0.75
    pull = (near_r - near_zero) / (near_r + near_zero)
    mode = _to_log_odds(r) / 2 + jnp.arcsinh(pull * r * lax.rsqrt((1 - r) * (1 + r)))
    factors = Factor(near_zero, near_zero), Factor(near_r, near_r, _to_log_odds(r))
    posterior = Density(factors, mode, _hypergeometric(r, n))
    return Model(Density((Factor(a, a),), zeros), posterior, zeros, _to_log_odds, _from_log_odds)


def _to_log_odds(rho: Array) -> Array:
    """XLA's `arctanh` loses two digits near 0.41."""
    return jnp.asarray(log1p(rho) - log1p(-rho))


def _from_log_odds(s: Array) -> Array:
    return jnp.tanh(s / 2)


def _hypergeometric(r: Array, n: Array) -> Callable[[Array], Array]:
    """₂F₁(½, ½; n − ½; x) ∝ ∫₀^∞ sech^(2n − 3) u · (1 + (1 − x)·sinh² u)^(−½) du, by midpoints."""
    power = 2 * n - 3
    step = lax.stop_gradient(jnp.arcsinh(jnp.sqrt(jnp.expm1(2 * _DEPTH / power))) / _NODES)
    squares = jnp.sinh(jnp.stack([(node + 0.5) * step for node in range(_NODES)])) ** 2
    weights = jnp.exp(-power / 2 * jnp.log1p(squares))

    def at(s: Array) -> Array:
        rho = 1 - 2 / (1 + jnp.exp(jnp.minimum(s, _SATURATED)))
        rest = (1 - rho * r) / 2
        terms = (weights[node] * lax.rsqrt(1 + rest * squares[node]) for node in range(_NODES))
        return sum(terms, start=jnp.zeros_like(s))

    return at
