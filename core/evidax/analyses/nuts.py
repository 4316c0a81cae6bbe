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
from evidax.vocabulary.columns import Floats, Mask
from evidax.vocabulary.sampling import SamplerOptions

if TYPE_CHECKING:
    from evidax.models.sampler import Sampler, Steps

WIDTHS = (4, 16, 64)  # groups and predictors are padded to one of these
_ACCEPTANCE = 0.9  # steps this cautious do not diverge at the steep lower edge of log g
_MAX_DEPTH = 6  # twice what these posteriors need, and a cap on what any row can cost
_TRACKED = {"ttest": "delta", "one_way": "effects", "regression": "coordinates"}

# From one row's draws, of shape (chains, draws, parameters), and the row's index, to a mask of
# shape (chains, draws) for each event.
Events = Callable[[Floats, int], Sequence[Mask]]


def count_ttest(
    t: Floats,
    n1: Floats,
    n2: Floats,
    scale: Floats,
    location: Floats,
    df: Floats,
    events: Events,
    options: SamplerOptions,
) -> Counted:
    """Events in δ, whose prior is Student's: Cauchy with df = 1, and normal with df = ∞."""
    columns = {"t": t, "n1": n1, "n2": n2, "scale": scale, "location": location, "df": df}

    def count_row(row: int) -> Counted:
        steps = _sample("ttest", {name: values[row] for name, values in columns.items()}, options)
        return count(steps, events(steps.values, row))

    return join(map(count_row, range(len(t))))


def count_one_way(
    means: Floats, sds: Floats, ns: Floats, scale: Floats, events: Events, options: SamplerOptions
) -> Counted:
    """Events in contrasts of group means: the draws leave out μ. An empty group's are NaN."""
    columns = {"means": means, "sds": sds, "ns": ns}

    def count_row(row: int) -> Counted:
        present = ns[row] > 0
        groups = {name: _padded(values[row, present]) for name, values in columns.items()}
        steps = _sample("one_way", {**groups, "scale": scale[row]}, options)
        steps = steps._replace(values=steps.values[..., : present.sum()])
        effects = np.full((*steps.diverged.shape, len(present)), np.nan)
        effects[..., present] = steps.values
        return count(steps, events(effects, row))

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
        steps = _sample("regression", data, options)
        slopes = steps.values[..., :predictors] @ inverse.T
        return count(steps._replace(values=slopes), events(slopes, row))

    return join(map(count_row, range(len(coefficients))))


def _sample(model: str, data: Mapping[str, Any], options: SamplerOptions) -> "Steps":
    from evidax.analyses.chains import sample_rows

    row = {name: np.asarray(values, np.float64) for name, values in data.items()}
    return next(sample_rows(_sampler(model, options.warmup_steps), [row], options))


@functools.cache
def _sampler(model: str, warmup: int) -> "Sampler":
    from evidax.models.sampler import Sampler

    return Sampler(
        getattr(models, model),
        lambda sites, data: jnp.atleast_1d(sites[_TRACKED[model]]),
        warmup=warmup,
        acceptance=_ACCEPTANCE,
        max_depth=_MAX_DEPTH,
    )


def _padded(values: Floats) -> Floats:
    width = next(width for width in WIDTHS if width >= len(values))
    return np.pad(values, (0, width - len(values)))
