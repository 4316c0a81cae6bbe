"""The JZS t test on NumPy rows: the quick rule first, then the general one for what it left."""

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from evidax.analyses.batching import batched
from evidax.kernels import jzs, jzs_quick
from evidax.numerics.derivatives import value_and_slope
from evidax.vocabulary.columns import Floats
from evidax.vocabulary.effect_test import CONCLUSIVE, LOG_CONCLUSIVE

# What the bounds on the two-sided Bayes factor say of its rejecting the null.
_NO, _YES, _PERHAPS = 0, 1, 2


def bayes_factor_fields(rows: Sequence[Floats], sign: int, gradient: bool) -> dict[str, Floats]:
    """For the columns t, n1, n2 and scale, and the alternative's side: 0 for both."""
    scores, rejects = _by_either_rule(rows, sign, gradient)
    fields = {"log_bf10": scores.real}
    if gradient:
        fields["dlog_bf10_dscale"] = scores.imag
    if sign:
        favours_null = scores.real < -LOG_CONCLUSIVE
        other_way = favours_null & (rejects == _YES)
        if (unsure := np.flatnonzero(favours_null & (rejects == _PERHAPS))).size:
            two_sided, _ = _by_either_rule([column[unsure] for column in rows], 0, False)
            other_way[unsure] = two_sided > LOG_CONCLUSIVE
        fields["other_way"] = other_way.astype(np.float64)
    return fields


def _by_either_rule(rows: Sequence[Floats], sign: int, gradient: bool) -> tuple[NDArray[Any], Any]:
    settings = {"sign": float(sign), "one_sided": sign != 0, "gradient": gradient}
    scores, rejects = _quick(*rows, **settings)
    if (hard := np.flatnonzero(np.isnan(scores.real))).size:
        scores = scores.copy()
        scores[hard] = _general(*(column[hard] for column in rows), **settings)
    return scores, rejects


# XLA's CPU backend gives each output a loop of its own, which repeats the work that they share.
# As the two parts of one complex number, value and gradient come from the same loop.


@batched(shared=("sign",))
def _quick(
    t: Array, n1: Array, n2: Array, scale: Array, *, sign: Array, one_sided: bool, gradient: bool
) -> tuple[Array, Array | None]:
    value, slope = jzs_quick.log_bayes_factor(t, n1, n2, scale, sign if one_sided else None)
    scores = lax.complex(value, slope) if gradient else value
    if not one_sided:
        return scores, None
    lower, upper = jzs.bounds(t, n1, n2, scale)
    rejects = jnp.where(lower > CONCLUSIVE, _YES, jnp.where(upper > CONCLUSIVE, _PERHAPS, _NO))
    return scores, rejects.astype(jnp.int8)


@batched((64, 512, 8192), shared=("sign",))
def _general(
    t: Array, n1: Array, n2: Array, scale: Array, *, sign: Array, one_sided: bool, gradient: bool
) -> Array:
    of_scale = functools.partial(jzs.log_bayes_factor, t, n1, n2, sign=sign if one_sided else None)
    return lax.complex(*value_and_slope(of_scale, scale)) if gradient else of_scale(scale)
