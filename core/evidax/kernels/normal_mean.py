"""A normal estimate of an effect d, under a Cauchy, normal or Student t prior.

The estimate m has variance V, so the likelihood is L(d) = exp(−(d − m)²/2V). Student's density
with ν degrees of freedom, location c and scale r is a mixture of normal ones:

    (1 + (d − c)²/νr²)^(−a) = E[ exp(−ρ(d − c)²/2w²) ],   ρ ~ Gamma(a, rate a)

with a = (ν + 1)/2 and w² = r²ν/(ν + 1). Given ρ, the posterior of d is normal, with

    sd = w√V/√A,   mean/sd = z = (w²m + ρVc)/(w√V·√A),   A = w² + ρV,

and d integrates out to √(2π)·sd·exp(−ρ(m − c)²/2A), times Φ(z) where d must be positive.
That leaves a trapezoid rule in log ρ, good to 1e-8 for ν from 0.2 to 1e6. The evidence under
an uncut Cauchy prior has a shorter way, the Voigt function.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evidax.kernels.truncated_prior import TruncatedPrior
from evidax.numerics import gamma, gamma_bumps, normal
from evidax.numerics.elementary import log, log1p
from evidax.numerics.voigt import voigt
from evidax.vocabulary.effect_prior import Family

# Bumps with a below this have a long left tail. Along it the nodes spread out doubly
# exponentially, starting at this margin below the last peak.
_LONG_TAILED_BELOW, _MARGIN = 8.0, 1.5
_WIDEST_SPREAD = 5.0  # more than any row needs; keeps those that are done from overflowing
_MOST_NODES = 4096  # a row that needs more, which takes a ν in the thousands, is NaN


@dataclass(frozen=True)
class Form:
    """What shapes the computation. For d < 0, mirror the estimate and the location."""

    family: Family
    is_positive: bool  # whether the prior is cut to d > 0


class Prior(NamedTuple):
    scale: Array
    location: Array
    df: Array  # as `student_df` gives it


def log_prior_mass(prior: Prior, is_positive: Array | bool) -> Array:
    """The log of the integral of the prior's density, with that density 1 at its location."""
    upper = jnp.full_like(prior.df, jnp.inf)
    lower = jnp.where(is_positive, 0.0, -upper)
    cut = TruncatedPrior(prior.location, prior.scale, prior.df, lower, upper)
    return cut.log_anchor_density() + cut.log_mass()


def best_fit(estimate: Array, is_positive: Array | bool) -> Array:
    """d̂, the effect with the greatest likelihood among those that the prior allows."""
    return jnp.where((estimate < 0) & is_positive, 0.0, estimate)


def log_integral(estimate: Array, variance: Array, prior: Prior, form: Form) -> Array:
    """log ∫ density(d)·L(d)/L(d̂) dd, for the density of `log_prior_mass`."""
    if form.family == "cauchy" and not form.is_positive:
        per_sd = lax.rsqrt(variance)
        width = prior.scale * per_sd
        return log(prior.scale * width * voigt((estimate - prior.location) * per_sd, width))
    peak, (total,) = _mix(estimate, variance, prior, form, lambda z, sd: ())
    return peak + log(total) + normal.LOG_SQRT_2PI


def posterior_means(
    estimate: Array,
    variance: Array,
    prior: Prior,
    form: Form,
    functions: Callable[[Array, Array], tuple[Array, ...]],
) -> tuple[Array, ...]:
    """The posterior means, over ρ, of `functions(z, sd)`."""
    _, (total, *sums) = _mix(estimate, variance, prior, form, functions)
    return tuple(each / total for each in sums)


