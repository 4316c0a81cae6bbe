"""The t test on NumPy rows: the quick rule first, then the general one for the rows it left."""

import functools

import numpy as np
from jax import Array, lax

from evidax.analyses.batching import batched
from evidax.analyses.engine import entry_point
from evidax.kernels import jzs, jzs_quick
from evidax.numerics.derivatives import value_and_slope
from evidax.vocabulary.catalog import ttest as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.options import SIGN

ttest = entry_point(description.ttest)


def score(columns: Columns, options: description.TTestOptions) -> Scores:
    rows = [columns[name] for name in ("t", "n1", "n2", "scale")]
    sign = SIGN[options.alternative]
    settings = {"sign": float(sign), "one_sided": sign != 0, "gradient": options.gradient}
    scores = _quick(*rows, **settings)
    if (hard := np.flatnonzero(np.isnan(scores.real))).size:
        scores = scores.copy()
        scores[hard] = _general(*(column[hard] for column in rows), **settings)
    if options.gradient:
        return Scores({"log_bf10": scores.real, "dlog_bf10_dscale": scores.imag})
    return Scores({"log_bf10": scores})


# XLA's CPU backend gives each output a loop of its own, which repeats the work that they share.
# As the two parts of one complex number, value and gradient come from the same loop.


@batched(shared=("sign",))
def _quick(
    t: Array, n1: Array, n2: Array, scale: Array, *, sign: Array, one_sided: bool, gradient: bool
) -> Array:
    value, slope = jzs_quick.log_bayes_factor(t, n1, n2, scale, sign if one_sided else None)
    return lax.complex(value, slope) if gradient else value


@batched((64, 512, 8192), shared=("sign",))
def _general(
    t: Array, n1: Array, n2: Array, scale: Array, *, sign: Array, one_sided: bool, gradient: bool
) -> Array:
    of_scale = functools.partial(jzs.log_bayes_factor, t, n1, n2, sign=sign if one_sided else None)
    return lax.complex(*value_and_slope(of_scale, scale)) if gradient else of_scale(scale)
