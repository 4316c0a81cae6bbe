"""The Bayes factor of a linear model under a mixture of g priors.

Let q be the ratio of explained to residual sum of squares, n the total degrees of freedom and
p those of the effect. Given the prior variance ratio v = 1/y, and with w = y/(1 + y),

    b(y) = w^(p/2) · [(1 + q)/(1 + qw)]^(n/2),      B10 = E[b(y)],  y ~ Gamma(½, rate h).

| model                          | p          | n              | h                  |
| t test                         | 1          | ν + 1          | N·scale²/2         |
| regression on N observations   | predictors | N − 1          | N·scale²/2         |
| K groups of m observations     | K − 1      | K·m − 1        | m·scale²/2         |

Unbalanced designs change b, and the correlation changes the distribution of y.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evidax.numerics import half_line
from evidax.numerics.derivatives import rowwise
from evidax.numerics.elementary import log, log1p


def log_bayes_factor(
    q: Array, n: Array, h: Array, p: ArrayLike = 1.0, budget: ArrayLike = math.inf
) -> Array:
    """log B10 to 1e-10, for q from 0 to 1e200, n > p ≥ 0 and h > 0.

    Typical rows take 20 to 32 nodes. Those that need more than `budget` give NaN at no cost.
    """
    value: Array = _log_bayes_factor(*jnp.broadcast_arrays(q, n, h, p, budget))
    return value


@rowwise
def _log_bayes_factor(q: Array, n: Array, h: Array, p: Array, budget: Array) -> Array:
    def log_ratio(y: Array, log_y: Array) -> Array:
        return p / 2 * (log_y - log1p(y)) - n / 2 * log1p(q * y / (1 + y))

    def rate(y: Array | float) -> Array:
        return h + (p + n * q / (1 + (1 + q) * y)) / (2 + 2 * y)

    shape = (p + 1) / 2
    end = half_line.tightened(half_line.gamma_end(shape) / h, shape, rate)
    rule = half_line.rule(shape, rate(0.0), end).within(budget)
    return n / 2 * log1p(q) + log_mean(log_ratio, h, rule)


def log_mean(
    log_f: Callable[[Array, Array], Array], h: Array, rule: half_line.Rule, **loop: int
) -> Array:
    """log E[f(y)] for y ~ Gamma(½, rate h), from `log_f(y, log y)`."""

    def log_integrand(y: Array, log_y: Array) -> Array:
        return log_f(y, log_y) + log_y / 2 - h * y

    return (
        half_line.log_integral(log_integrand, rule.following(1 / h), **loop) + log(h / math.pi) / 2
    )
