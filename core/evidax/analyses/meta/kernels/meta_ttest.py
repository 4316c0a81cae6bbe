"""One effect common to many t tests: the product of their exact likelihoods."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.typing import ArrayLike as Labels

from evidax.analyses.meta.kernels.groups import table_of_groups
from evidax.analyses.meta.spec.meta_ttest import ANALYSIS, MetaTTestOptions
from evidax.analyses.ttests.kernels import effect_posterior, noncentral
from evidax.analyses.ttests.kernels.effect_panels import Likelihood
from evidax.analyses.ttests.spec.effect_prior import split_prior, student_df
from evidax.engine.tracing import as_plain, guarded, require_float64
from evidax.numerics.derivatives import rowwise
from evidax.spec.options import Alternative
from evidax.spec.priors import Cauchy, EffectPrior
from evidax.spec.problems import ArgumentError
from evidax.spec.regions import Interval


def meta_ttest(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    *,
    group: Labels | None = None,
    alternative: Alternative = "two-sided",
    prior: EffectPrior = Cauchy(),
    interval: Interval | None = None,
    null_interval: Interval | None = None,
) -> Array:
    """log BF10 of `evidax.meta_ttest`, differentiable in t and in the prior's parameters.

    The studies lie along the last axis, and the prior broadcasts against the other axes. With
    `group`, whose labels cannot be traced, that axis gives way to one over the groups, each of
    which costs as much as the largest. A bad study gives its group NaN.
    """
    require_float64()
    family, settings = split_prior(prior)
    options = MetaTTestOptions(
        alternative=alternative, prior=family, interval=interval, null_interval=null_interval
    )
    observed = {"t": t, "n1": n1, "n2": 0.0 if n2 is None else n2, "group": group}
    values = as_plain(ANALYSIS, options, {**observed, **settings})
    given = (jnp.asarray(values[name], jnp.float64) for name in ("t", "n1", "n2"))
    studies = jnp.broadcast_arrays(*map(jnp.atleast_1d, given))
    if not (count := studies[0].shape[-1]):
        raise ArgumentError("t", "needs at least one study")
    present = np.ones(count, bool)
    if group is not None:
        members, size = table_of_groups(values["group"], count)
        present = np.arange(size.max()) < size[:, None]
        studies = [column[..., members] for column in studies]

    def score(
        t: Array, n1: Array, n2: Array, scale: Array, location: Array, prior_df: Array
    ) -> Array:
        weights = jnp.broadcast_to(present.astype(float), t.shape)
        by_study = (jnp.moveaxis(column, -1, 0) for column in (t, n1, n2, weights))
        by_group = (column[..., 0] for column in (location, scale, student_df(family, prior_df)))
        value = _log_bayes_factor(np.array(options.regions), *by_study, *by_group)
        return jnp.broadcast_to(value[..., None], t.shape)

    columns = dict(zip(("t", "n1", "n2"), studies, strict=True))
    columns |= {name: jnp.asarray(values[name])[..., None] for name in settings}
    scores = guarded(score, ANALYSIS, options, columns)
    return jnp.where(jnp.isnan(scores).any(-1), jnp.nan, scores[..., 0])


@jax.jit
@rowwise
def _log_bayes_factor(
    regions: Array, t: Array, n1: Array, n2: Array, weights: Array, *prior: Array
) -> Array:
    """For valid studies along the first axis, each with a weight of 1, or 0 to leave it out."""

    def pooled(values: Array) -> Array:
        # A loop, since jax 0.10.2 can miscompile a sum over an axis that was broadcast.
        return lax.scan(lambda a, b: (a + b, None), jnp.zeros(t.shape[1:]), weights * values)[0]

    study = noncentral.study(t, n1, n2)
    precision = pooled(study.precision)
    likelihood = Likelihood(
        lambda effect: pooled(study.remainder(effect)) - precision * effect**2 / 2,
        pooled(study.precision * study.estimate) / precision,
        jnp.full_like(precision, noncentral.SMALLEST_BEND),
    )
    return effect_posterior.log_bayes_factor(
        likelihood, effect_posterior.StudentPrior(*prior), regions
    )
