"""The Bayes factor of a linear model under a mixture of g priors.

With q the ratio of explained to residual sum of squares, n the total degrees of freedom, and
y = 1/v for the prior variance ratio v ~ InverseGamma(½, h):

    B10 = (1 + q)^(n/2) · √(h/π) ∫₀^∞ e^(−hy) (1 + y)^(−½) (1 + qy/(1 + y))^(−n/2) dy
"""

import math

import jax.numpy as jnp
from jax import Array, lax

from evidax.numerics.derivatives import elementwise
from evidax.numerics.elementary import log, log1p
from evidax.numerics.half_line import laplace


@elementwise
def log_bayes_factor(q: Array, n: Array, h: Array) -> Array:
    """log B10 for any q ≥ 0, n ≥ 2 and h > 0."""

    def integrand(y: Array) -> Array:
        return lax.rsqrt(1 + y) * jnp.exp(-n / 2 * log1p(q * y / (1 + y)))

    integral = laplace(integrand, h, flat_below=1 / (1 + n * q))
    return n / 2 * log1p(q) + log(jnp.sqrt(h / math.pi) * integral)
