"""The JZS t test: a Cauchy prior on the standardised effect, on both sides of zero or on one.

The two-sided Bayes factor is `g_prior`'s, with q = t²/ν, n = ν + 1 and h = N·scale²/2. The side
that the data contradict is an integral of the same kind, free of cancellation:

    B_contradicted = 2·√(h/π) ∫₀^∞ e^(−hy) F(a/σ, n)/σ dy,    σ = √(1 + y),  a = |t|/√(ν + t²)

with F from `student_tail`. The other side follows from B₊ + B₋ = 2·B10.
Other priors and hypotheses are left to `noncentral`.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from evidax.analyses.linear.kernels import g_prior
from evidax.analyses.ttests.kernels import jzs_quick, noncentral
from evidax.analyses.ttests.kernels.noncentral import design as design
from evidax.analyses.ttests.spec.effect_prior import split_prior, student_df
from evidax.analyses.ttests.spec.ttest import ANALYSIS, TTestOptions
from evidax.engine.tracing import guarded
from evidax.numerics.derivatives import rowwise
from evidax.numerics.elementary import log, log1p
from evidax.numerics.half_line import laplace
from evidax.numerics.shortcut import with_shortcut
from evidax.numerics.student_tail import scaled_tail
from evidax.spec.options import Alternative
from evidax.spec.priors import Cauchy, EffectPrior
from evidax.spec.regions import Interval


def ttest(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    alternative: Alternative = "two-sided",
    prior: EffectPrior = Cauchy(),
    interval: Interval | None = None,
    null_interval: Interval | None = None,
) -> Array:
    """log BF10 of `evidax.ttest`, differentiable in t and in the prior's parameters.

    The ends of an interval are plain numbers, not traced ones.
    """
    family, settings = split_prior(prior)
    options = TTestOptions(
        alternative=alternative, prior=family, interval=interval, null_interval=null_interval
    )
    central = isinstance(prior.location, int | float) and prior.location == 0

    def score(
        t: Array, n1: Array, n2: Array, scale: Array, location: Array, prior_df: Array
    ) -> Array:
        value: Array
        if central and options.suits_jzs:
            value = _by_either_rule(t, n1, n2, scale, options.sign or None)
        else:
            regions, df = np.array(options.regions), student_df(family, prior_df)
            value = noncentral.log_bayes_factor(regions, t, n1, n2, location, scale, df)
        return value

    return guarded(score, ANALYSIS, options, {"t": t, "n1": n1, "n2": n2, **settings})


@functools.partial(jax.jit, static_argnames="sign")
def _by_either_rule(t: Array, n1: Array, n2: Array, scale: Array, sign: int | None) -> Array:
    general = functools.partial(log_bayes_factor, sign=sign)
    quick = functools.partial(jzs_quick.log_bayes_factor, sign=sign)
    return with_shortcut(general, lambda *row: quick(*row)[0])(t, n1, n2, scale)


@jax.jit
def log_bayes_factor(t: Array, n1: Array, n2: Array, scale: Array, sign: ArrayLike | None) -> Array:
    """log B10 for valid rows of one shape. `sign` is the alternative's side, or None for both."""
    size, df = design(n1, n2)
    h = size * scale**2 / 2
    two_sided = g_prior.log_bayes_factor(t * t / df, df + 1, h)
    if sign is None:
        return two_sided
    along = t * sign
    against = along < 0
    magnitude = jnp.where(against, -along, along)  # unlike abs, keeps the slope at t = 0
    contradicted = _contradicted(magnitude * lax.rsqrt(df + t * t), df + 1, h)
    supported = two_sided + log(2 - contradicted * jnp.exp(-two_sided))
    return jnp.where(against, log(contradicted), supported)


def bounds(t: Array, n1: Array, n2: Array, scale: Array) -> tuple[Array, Array]:
    """The two-sided B10 lies between these, which are close where h is well above t²."""
    size, df = design(n1, n2)
    q, n, h = t * t / df, df + 1, size * scale**2 / 2
    factor = jnp.exp(n / 2 * log1p(q)) * jnp.sqrt(h / math.pi)
    return factor / (h + (1 + n * q) / 2), factor / h


@rowwise
def _contradicted(a: Array, n: Array, h: Array) -> Array:
    tail = scaled_tail(n)
    integral = laplace(lambda y: tail(a, jnp.sqrt(1 + y)), h, flat_below=jnp.ones_like(h))
    return 2 * jnp.sqrt(h / math.pi) * integral
