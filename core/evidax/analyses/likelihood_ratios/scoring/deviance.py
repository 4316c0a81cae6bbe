"""What the scorers of posterior likelihood ratios share: distributions of NumPy rows."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from evidax.analyses.likelihood_ratios.kernels.deviance import (
    PosteriorRatio,
    probabilities,
    quantile,
)
from evidax.analyses.likelihood_ratios.kernels.deviance_sampling import draw, simulate
from evidax.analyses.likelihood_ratios.kernels.deviance_summary import summarise
from evidax.analyses.likelihood_ratios.spec.shared import RatioOptions, ThresholdOptions
from evidax.engine.batching import batched
from evidax.spec.columns import Floats, Mask

# The larger size keeps a loop's arrays in the cache.
SIZES = (32, 2048)


def ratio_values(distribution: Any, options: RatioOptions) -> dict[str, Floats]:
    """The fields that the options ask for, by name."""
    k, seed = np.reshape(options.k, options.k_shape), int(getattr(options, "seed", 0))
    fields = summarise(distribution, k, options, seed, across_rows)._asdict()
    return {name: values for name, values in fields.items() if values is not None}


def ratio_values_of_either(
    is_first: Mask, first: Any, second: Any, options: RatioOptions
) -> dict[str, Floats]:
    """`ratio_values`, where each row has one of two distributions."""
    merged: dict[str, Floats] = {}
    for rows, distribution in ((is_first, first), (~is_first, second)):
        if rows.all():
            return ratio_values(distribution, options)
        if rows.any():
            part = distribution._make(field[rows] for field in distribution)
            for name, values in ratio_values(part, options).items():
                merged.setdefault(name, np.empty((len(rows), *values.shape[1:])))[rows] = values
    return merged


def exact_ratio(distribution: Any, options: ThresholdOptions) -> PosteriorRatio:
    """The probabilities alone."""
    k = np.reshape(options.k, options.k_shape)
    ratio: PosteriorRatio = across_rows(probabilities, distribution, k)
    return ratio


def across_rows(
    function: Callable[..., Any], distribution: Any, values: Any, **settings: Any
) -> Any:
    """`deviance_summary.Across` for NumPy arrays. Each pairing is a row of one flat batch."""
    values, rows = np.asarray(values, float), distribution[0]
    fields = (np.repeat(field, values.size) for field in distribution)
    results = _BATCHED[function](
        np.tile(values.ravel(), rows.size),
        *fields,
        function=function,
        kind=type(distribution),
        settings=settings,
    )
    return jax.tree.map(lambda a: a.reshape(rows.shape + values.shape + a.shape[1:]), results)


def _apply(
    values: Array, *fields: Array, function: Callable[..., Any], kind: type, settings: Any
) -> Any:
    return function(kind(*fields), values, **settings)


_BATCHED: dict[Callable[..., Any], Callable[..., Any]] = {
    function: batched(sizes, shared=("settings",))(_apply)
    for function, sizes in (
        (probabilities, SIZES),
        (quantile, (8, 256)),
        (simulate, (1, 16, 256)),
        (draw, (1, 32)),
    )
}
