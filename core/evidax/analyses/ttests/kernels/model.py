"""The t test as a NumPyro model, sampled as `linear.kernels.models` describes."""

import jax.numpy as jnp
from jax.typing import ArrayLike

from evidax.analyses.linear.kernels.models import (
    as_floats,
    near,
    normal_factor,
    residual_sd,
    variance_ratio,
)
from evidax.analyses.ttests.kernels.noncentral import design
from evidax.sampling.quiet import numpyro
from evidax.spec.priors import DEFAULT_SCALE

_NORMAL_DF = 1e18  # a Student prior with this many degrees of freedom is normal, to rounding error


def ttest(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike = 0.0,
    scale: ArrayLike = DEFAULT_SCALE,
    location: ArrayLike = 0.0,
    df: ArrayLike = 1.0,
) -> None:
    """The site `delta` has a Student prior: Cauchy with df = 1, and normal with df = ∞.

    δ | g ~ N(location, g),   g ~ IG(df/2, df·scale²/2),   p(σ) ∝ 1/σ,   t/√N ~ N(σδ, σ²/N)
    """
    t, n1, n2, scale, location, df = as_floats(t, n1, n2, scale, location, df)
    size, residual_df = design(n1, n2)
    mean = t / jnp.sqrt(size)
    g = variance_ratio(scale, (mean - location) ** 2 + 1 / size, jnp.minimum(df, _NORMAL_DF))

    # With δ integrated out, the mode of σ solves n·σ² + b·σ = a.
    variance, n = g + 1 / size, residual_df + 1
    a, b = residual_df + mean**2 / variance, mean * location / variance
    root = jnp.abs(b) + jnp.sqrt(b * b + 4 * a * n)
    mode = jnp.where(b > 0, 2 * a / root, root / (2 * n))
    sigma = residual_sd(residual_df, mode, curvature=a / mode**2 + n)

    weight = g / variance
    centre = location + weight * (mean / sigma - location)
    delta = numpyro.deterministic("delta", near("delta", centre, jnp.sqrt(weight / size)))
    normal_factor("delta_prior", delta - location, jnp.sqrt(g))
    normal_factor("mean", mean - sigma * delta, sigma, size)
