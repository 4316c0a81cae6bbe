"""The binomial test on NumPy rows."""

from collections.abc import Sequence

import numpy as np
from jax import Array

from evidax.analyses.bounded import scoring as bounded
from evidax.analyses.counts import kernels as proportion
from evidax.analyses.counts import spec
from evidax.engine.batching import batched
from evidax.engine.running import entry_point
from evidax.spec.columns import Columns, Floats, without_repeats
from evidax.spec.jobs import Scores

_SIZES = (32, 2048)

binomial = entry_point(spec.binomial)


def score_binomial(columns: Columns, options: spec.BinomialOptions) -> Scores:
    rows = [columns[column.name] for column in spec.COLUMNS]
    return bounded.score(proportion.model, _against_point, rows, options)


def _against_point(columns: Sequence[Floats], sign: int, gradient: bool) -> dict[str, Floats]:
    successes, trials, null, a, b = columns
    # Posteriors and priors are rows of one call, in which a prior that all share comes once.
    is_shared = all(len(without_repeats(column)) == 1 for column in (null, a, b))
    priors = [column[:1] if is_shared else column for column in (null, a, b)]
    posteriors = null, a + successes, b + (trials - successes)
    rows = map(np.concatenate, zip(posteriors, priors, strict=True))
    widths = _log_width(*rows, sign=float(sign) or None)
    return {"log_bf10": widths[: len(null)] - widths[len(null) :]}


@batched(_SIZES, shared=("sign",))
def _log_width(null: Array, a: Array, b: Array, *, sign: Array | None) -> Array:
    return proportion.log_width(null, a, b, sign)
