"""The correction for a restriction, on NumPy rows."""

from evidax.analyses.batching import batched
from evidax.analyses.engine import entry_point
from evidax.kernels import restriction
from evidax.vocabulary.catalog import restrict as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores

restrict = entry_point(description.restrict)
_corrected = batched()(restriction.corrected)


def score(columns: Columns, options: description.RestrictOptions) -> Scores:
    rows = [columns[column.name] for column in description.ANALYSIS.columns]
    return Scores(_corrected(*rows, options=options))
