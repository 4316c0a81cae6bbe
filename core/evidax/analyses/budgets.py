"""Score rows in rounds of growing node budgets, so that easy rows do not wait for hard ones."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array
from numpy.typing import NDArray

from evidax.analyses.batching import batched
from evidax.analyses.slopes import at_scale
from evidax.vocabulary.columns import Floats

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
        scores = np.array(one_round(*columns, budget=_BUDGETS[0], gradient=gradient))
        left = np.flatnonzero(np.isnan(scores.real))
        for budget in _BUDGETS[1:]:
            if not left.size:
                break
            scores[left] = one_round(*(c[left] for c in columns), budget=budget, gradient=gradient)
            left = left[np.isnan(scores.real[left])]
        return scores

    return all_rounds
