"""The two-sided correlation test for typical studies, as a short series of positive terms.

In the notation of `correlation`, with b = a + ½ and c = b + M,

    B10 = G(a)/G(a + M) · (1 − r²)^(b − M) · ₂F₁(b, b; c; r²),      G(x) = Γ(x + ½)/Γ(x).

The series is short where n is large or r is small.
"""

import jax.numpy as jnp
from jax import Array

from evidax.numerics.elementary import log, log1p
from evidax.numerics.gamma import half_ratio

_TERMS = 32
_TOLERANCE = 1e-14  # of the series; its derivative in a narrow prior's scale loses eight digits


def two_sided(r: Array, n: Array, scale: Array) -> Array:
    """log B10, or NaN where the series is too long."""
    a, m = 1 / scale, (n - 1) / 2
    b, z, per_c = a + 0.5, r * r, 1 / (a + 0.5 + m)
    # Horner's scheme, with the terms' denominators multiplied out. `last` is the last term.
    total = denominator = last = jnp.ones_like(z)
    for k in reversed(range(_TERMS)):
        growth = (b + k) ** 2 * (z * per_c) * (1 / (k + 1))
        denominator *= 1 + k * per_c
        total, last = denominator + growth * total, growth * last
    largest_ratio = z * jnp.maximum(1, (b + _TERMS) * (1 / (_TERMS + 1)))  # of the terms left out
    converged = last < _TOLERANCE * (1 - largest_ratio) * total

    # Near 1, 1 − r² keeps its digits only as a product.
    log_unexplained = -log1p(z / ((1 - r) * (1 + r)))
    (prior, prior_rest), (posterior, posterior_rest) = half_ratio(a), half_ratio(a + m)
    series = log(total / denominator * prior / posterior) + prior_rest - posterior_rest
    value = series + (b - m) * log_unexplained
    return jnp.where(converged, value, jnp.nan)