def _mix(
    estimate: Array,
    variance: Array,
    prior: Prior,
    form: Form,
    functions: Callable[[Array, Array], tuple[Array, ...]],
) -> tuple[Array, tuple[Array, ...]]:
    """Weighted sums over ρ of 1 and of the functions, and the log of the unit that they are in."""
    width_squared = prior.scale**2 * (1 if form.family == "normal" else prior.df / (prior.df + 1))
    product = jnp.sqrt(width_squared * variance)
    precision, per_width_squared, per_product = 1 / variance, 1 / width_squared, 1 / product

    def given(rho: Array | float) -> tuple[Array, tuple[Array, ...]]:
        inverse = lax.rsqrt(width_squared + rho * variance)
        z = (width_squared * estimate + rho * variance * prior.location) * per_product * inverse
        exponent = -rho / 2 * ((estimate - prior.location) * inverse) ** 2
        factor = sd = product * inverse
        if form.is_positive:
            # Where z < 0, the exponent of Φ(z) joins the others on paper, so that none cancels.
            best, against = best_fit(estimate, form.is_positive), z < 0
            at_zero = -(best**2 * precision + rho * prior.location**2 * per_width_squared) / 2
            exponent = jnp.where(
                against, at_zero, exponent + (estimate - best) ** 2 * precision / 2
            )
            tail = normal.scaled_tail(jnp.where(against, -z, z))
            factor = sd * jnp.where(against, tail, 1 - tail * jnp.exp(-z * z / 2))
        return exponent, (factor, *(factor * value for value in functions(z, sd)))

    if form.family == "normal":
        return given(1.0)
    a = (prior.df + 1) / 2
    top, step, bend, nodes = lax.stop_gradient(_rule(estimate, variance, prior, form))

    def at_node(index: Array | float) -> tuple[Array, tuple[Array, ...]]:
        s = top - index * step
        spread = jnp.exp(jnp.minimum(bend - s, _WIDEST_SPREAD))
        rho = jnp.exp(s - spread)
        exponent, terms = given(rho)
        return exponent - a * (rho - 1 - s + spread), tuple((1 + spread) * term for term in terms)

    def add_node(
        state: tuple[Array, Array, tuple[Array, ...]],
    ) -> tuple[Array, Array, tuple[Array, ...]]:
        index, peak, sums = state
        exponent, terms = at_node(index)
        exponent = jnp.where(index <= nodes, exponent, -jnp.inf)
        higher = exponent > peak
        ratio = jnp.exp(jnp.where(higher, peak - exponent, exponent - peak))
        sums = tuple(
            jnp.where(higher, total * ratio + term, total + ratio * term)
            for total, term in zip(sums, terms, strict=True)
        )
        return index + 1, jnp.where(higher, exponent, peak), sums

    affordable = nodes <= _MOST_NODES
    last = jnp.max(jnp.where(affordable, nodes, 0), initial=0)
    _, peak, sums = lax.while_loop(lambda s: s[0] <= last, add_node, (jnp.ones(()), *at_node(0.0)))
    return jnp.where(affordable, peak + gamma.log_peak(a) + log(step), jnp.nan), sums


def _rule(
    estimate: Array, variance: Array, prior: Prior, form: Form
) -> tuple[Array, Array, Array, Array]:
    """The first node in log ρ, the step, where the nodes begin to spread, and their number.

    Each d adds a gamma bump that peaks at ρ = 1/(1 + (d − c)²/νr²).
    """
    a, unit = (prior.df + 1) / 2, prior.df * prior.scale**2
    gap = (best_fit(estimate, form.is_positive) - prior.location) ** 2 / unit
    if form.is_positive:
        gap = jnp.maximum(gap, jnp.minimum(prior.location, 0) ** 2 / unit)
    long_tailed = a < _LONG_TAILED_BELOW
    # Around its centre d goes as far as both the likelihood and the prior's tail allow.
    by_likelihood = log1p(
        2 * gap + jnp.where(long_tailed, 2, 4 * gamma_bumps.DEPTH) * variance / unit
    )
    lowest_peak = -jnp.minimum(by_likelihood, log1p(gap) + 2 * gamma_bumps.DEPTH / prior.df)
    bend = jnp.where(long_tailed, lowest_peak - _MARGIN, -jnp.inf)
    tail = jnp.where(long_tailed, _MARGIN + log(gamma_bumps.DEPTH / a), gamma_bumps.reach_below(a))
    top, step = gamma_bumps.reach_above(a), gamma_bumps.step(a)
    return top, step, bend, jnp.ceil((top - lowest_peak + tail) / step)
