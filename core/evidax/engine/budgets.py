"""Score rows in rounds of growing node budgets, so that easy rows do not wait for hard ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from evidax.engine.batching import batched
from evidax.engine.slopes import at_scale, value_of
from evidax.spec.columns import Floats, Indices

# The first serves nine typical studies in ten.
_BUDGETS = (28.0, 64.0, 256.0, math.inf)
# A quadrature passes over its rows many times, so the largest batch should fit in the cache.
SIZES = (64, 512, 8192)


def budgeted(
    log_bayes_factor: Callable[..., Array], sizes: tuple[int, ...] = SIZES
) -> Callable[..., Any]:
    """Make `log_bayes_factor(*columns, scale, budget)` a NumPy function of `*columns, scale`.

    With `gradient=True` the result is `Sloped`.
    """

    @batched(sizes, shared=("budget",))
    def one_round(*columns: Array, budget: Array, gradient: bool) -> Any:
        *data, scale = columns
        return at_scale(lambda scale: log_bayes_factor(*data, scale, budget), scale, gradient)

    def all_rounds(*columns: Floats, gradient: bool, budgets: Sequence[float] = _BUDGETS) -> Any:
        scores = one_round(*columns, budget=budgets[0], gradient=gradient)
        if len(budgets) == 1:
            return scores
        return completed(scores, all_rounds, columns, gradient=gradient, budgets=budgets[1:])

    return all_rounds


def completed(
    scores: Any, rule: Callable[..., Any], columns: Sequence[Floats], **settings: Any
) -> Any:
    """The scores, with `rule(*columns, **settings)` in the rows where they are NaN."""
    if not (left := np.isnan(value_of(scores)).nonzero()[0]).size:
        return scores
    return with_rows(scores, left, rule(*(column[left] for column in columns), **settings))


def with_rows(scores: Any, rows: Indices, others: Any) -> Any:
    """A copy of the scores, with the others in those rows."""

    def replaced(own: Floats, other: Floats) -> Floats:
        own = own.copy()
        own[rows] = other
        return own

    return jax.tree.map(replaced, scores, others)
