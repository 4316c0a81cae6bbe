"""A log Bayes factor and its derivative in the scale, as the two parts of one complex number.

XLA's CPU backend gives each output a loop of its own, which repeats the work that they share.
As one number, value and derivative come from the same loop.
"""

from collections.abc import Callable
from typing import Any

from jax import Array, lax
from numpy.typing import NDArray

from evidax.numerics.derivatives import value_and_slope
from evidax.spec.columns import Floats


def at_scale(of_scale: Callable[[Array], Array], scale: Array, gradient: bool = True) -> Array:
    return lax.complex(*value_and_slope(of_scale, scale)) if gradient else of_scale(scale)


def as_fields(scores: NDArray[Any]) -> dict[str, Floats]:
    if scores.dtype.kind == "c":
        return {"log_bf10": scores.real, "dlog_bf10_dscale": scores.imag}
    return {"log_bf10": scores}
