"""Score rows in rounds of growing node budgets, so that easy rows do not wait for hard ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import Array
from numpy.typing import NDArray

from evidax.engine.batching import batched
from evidax.engine.slopes import at_scale
from evidax.spec.columns import Floats

# The first serves nine typical studies in ten.
_BUDGETS = (28.0, 64.0, 256.0, math.inf)
# A quadrature passes over its rows many times, so the largest batch should fit in the cache.
SIZES = (64, 512, 8192)


def budgeted(
    log_bayes_factor: Callable[..., Array], sizes: tuple[int, ...] = SIZES
) -> Callable[..., NDArray[Any]]:
    """Make `log_bayes_factor(*columns, scale, budget)` a NumPy function of `*columns, scale`.

    With `gradient=True` the derivative in the scale is the result's imaginary part.
    """

    @batched(sizes, shared=("budget",))
    def one_round(*columns: Array, budget: Array, gradient: bool) -> Array:
        *data, scale = columns
        return at_scale(lambda scale: log_bayes_factor(*data, scale, budget), scale, gradient)

    def all_rounds(*columns: Floats, gradient: bool) -> NDArray[Any]:
        scores: NDArray[Any] = one_round(*columns, budget=_BUDGETS[0], gradient=gradient)
        for budget in _BUDGETS[1:]:
            scores = completed(scores, one_round, columns, budget=budget, gradient=gradient)
        return scores

    return all_rounds


def completed(
    scores: NDArray[Any], rule: Callable[..., Any], columns: Sequence[Floats], **settings: Any
) -> NDArray[Any]:
    """The scores, with `rule(*columns, **settings)` in the rows where they are NaN."""
    if (left := np.isnan(scores.real).nonzero()[0]).size:
        scores = scores.copy()
        scores[left] = rule(*(column[left] for column in columns), **settings)
    return scores
