"""Morey and Wagenmakers's correction of an unrestricted comparison for a restriction R:

    B_r0 = B_e0 · P(R | y) / P(R)

The p value rule takes P(R | y) to be 1 − p/2 where the estimate is in R, and p/2 elsewhere;
from the one-sided p value whose alternative is R, that is 1 − p.
A BIC, AIC or DIC difference is on the scale of 2·log B.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evidax.analyses.order.spec.restrict import ANALYSIS, Measure, RestrictOptions, rule_for
from evidax.engine.tracing import guarded


def restrict(
    unrestricted: ArrayLike,
    posterior_probability: ArrayLike | None = None,
    *,
    prior_probability: ArrayLike = 0.5,
    p_value: ArrayLike | None = None,
    p_one_sided: ArrayLike | None = None,
    direction: ArrayLike | None = None,
    measure: Measure = "bf",
) -> Array:
    """`log_bf_r0` of `evidax.restrict`; for AIC and DIC, which give none, its `difference`."""
    values = {
        "unrestricted": unrestricted,
        "posterior_probability": posterior_probability,
        "p_value": p_value,
        "p_one_sided": p_one_sided,
        "direction": direction,
        "prior_probability": prior_probability,
    }
    options = RestrictOptions(measure=measure, rule=rule_for(values))
    fields = guarded(lambda **row: corrected(**row, options=options), ANALYSIS, options, values)
    return fields["log_bf_r0" if options.gives_bayes_factor else "difference"]


def corrected(
    unrestricted: Array,
    posterior_probability: Array,
    p_value: Array,
    p_one_sided: Array,
    direction: Array,
    prior_probability: Array,
    *,
    options: RestrictOptions,
) -> dict[str, Array]:
    """The fields of a `RestrictResult`, for valid rows."""
    if options.rule == "p-value":
        posterior_probability = jnp.where(direction > 0, 1 - p_value / 2, p_value / 2)
    elif options.rule == "one-sided-p":
        posterior_probability = 1 - p_one_sided
    correction = jnp.log(posterior_probability) - jnp.log(prior_probability)
    fields = {"log_correction": correction}
    if options.gives_difference:
        fields["difference"] = unrestricted + 2 * correction
        log_bf = unrestricted / 2
    else:
        log_bf = jnp.log(unrestricted) if options.measure == "bf" else unrestricted
    if options.gives_bayes_factor:
        fields["log_bf_r0"] = log_bf + correction
    return fields
