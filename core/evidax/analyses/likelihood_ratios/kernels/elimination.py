"""Backward elimination by the posterior likelihood ratio, for NumPy and JAX arrays alike.

All candidates of one step share their degrees of freedom, so the one with the smallest F has
the smallest Pr[LR < k | y], whatever k is. Only the place to stop depends on k.
"""

from typing import Any, NamedTuple

from evidax.analyses.linear.kernels.least_squares import Path


class Elimination(NamedTuple):
    """The fields of `evidax.EliminationResult`."""

    kept: Any
    step_predictor: Any
    step_f: Any
    step_df: Any
    step_probability_below: Any
    step_removed: Any


def stop(path: Path, probability_below: Any, threshold: float) -> Elimination:
    """Cut the path after the first predictor whose probability reaches the threshold."""
    xp = path.f.__array_namespace__()
    stays = probability_below >= threshold
    stops_so_far = stays.cumsum(-1)
    removed, taken = stops_so_far == 0, stops_so_far - stays == 0
    kept = xp.take_along_axis(~removed, xp.argsort(path.predictor, axis=-1), axis=-1)
    steps = (xp.where(taken, field, xp.nan) for field in (*path, probability_below, removed))
    return Elimination(kept.astype(float), *steps)
