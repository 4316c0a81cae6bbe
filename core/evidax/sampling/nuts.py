"""Posterior probabilities under the shipped NumPyro models, for scorers with `method="nuts"`.

NumPyro is imported by the first call, not by this module.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from evidax.engine import imports
from evidax.sampling.counting import Counted, count
from evidax.spec.columns import Floats
from evidax.spec.hypotheses.walls import Region
from evidax.spec.sampling import SamplerOptions

if TYPE_CHECKING:
    from evidax.sampling.sampler import Sampler

_MAX_DEPTH = 6  # twice what these posteriors need, and a cap on what any row can cost


class Shipped(NamedTuple):
    """One of our own models."""

    path: str  # module:function
    site: str  # the one whose probabilities are measured


def measure(
    model: Shipped,
    data: Mapping[str, Any],
    regions: Sequence[Region],
    options: SamplerOptions,
    support: Region | None = None,
) -> tuple[Counted, Floats | None]:
    """One row's probabilities of the regions; and its draws given `support`, if it has any."""
    from evidax.sampling.chains import sample_rows
    from evidax.sampling.tempering import ENOUGH_INSIDE, Tempering, with_rare

    row = {name: np.asarray(values, np.float64) for name, values in data.items()}
    sampler = _sampler(model, options.warmup_steps)
    steps = next(sample_rows(sampler, [row], options))
    counted = count(steps, [region.holds(steps.values) for region in regions])
    tempering = Tempering(sampler, row, options, steps.values.shape[-1])
    draws = None
    if support and counted.is_sound[0]:
        inside = support.holds(steps.values)
        is_common = inside.mean() >= ENOUGH_INSIDE
        draws = steps.values[inside] if is_common else tempering.draws_within(support)
    return with_rare(counted, regions, tempering.log_probability), draws


@functools.cache
def _sampler(model: Shipped, warmup: int) -> "Sampler":
    from evidax.sampling.sampler import Sampler

    return Sampler(
        imports.named(model.path),
        lambda sites, data: jnp.atleast_1d(sites[model.site]),
        warmup=warmup,
        max_depth=_MAX_DEPTH,
        is_ours=True,
    )
