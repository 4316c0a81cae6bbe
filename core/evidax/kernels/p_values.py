"""Two-sided p values as logs."""

import math

import jax.numpy as jnp
from jax import Array

from evidax.numerics import beta, normal
from evidax.numerics.elementary import log


def log_p_of_t(t: Array, df: Array) -> Array:
    """t²/(ν + t²) is Beta(½, ν/2) under the null."""
    logit = log(t * t / df + 1e-300)
    return beta.log_tails(logit, jnp.full_like(df, 0.5), df / 2).upper


def log_p_of_count(successes: Array, trials: Array, null: Array) -> Array:
    """Twice the smaller exact binomial tail, and at most 1."""
    # Pr[X ≥ x] = I(null; x, n − x + 1), and likewise for the failures.
    counts, logit = jnp.stack([successes, trials - successes]), beta.logit(null)
    at_least = jnp.maximum(counts, 1)
    tails = beta.log_tails(jnp.stack([logit, -logit]), at_least, trials - at_least + 1).lower
    first, second = jnp.where(counts > 0, tails, 0)
    return jnp.minimum(math.log(2) + jnp.minimum(first, second), 0)


def log_p_of_z(z: Array) -> Array:
    return jnp.minimum(math.log(2) + normal.log_cdf(-jnp.abs(z)), 0)
