"""A trapezoid rule in log g that holds for a linear model under any restriction of its effects.

Given d effects η, g is InverseGamma((d + 1)/2, (scale² + |η|²)/2). So whatever the data and the
restriction, the integrand is a mixture of that one shape, shifted. The shape's tails give the
rule's ends and its Fourier transform gives the step, for any relative error ε = e^(−depth).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import gammaln, logsumexp
from jax.typing import ArrayLike

from evidax.analyses.order.kernels.linear_model import (
    LinearModel,
    contrasts_given,
    log_likelihood,
    log_prior,
)
from evidax.numerics.elementary import log, log1p
from evidax.numerics.linear import total
from evidax.numerics.student_tail import scaled_tail

NODES = 32  # in a window. One window serves a typical study at ε = 2e-4.
_FULL_DEPTH = 27.0  # ε = 2e-12, for the integrals that need no simulation


class LogGrid(NamedTuple):
    start: Array
    step: Array
    windows: Array

    def window(self, index: Array) -> Array:
        """The nodes of one window, as log g."""
        return self.start + self.step * (index * NODES + jnp.arange(NODES) + 0.5)


def grid(model: LinearModel, least_scale: Array, most_scale: Array, depth: ArrayLike) -> LogGrid:
    """The rule for every prior scale between the two."""
    model, least_scale, most_scale = lax.stop_gradient((model, least_scale, most_scale))
    observed = model.precisions > 0
    shape = (observed.sum() + 1) / 2
    weakest = jnp.min(jnp.where(observed, model.precisions, jnp.inf))
    longest = (model.df * jnp.sum(model.effects**2) + 2 * shape) / weakest  # bounds a typical |η|²
    start = jnp.log(least_scale**2 / 2 / (shape + depth + jnp.sqrt(2 * shape * depth)))
    stop = jnp.log((most_scale**2 + longest) / 2) + (depth - gammaln(shape + 1)) / shape
    frequency = 2 / math.pi * depth + 1.1 * jnp.sqrt(shape * depth)  # the transform is ε there
    windows = jnp.ceil((stop - start) * frequency / (2 * math.pi * NODES))
    windows = jnp.where(jnp.isfinite(windows), windows, 1)
    return LogGrid(start, (stop - start) / (windows * NODES), windows.astype(int))


def log_bayes_factor(model: LinearModel, scale: Array) -> Array:
    """log B10 of the unrestricted model."""
    # The nodes move with the scale. The prior's own slope, of size 1/scale, would cancel out.
    fixed = lax.stop_gradient(scale)

    def given(g: Array) -> Array:
        return log_likelihood(model, g * (scale / fixed) ** 2)[None]

    return model.df / 2 * log1p(total(model.effects**2)) + _log_mean(model, fixed, given, 1)[0]


def log_sides(model: LinearModel, row: Array, scale: Array) -> Array:
    """log Pr[row·η > 0 | y] and log Pr[row·η < 0 | y]. Given g, row·η is Student's t."""
    tail = scaled_tail(model.df)

    def given(g: Array) -> Array:
        drift = contrasts_given(model, row[None], g).drift[0]
        below = drift < 0
        size = jnp.where(below, -drift, drift) * lax.rsqrt(1 + drift**2)
        smaller = log(tail(size, jnp.ones_like(size))) - model.df / 2 * log1p(drift**2)
        larger = log1p(-jnp.exp(smaller))
        both = jnp.where(below, smaller, larger), jnp.where(below, larger, smaller)
        return jnp.stack(both) + log_likelihood(model, g)

    sides = _log_mean(model, scale, given, 2)
    return -jnp.logaddexp(0, sides[::-1] - sides)


def _log_mean(
    model: LinearModel, scale: Array, log_terms: Callable[[Array], Array], count: int
) -> Array:
    """The log of the prior's mean of each of `count` functions of g."""
    rule = grid(model, scale, scale, _FULL_DEPTH)

    def add_window(index: Array, so_far: Array) -> Array:
        log_g = rule.window(index)
        terms = log_prior(log_g, scale) + log_terms(jnp.exp(log_g))
        return jnp.logaddexp(so_far, logsumexp(terms, axis=1))

    log_sum: Array = lax.fori_loop(0, rule.windows, add_window, jnp.full(count, -jnp.inf))
    return log_sum + jnp.log(rule.step)
