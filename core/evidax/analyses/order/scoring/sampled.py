"""Order tests by NUTS, under the models of `linear.kernels.models`."""

from collections.abc import Callable, Sequence

import numpy as np

from evidax.sampling.counting import Counted, join
from evidax.sampling.nuts import Shipped, measure
from evidax.spec.columns import Floats
from evidax.spec.hypotheses.walls import Region
from evidax.spec.sampling import SamplerOptions

WIDTHS = (4, 16, 64)  # groups and predictors are padded to one of these
ONE_WAY = Shipped("evidax.analyses.linear.kernels.models:one_way", "effects")
_REGRESSION = Shipped("evidax.analyses.linear.kernels.models:regression", "coordinates")

# The parameters are linear in the sampled quantities. From the matrix of that map, of shape
# (quantities, parameters), and the row's index, to the regions of the quantities to measure.
Events = Callable[[Floats, int], Sequence[Region]]


def count_one_way(
    means: Floats, sds: Floats, ns: Floats, scale: Floats, events: Events, options: SamplerOptions
) -> Counted:
    """Events in contrasts of group means: the draws leave out μ, and any empty group."""
    columns = {"means": means, "sds": sds, "ns": ns}

    def count_row(row: int) -> Counted:
        present = ns[row] > 0
        groups = {name: _padded(values[row, present]) for name, values in columns.items()}
        to_groups = _padded(np.eye(len(present))[present])
        data = {**groups, "scale": scale[row]}
        return measure(ONE_WAY, data, events(to_groups, row), options)[0]

    return join(map(count_row, range(len(means))))


def count_regression(
    coefficients: Floats,
    gram: Floats,
    residual_ss: Floats,
    n: Floats,
    scale: Floats,
    events: Events,
    options: SamplerOptions,
) -> Counted:
    """Events in the slopes, from their least-squares estimates and the centred X'X."""
    predictors = coefficients.shape[1]

    def count_row(row: int) -> Counted:
        try:
            root = np.linalg.cholesky(gram[row]).T
            inverse = np.linalg.inv(root)
        except np.linalg.LinAlgError:
            root = inverse = np.full_like(gram[row], np.nan)
        data = {"residual_ss": residual_ss[row], "n": n[row], "scale": scale[row]}
        data |= {"projections": _padded(root @ coefficients[row]), "predictors": predictors}
        return measure(_REGRESSION, data, events(_padded(inverse.T), row), options)[0]

    return join(map(count_row, range(len(coefficients))))


def _padded(values: Floats) -> Floats:
    width = next(width for width in WIDTHS if width >= len(values))
    return np.concatenate([values, np.zeros((width - len(values), *values.shape[1:]))])
