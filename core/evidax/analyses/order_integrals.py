"""The integrals of the order tests on NumPy rows, padded to a few shapes.

Each logarithm comes back as a complex number, whose imaginary part is its derivative in the
scale. Sums and differences of logarithms then carry their derivatives along.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from evidax.analyses.batching import batched
from evidax.kernels import g_grid, order_probability
from evidax.kernels.linear_model import LinearModel
from evidax.kernels.order_factors import Integrals
from evidax.kernels.order_probability import Probability
from evidax.numerics.derivatives import value_and_slope
from evidax.vocabulary.columns import Floats

_EXACT_SIZES = (256,)
_EFFECTS = (3, 5, 7, 11, 19, 40)
_ROWS = (*_EFFECTS, 64)


def log_bayes_factor(model: LinearModel, scale: Floats) -> Any:
    return _log_bayes_factor(*_padded_model(model), scale)


def log_sides(model: LinearModel, row: Floats, scale: Floats) -> Any:
    return _log_sides(*_padded_model(model), _padded(row, _EFFECTS), scale)


def many_rows(
    model: LinearModel, rows: Floats, scale: Floats, key: Any, tolerance: float
) -> Probability:
    """One round of draws for all studies; then the few that need more, apart from the rest."""
    rows = _padded(_padded(rows, _EFFECTS).mT, _ROWS).mT
    columns = (*_padded_model(model), rows, scale, key)
    simulate = functools.partial(_simulator(jax.default_backend()), tolerance=float(tolerance))
    found = Probability(*map(np.array, simulate(*columns, thorough=False)))
    if (hard := np.flatnonzero(np.isnan(found.outside_error))).size:
        # A batch takes as long as its slowest study, so like goes with like.
        is_likely = ~(found.log_inside.real[hard] < np.log(0.5))
        hard = hard[np.lexsort((found.inside_error[hard], is_likely))]
        again = simulate(*(column[hard] for column in columns), thorough=True)
        for field, values in zip(found, again, strict=True):
            field[hard] = values
    return found


INTEGRALS = Integrals(log_bayes_factor, log_sides, many_rows)


@batched(_EXACT_SIZES)
def _log_bayes_factor(precisions: Array, effects: Array, df: Array, scale: Array) -> Array:
    of_scale = functools.partial(
        jax.vmap(g_grid.log_bayes_factor), LinearModel(precisions, effects, df)
    )
    return lax.complex(*value_and_slope(of_scale, scale))


@batched(_EXACT_SIZES)
def _log_sides(precisions: Array, effects: Array, df: Array, row: Array, scale: Array) -> Array:
    model = LinearModel(precisions, effects, df)
    return lax.complex(*value_and_slope(lambda r: jax.vmap(g_grid.log_sides)(model, row, r), scale))


def _many_rows(
    precisions: Array,
    effects: Array,
    df: Array,
    rows: Array,
    scale: Array,
    key: Array,
    *,
    tolerance: Array,
    thorough: Array,
) -> Probability:
    model = LinearModel(precisions, effects, df)
    one = functools.partial(order_probability.probability, tolerance=tolerance, thorough=thorough)
    value, slope = value_and_slope(lambda r: jax.vmap(one)(model, rows, r, key), scale)
    return value._replace(
        log_inside=lax.complex(value.log_inside, slope.log_inside),
        log_outside=lax.complex(value.log_outside, slope.log_outside),
    )


@functools.cache
def _simulator(backend: str) -> Callable[..., Any]:
    sizes = order_probability.studies_at_once(backend)
    return batched(sizes, shared=("tolerance", "thorough"))(_many_rows)


def _padded_model(model: Any) -> tuple[Floats, Floats, Floats]:
    return _padded(model.precisions, _EFFECTS), _padded(model.effects, _EFFECTS), model.df


def _padded(values: Floats, lengths: tuple[int, ...]) -> Floats:
    """With zeros up to the next of these lengths on the last axis."""
    length = next(length for length in lengths if length >= values.shape[-1])
    padded = np.zeros((*values.shape[:-1], length))
    padded[..., : values.shape[-1]] = values
    return padded
