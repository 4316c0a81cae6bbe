"""The JZS t test: a Cauchy prior on the standardised effect, on both sides of zero or on one.

The two-sided Bayes factor is `g_prior`'s, with q = t²/ν, n = ν + 1 and h = N·scale²/2. The side
that the data contradict is an integral of the same kind, free of cancellation:

    B_contradicted = 2·√(h/π) ∫₀^∞ e^(−hy) F(a/σ, n)/σ dy,    σ = √(1 + y),  a = |t|/√(ν + t²)

with F from `student_tail`. The other side follows from B₊ + B₋ = 2·B10.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from evidax.kernels import g_prior
from evidax.kernels.inputs import guarded
from evidax.numerics.derivatives import elementwise
from evidax.numerics.elementary import log
from evidax.numerics.half_line import laplace
from evidax.numerics.student_tail import scaled_tail
from evidax.vocabulary.catalog.ttest import ANALYSIS, TTestOptions
from evidax.vocabulary.options import SIGN, Alternative
from evidax.vocabulary.priors import Cauchy


class Design(NamedTuple):
    size: Array  # N: the squared ratio of the noncentrality to the effect
    df: Array  # ν


def design(n1: Array, n2: Array) -> Design:
    """One sample or pairs where n2 is 0, and two independent groups elsewhere."""
    two = n2 > 0
    return Design(jnp.where(two, n1 * n2 / (n1 + n2), n1), jnp.where(two, n1 + n2 - 2, n1 - 1))


def ttest(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    alternative: Alternative = "two-sided",
    prior: Cauchy = Cauchy(),
) -> Array:
    """log BF10 of `evidax.ttest`, differentiable in t and in the prior's scale."""
    options = TTestOptions(alternative=alternative)
    function: Callable[..., Array] = functools.partial(
        log_bayes_factor, sign=SIGN[alternative] or None
    )
    return guarded(function, ANALYSIS, options, {"t": t, "n1": n1, "n2": n2, "scale": prior.scale})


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


@elementwise
def _contradicted(a: Array, n: Array, h: Array) -> Array:
    tail = scaled_tail(n)
    integral = laplace(lambda y: tail(a, jnp.sqrt(1 + y)), h, flat_below=jnp.ones_like(h))
    return 2 * jnp.sqrt(h / math.pi) * integral
