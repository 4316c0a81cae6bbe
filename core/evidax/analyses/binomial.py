"""The binomial test on NumPy rows."""

from collections.abc import Sequence

import numpy as np
from jax import Array

from evidax.analyses import bounded
from evidax.analyses.batching import batched
from evidax.analyses.deviance import SIZES
from evidax.analyses.engine import entry_point
from evidax.kernels import proportion
from evidax.vocabulary.catalog import binomial as description
from evidax.vocabulary.columns import Columns, Floats, without_repeats
from evidax.vocabulary.jobs import Scores

binomial = entry_point(description.binomial)


def score(columns: Columns, options: description.BinomialOptions) -> Scores:
    rows = [columns[column.name] for column in description.COLUMNS]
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


@batched(SIZES, shared=("sign",))
def _log_width(null: Array, a: Array, b: Array, *, sign: Array | None) -> Array:
    return proportion.log_width(null, a, b, sign)
