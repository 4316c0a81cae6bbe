"""The one-way design with exchangeable fixed effects: α_k/σ ~ N(0, 1/y), y ~ Gamma(½, scale²/2).

Given y, the mean of group k has weight u_k = n_k·y/(n_k + y). With Q(y) the u-weighted sum of
squares of the means, W the sum of squares within groups and N = Σ n_k,

    b(y) = √(N/Σ u_k) · Π (1 + n_k/y)^(−½) · [(W + Q(∞))/(W + Q(y))]^((N−1)/2)

and B10 = E[b(y)]. With equal n_k this is `g_prior`'s integral.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from evidax.analyses.linear.kernels import g_prior
from evidax.analyses.linear.spec import anova as from_groups
from evidax.analyses.linear.spec import anova_from_f as from_f
from evidax.engine.tracing import guarded
from evidax.numerics import half_line
from evidax.numerics.derivatives import rowwise
from evidax.numerics.elementary import log, log1p
from evidax.spec.scaled import GradientOptions


def anova(means: ArrayLike, sds: ArrayLike, ns: ArrayLike, *, scale: ArrayLike = 0.5) -> Array:
    """log BF10 of `evidax.anova`, differentiable in the means, the sds and the scale."""

    def function(means: Array, sds: Array, ns: Array, scale: Array) -> Array:
        value: Array = log_bayes_factor(means, ns, within_squares(sds, ns), scale)
        return value

    values = {"means": means, "sds": sds, "ns": ns, "scale": scale}
    return guarded(function, from_groups.ANALYSIS, GradientOptions(), values)


def anova_from_f(
    f: ArrayLike, groups: ArrayLike, n_per_group: ArrayLike, *, scale: ArrayLike = 0.5
) -> Array:
    """log BF10 of `evidax.anova_from_f`, differentiable in F and the scale."""
    values = {"f": f, "groups": groups, "n_per_group": n_per_group, "scale": scale}
    log_bf: Array = guarded(balanced, from_f.ANALYSIS, GradientOptions(), values)
    return log_bf


@jax.jit
def balanced(
    f: Array, groups: Array, n_per_group: Array, scale: Array, budget: ArrayLike = math.inf
) -> Array:
    """log B10 for valid rows of groups of equal size."""
    q = f * (groups - 1) / (groups * (n_per_group - 1))
    h = n_per_group * scale**2 / 2
    return g_prior.log_bayes_factor(q, groups * n_per_group - 1, h, groups - 1, budget)


def within_squares(sds: Array, ns: Array) -> Array:
    """The sum of squares within groups, which are on the last axis."""
    return (jnp.maximum(ns - 1, 0) * sds**2).sum(-1)


@jax.jit
def log_bayes_factor(
    means: Array, ns: Array, within: Array, scale: Array, budget: ArrayLike = math.inf
) -> Array:
    """log B10 for valid rows, with groups on the last axis. Those with n = 0 are left out."""
    # The largest group has the largest weight at every y, so squares about it do not cancel.
    centre = jnp.take_along_axis(means, jnp.argmax(ns, -1, keepdims=True), -1)
    deviations = jnp.where(ns > 0, means - centre, 0) * lax.rsqrt(within)[..., None]
    by_group = jnp.moveaxis(deviations, -1, 0), jnp.moveaxis(ns, -1, 0)
    value: Array = _log_bayes_factor(*by_group, jnp.full_like(scale, budget), scale**2 / 2)
    return value


class _Sums(NamedTuple):
    """Sums over groups of weights, weighted deviations and their squares, and of one more term."""

    weight: Array
    first: Array
    second: Array
    extra: Array

    @property
    def squares(self) -> Array:
        """The weighted sum of squares about the weighted mean."""
        return self.second - self.first * (self.first / self.weight)


@rowwise
def _log_bayes_factor(deviations: Array, ns: Array, budget: Array, h: Array) -> Array:
    def sums(terms: Callable[[Array], tuple[Array, Array]]) -> _Sums:
        """`terms(n)` gives a group's weight and its extra term."""

        def add(total: _Sums, group: tuple[Array, Array]) -> tuple[_Sums, None]:
            deviation, n = group
            weight, extra = terms(n)
            own = _Sums(weight, weight * deviation, weight * deviation**2, extra)
            return jax.tree.map(jnp.add, total, own), None

        return lax.scan(add, _Sums(*[jnp.zeros_like(h)] * 4), (deviations, ns))[0]

    observed = sums(lambda n: (n, jnp.zeros_like(n)))
    unweighted = sums(lambda n: (jnp.sign(n), jnp.sign(n) / jnp.maximum(n, 1)))
    size, groups = observed.weight, unweighted.weight

    def log_ratio(y: Array, log_y: Array) -> Array:
        # With weights u/y nothing is divided by y, whose square in a derivative could underflow.
        inverse = jnp.exp(-log_y)
        shrunk = sums(lambda n: (n / (jnp.maximum(n, 1) + y), log1p(n * inverse)))
        log_determinant = shrunk.extra + log_y + log(shrunk.weight / size)
        return -(log_determinant + (size - 1) * log1p(y * shrunk.squares)) / 2

    largest_rate = h + (unweighted.extra + (size - 1) * unweighted.squares) / 2
    rule = half_line.rule(groups / 2, largest_rate, half_line.gamma_end(groups / 2) / h)
    log_mean = g_prior.log_mean(log_ratio, h, rule.within(budget), nodes_per_pass=1)
    return (size - 1) / 2 * log1p(observed.squares) + log_mean
