"""The one-way and regression models, with the priors that the quadrature uses.

The data are divided by their residual standard deviation. Each parameter is sampled as a distance
from its approximate posterior mode, given the parameters before it, in approximate standard
deviations. That changes no density, and leaves NUTS a near-spherical posterior with no funnel,
whether the prior or the data dominate.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evidax.sampling.quiet import distributions, numpyro


def one_way(means: ArrayLike, sds: ArrayLike, ns: ArrayLike, scale: ArrayLike = 0.5) -> None:
    """The sites `means` and `effects` (σα) are in the data's units. A group may have n = 0.

    α_k | g ~ N(0, g),   g ~ IG(½, scale²/2),   p(μ, σ) ∝ 1/σ,   mean_k ~ N(μ + σα_k, σ²/n_k)
    """
    means, sds, ns, scale = as_floats(means, sds, ns, scale)
    group_dfs = jnp.maximum(ns - 1, 0)
    residual_df, n = group_dfs.sum(), ns.sum() - 1
    unit = jnp.sqrt(jnp.where(ns > 1, group_dfs * sds**2, 0).sum() / residual_df)
    origin = means[jnp.argmax(ns)]
    observed = jnp.where(ns > 0, (means - origin) / unit, 0)
    g = variance_ratio(scale, (observed**2 + 1 / jnp.maximum(ns, 1)).mean(where=ns > 0))

    weights = ns / (1 + ns * g)
    average = weights @ observed / weights.sum()
    squares = residual_df + weights @ (observed - average) ** 2
    sigma = residual_sd(residual_df, jnp.sqrt(squares / n), curvature=2 * n)
    mu = near("mu", average, sigma / jnp.sqrt(weights.sum()))

    effects = numpyro.deterministic("effects", unit * _effects(observed - mu, ns, g, sigma))
    numpyro.deterministic("means", origin + unit * mu + effects)


def regression(
    projections: ArrayLike,
    residual_ss: ArrayLike,
    n: ArrayLike,
    scale: ArrayLike = 2**0.5 / 4,
    predictors: ArrayLike | None = None,
) -> None:
    """With centred predictors X = QR, `projections` is Q'y and the site `coordinates` is Rβ.

    Rβ | g, σ ~ N(0, gσ²),   g ~ IG(½, n·scale²/2),   p(σ) ∝ 1/σ,   Q'y ~ N(Rβ, σ²)

    Entries past the number of `predictors` are padding.
    """
    projections, residual_ss, n, scale = as_floats(projections, residual_ss, n, scale)
    (count,) = as_floats(len(projections) if predictors is None else predictors)
    used = jnp.arange(len(projections), dtype=float) < count
    residual_df = n - 1 - used.sum(dtype=float)
    unit = jnp.sqrt(residual_ss / residual_df)
    observed = jnp.where(used, projections / unit, 0)
    g = variance_ratio(jnp.sqrt(n) * scale, (observed**2 + 1).mean(where=used))

    squares = residual_df + observed @ observed / (1 + g)
    sigma = residual_sd(residual_df, jnp.sqrt(squares / (n - 1)), curvature=2 * (n - 1))
    numpyro.deterministic("coordinates", unit * _effects(observed, used.astype(float), g, sigma))


def variance_ratio(scale: Array, observed: Array, df: Array | float = 1.0) -> Array:
    """g ~ IG(df/2, df·scale²/2), where the data alone suggest g = `observed`.

    There may be one mode near the prior's and one near the data's. They are put near ∓1, so that
    chains start in both and R-hat shows it if they do not mix.
    """
    far = jnp.log1p(observed / (scale**2 * (df + 1)))
    log_ratio = near("g", far / 2, far / 2 + jnp.sqrt(2 / (df + 1)))
    numpyro.factor("g_prior", -df / 2 * (log_ratio + jnp.expm1(-log_ratio)))
    g: Array = numpyro.deterministic("g", scale**2 * jnp.exp(log_ratio))
    return g


def residual_sd(df: Array, mode: Array, curvature: Array) -> Array:
    """σ, with a flat prior on its log, given residual squares df ~ σ²χ²(df)."""
    log_sigma = near("sigma", jnp.log(mode), curvature**-0.5)
    numpyro.factor("residuals", -df * (log_sigma + jnp.expm1(-2 * log_sigma) / 2))
    return jnp.exp(log_sigma)


def _effects(observed: Array, ns: Array, g: Array, sigma: Array) -> Array:
    """σα, where α ~ N(0, g) and `observed` ~ N(σα, σ²/ns)."""
    variance = g / (1 + ns * g)
    alpha = near("alpha", ns * variance * observed / sigma, jnp.sqrt(variance))
    normal_factor("alpha_prior", alpha, jnp.sqrt(g))
    normal_factor("observed", observed - sigma * alpha, sigma, ns)
    return sigma * alpha


def near(name: str, centre: Array, spread: Array) -> Array:
    """A parameter with a flat density, sampled in units of `spread` from `centre`."""
    flat = distributions.ImproperUniform(distributions.constraints.real, (), centre.shape)
    distance: Array = numpyro.sample(f"{name}_distance", flat)
    numpyro.factor(f"{name}_jacobian", jnp.log(jnp.broadcast_to(spread, centre.shape)).sum())
    return centre + spread * distance


def normal_factor(name: str, deviation: Array, sd: Array, n: Array | float = 1.0) -> None:
    """The density of `deviation` ~ N(0, sd²/n), up to a constant. Where n = 0 there is none."""
    log_density = -n * (deviation / sd) ** 2 / 2 - jnp.where(n, jnp.log(sd), 0)
    numpyro.factor(name, log_density.sum())


def as_floats(*values: ArrayLike) -> list[Array]:
    return [jnp.asarray(value, float) for value in values]
