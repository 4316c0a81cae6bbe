"""Posterior probabilities under the shipped NumPyro models, for scorers with `method="nuts"`.

NumPyro is imported by the first call, not by this module.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np

from evidax import models
from evidax.analyses.counting import Counted, count, join
from evidax.vocabulary.columns import Floats
from evidax.vocabulary.sampling import SamplerOptions
from evidax.vocabulary.walls import Region

if TYPE_CHECKING:
    from evidax.models.sampler import Sampler

WIDTHS = (4, 16, 64)  # groups and predictors are padded to one of these
_MAX_DEPTH = 6  # twice what these posteriors need, and a cap on what any row can cost
_TRACKED = {"ttest": "delta", "one_way": "effects", "regression": "coordinates"}

# The parameters are linear in the sampled quantities. From the matrix of that map, of shape
# (quantities, parameters), and the row's index, to the regions of the quantities to measure.
Events = Callable[[Floats, int], Sequence[Region]]


def count_one_way(
    means: Floats, sds: Floats, ns: Floats, scale: Floats, events: Events, options: SamplerOptions
) -> Counted:
    """Events in contrasts of group means: the draws leave out μ, and any empty group."""
    columns = {"means": means, "sds": sds, "ns": ns}

    def count_row(row: int) -> Counted:
        present = ns[row] > 0
        groups = {name: _padded(values[row, present]) for name, values in columns.items()}
        to_groups = _padded(np.eye(len(present))[present])
        data = {**groups, "scale": scale[row]}
        return measure("one_way", data, events(to_groups, row), options)[0]

    return join(map(count_row, range(len(means))))


def count_regression(
    coefficients: Floats,
    gram: Floats,
    residual_ss: Floats,
    n: Floats,
    scale: Floats,
    events: Events,
    options: SamplerOptions,
) -> Counted:
    """Events in the slopes, from their least-squares estimates and the centred X'X."""
    predictors = coefficients.shape[1]

    def count_row(row: int) -> Counted:
        try:
            root = np.linalg.cholesky(gram[row]).T
            inverse = np.linalg.inv(root)
        except np.linalg.LinAlgError:
            root = inverse = np.full_like(gram[row], np.nan)
        data = {"residual_ss": residual_ss[row], "n": n[row], "scale": scale[row]}
        data |= {"projections": _padded(root @ coefficients[row]), "predictors": predictors}
        return measure("regression", data, events(_padded(inverse.T), row), options)[0]

    return join(map(count_row, range(len(coefficients))))


def measure(
    model: str,
    data: Mapping[str, Any],
    regions: Sequence[Region],
    options: SamplerOptions,
    support: Region | None = None,
) -> tuple[Counted, Floats | None]:
    """One row's probabilities of the regions; and its draws given `support`, if it has any."""
    from evidax.analyses.chains import sample_rows
    from evidax.analyses.tempering import ENOUGH_INSIDE, Tempering, with_rare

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
def _sampler(model: str, warmup: int) -> "Sampler":
    from evidax.models.sampler import Sampler

    return Sampler(
        getattr(models, model),
        lambda sites, data: jnp.atleast_1d(sites[_TRACKED[model]]),
        warmup=warmup,
        max_depth=_MAX_DEPTH,
    )


def _padded(values: Floats) -> Floats:
    width = next(width for width in WIDTHS if width >= len(values))
    return np.concatenate([values, np.zeros((width - len(values), *values.shape[1:]))])
