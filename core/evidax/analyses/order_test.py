"""Order tests for one-way designs on NumPy rows."""

import numpy as np

from evidax.analyses import nuts
from evidax.analyses.counting import Counted
from evidax.analyses.engine import entry_point
from evidax.analyses.order_integrals import fit_groups
from evidax.analyses.order_scores import score_restrictions
from evidax.kernels import designs
from evidax.kernels.order_factors import Studies
from evidax.vocabulary.catalog import order_test as description
from evidax.vocabulary.columns import Columns, Floats
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.restrictions import Subspace

order_test = entry_point(description.order_test)


def score(columns: Columns, options: description.OrderTestOptions) -> Scores:
    means, sds, ns, scale = (columns[name] for name in ("means", "sds", "ns", "scale"))

    def count(studies: Studies, subspace: Subspace, events: nuts.Events) -> Counted:
        merged, group = _merged(means, sds, ns, subspace.membership), subspace.membership.argmax(1)
        return nuts.count_one_way(
            *merged,
            scale,
            lambda to_parameters, study: events(to_parameters[..., group], study),
            options,
        )

    design = designs.one_way(means, sds, ns, options.seed, fit_groups)
    restrictions = options.restrictions(means.shape[1])
    return score_restrictions(design, scale, restrictions, options, count, void={})


def _merged(
    means: Floats, sds: Floats, ns: Floats, membership: Floats
) -> tuple[Floats, Floats, Floats]:
    """The means, sds and sizes after pooling the observations of the groups that are merged."""
    sizes = ns @ membership
    centres = (ns * means) @ membership / np.maximum(sizes, 1)
    squares = np.maximum(ns - 1, 0) * sds**2 + ns * (means - centres @ membership.T) ** 2
    return centres, np.sqrt(squares @ membership / np.where(sizes > 1, sizes - 1, 1)), sizes
