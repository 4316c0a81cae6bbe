"""The correction for a restriction, on NumPy rows."""

from evidax.analyses.order.kernels import restrict as restriction
from evidax.analyses.order.spec import restrict as spec
from evidax.engine.batching import batched
from evidax.engine.running import entry_point
from evidax.spec.columns import Columns
from evidax.spec.jobs import Scores

restrict = entry_point(spec.restrict)
_corrected = batched()(restriction.corrected)


def score_restrict(columns: Columns, options: spec.RestrictOptions) -> Scores:
    rows = [columns[column.name] for column in spec.ANALYSIS.columns]
    return Scores(_corrected(*rows, options=options))
