"""Order tests for one-way designs and regression slopes, on NumPy rows."""

import numpy as np

from evidax.analyses.linear.spec.raw_data import COLLINEAR, PERFECT_FIT
from evidax.analyses.order.kernels import designs
from evidax.analyses.order.kernels.factors import OrderStudies
from evidax.analyses.order.scoring import sampled
from evidax.analyses.order.scoring.integrals import fit_groups
from evidax.analyses.order.scoring.scores import score_restrictions
from evidax.analyses.order.spec import order_regression as order_regression_spec
from evidax.analyses.order.spec import order_test as order_test_spec
from evidax.engine.running import entry_point
from evidax.sampling.counting import Counted
from evidax.spec.columns import Columns, Floats
from evidax.spec.hypotheses.restrictions import Subspace
from evidax.spec.jobs import Scores

order_test = entry_point(order_test_spec.order_test)


def score_order_test(columns: Columns, options: order_test_spec.OrderTestOptions) -> Scores:
    means, sds, ns, scale = (columns[name] for name in ("means", "sds", "ns", "scale"))

    def count(studies: OrderStudies, subspace: Subspace, events: sampled.Events) -> Counted:
        merged, group = _merged(means, sds, ns, subspace.membership), subspace.membership.argmax(1)
        return sampled.count_one_way(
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


order_regression = entry_point(order_regression_spec.order_regression)


def score_order_regression(
    columns: Columns, options: order_regression_spec.OrderRegressionOptions
) -> Scores:
    y, x, scale = (columns[name] for name in ("y", "x", "scale"))

    def count(studies: OrderStudies, subspace: Subspace, events: sampled.Events) -> Counted:
        """Sample the slopes of orthonormal predictors, on which the g prior is the same."""
        model, to_slopes = studies.fit(subspace)
        gram = np.tile(np.eye(model.effects.shape[1]), (len(y), 1, 1))
        return sampled.count_regression(
            np.asarray(model.effects),
            gram,
            np.ones(len(y)),
            np.full(len(y), float(y.shape[1])),
            scale,
            lambda to_parameters, study: events(to_parameters @ to_slopes[study].T, study),
            options,
        )

    design, fit = designs.regression(y, x, options.seed, options.coefficients == "raw")
    void = {COLLINEAR: fit.is_collinear, PERFECT_FIT: fit.is_perfect}
    restrictions = options.restrictions(x.shape[-1])
    return score_restrictions(design, scale, restrictions, options, count, void)
