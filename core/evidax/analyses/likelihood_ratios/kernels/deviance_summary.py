"""From a distribution of the deviance to the fields that the options ask for."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from evidax.analyses.likelihood_ratios.kernels.deviance import (
    PosteriorRatio,
    probabilities,
    quantile,
)
from evidax.analyses.likelihood_ratios.kernels.deviance_sampling import (
    DRAWS_PER_CHUNK,
    draw,
    simulate,
)
from evidax.analyses.likelihood_ratios.spec.shared import (
    RatioOptions,
    SimulationOptions,
    is_unresolved,
)

# across(function, distribution, values, **settings) applies the function to each pairing of a
# row with a value. The results have the rows' axes, then the values'.
Across = Callable[..., Any]


def across_arrays(
    function: Callable[..., Any], distribution: Any, values: Any, **settings: Any
) -> Any:
    """`Across` for JAX arrays."""
    values = jnp.asarray(values, jnp.float64)
    shape = (*distribution[0].shape, *values.shape)
    new_axes = tuple(range(-values.ndim, 0))
    paired = jax.tree.map(
        lambda field: jnp.broadcast_to(jnp.expand_dims(field, new_axes), shape), distribution
    )
    return function(paired, jnp.broadcast_to(values, shape), **settings)


def summarise(
    distribution: Any, k: Any, options: RatioOptions, seed: Any = 0, across: Across = across_arrays
) -> PosteriorRatio:
    """The posterior likelihood ratio. Unlike the other options, k and the seed may be traced."""
    if isinstance(options, SimulationOptions) and options.method == "monte-carlo":
        result = across(simulate, distribution, k, seed=seed, draws=int(options.draws))
        # Draws say next to nothing of the log of a probability that they hardly ever hit.
        simulated, xp = result.log_probability_above, result.mc_error.__array_namespace__()
        exact = across(probabilities, distribution, k).log_probability_above
        above = xp.where(is_unresolved(simulated, result.mc_error), exact, simulated)
        result = result._replace(log_probability_above=above)
        if options.keep_draws:
            chunks = np.arange(np.ceil(options.draws / DRAWS_PER_CHUNK))
            draws = across(draw, distribution, chunks, seed=seed)
            draws = draws.reshape(*draws.shape[:-2], len(chunks) * DRAWS_PER_CHUNK)
            result = result._replace(deviance_draws=draws[..., : options.draws])
    else:
        result = across(probabilities, distribution, k)
    if options.quantiles:
        levels = np.array(options.quantiles)
        # LR falls as D grows, so its quantiles mirror those of D. Symmetric levels serve twice.
        both = np.stack([levels, 1 - levels])
        _, distinct, place = np.unique(both.round(15), return_index=True, return_inverse=True)
        found = across(quantile, distribution, both.ravel()[distinct])
        own, mirrored = place.reshape(both.shape)
        result = result._replace(
            deviance_quantiles=found[..., own], log_lr_quantiles=-found[..., mirrored] / 2
        )
    return PosteriorRatio(*result)
