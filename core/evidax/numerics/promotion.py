"""The formulas broadcast and mix types as NumPy does, which a user's JAX settings may forbid."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax

F = TypeVar("F", bound=Callable[..., Any])


def standard_promotion(function: F) -> F:
    """Run a function under JAX's default promotion rules, in its own thread only.

    JAX may trace a custom derivative or batching rule after the call has returned, under the
    user's settings again. So a rule that leads back into the formulas needs this too.
    """
    both: F = jax.numpy_dtype_promotion("standard")(jax.numpy_rank_promotion("allow")(function))
    return both
