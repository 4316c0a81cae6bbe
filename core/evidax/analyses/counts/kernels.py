"""The Bayes factor for a proportion θ with a beta prior, against θ = null.

It is the prior's density at the null over the posterior's (Savage and Dickey). On one side,

    B = (posterior tail / posterior density) / (prior tail / prior density),

and each of those ratios is integrated whole, so nothing cancels where the data contradict the
side. Valid for up to 1e12 trials and prior shapes from 1e-3 to 1e6.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evidax.analyses.bounded.kernels import BoundedModel, of_regions
from evidax.analyses.counts.spec import ANALYSIS, BinomialOptions, binomial_columns
from evidax.engine.tracing import guarded
from evidax.numerics import beta
from evidax.numerics.beta_products import BetaFactor, Density
from evidax.spec.options import Alternative
from evidax.spec.priors import Beta
from evidax.spec.regions import Interval


def binomial(
    successes: ArrayLike,
    trials: ArrayLike,
    null: ArrayLike,
    *,
    alternative: Alternative = "two-sided",
    prior: Beta = Beta(),
    interval: Interval | None = None,
    null_interval: Interval | None = None,
) -> Array:
    """log BF10 of `evidax.binomial`, differentiable in the null and in the prior's shapes.

    The ends of an interval are plain numbers, not traced ones.
    """
    options = BinomialOptions(
        alternative=alternative, interval=interval, null_interval=null_interval
    )

    def function(**columns: Array) -> Array:
        if options.sign is None:
            return jnp.asarray(of_regions(model, options, *columns.values()))
        return jnp.asarray(log_bayes_factor(**columns, sign=options.sign or None))

    log_bf10: Array = guarded(
        function, ANALYSIS, options, binomial_columns(successes, trials, null, prior)
    )
    return log_bf10


def model(
    successes: Array, trials: Array, null: Array, prior_a: Array, prior_b: Array
) -> BoundedModel:
    shapes = (prior_a, prior_b), (prior_a + successes, prior_b + (trials - successes))
    prior, posterior = (Density((BetaFactor(a, b),), beta.mode(a, b)) for a, b in shapes)
    return BoundedModel(prior, posterior, null, beta.logit, jax.nn.sigmoid)


@jax.jit
def log_bayes_factor(
    successes: Array,
    trials: Array,
    null: Array,
    prior_a: Array,
    prior_b: Array,
    sign: ArrayLike | None,
) -> Array:
    """log B10 for valid rows of one shape. `sign` is the alternative's side, or None for both."""
    a = jnp.stack([prior_a, prior_a + successes])
    b = jnp.stack([prior_b, prior_b + (trials - successes)])
    before, after = log_width(null[None], a, b, sign)
    return jnp.asarray(after - before)


def log_width(null: Array, a: Array, b: Array, sign: ArrayLike | None) -> Array:
    """Beta(a, b)'s mass under the alternative over its density at the null, in log odds."""
    logit = beta.logit(null)
    if sign is None:
        return -beta.log_density(logit, a, b)
    return beta.log_mills_ratios(logit, a, b).swapped(jnp.asarray(sign) > 0).lower
