"""Order tests for regression slopes on NumPy rows."""

import numpy as np

from evidax.analyses import nuts
from evidax.analyses.counting import Counted
from evidax.analyses.engine import entry_point
from evidax.analyses.order_scores import score_restrictions
from evidax.kernels import designs
from evidax.kernels.order_factors import Studies
from evidax.vocabulary.catalog import order_regression as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.linear_data import COLLINEAR, PERFECT_FIT
from evidax.vocabulary.restrictions import Subspace

order_regression = entry_point(description.order_regression)


def score(columns: Columns, options: description.OrderRegressionOptions) -> Scores:
    y, x, scale = (columns[name] for name in ("y", "x", "scale"))

    def count(studies: Studies, subspace: Subspace, events: nuts.Events) -> Counted:
        """Sample the slopes of orthonormal predictors, on which the g prior is the same."""
        model, to_slopes = studies.fit(subspace)
        gram = np.tile(np.eye(model.effects.shape[1]), (len(y), 1, 1))
        return nuts.count_regression(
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
