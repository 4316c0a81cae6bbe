"""The posterior likelihood ratio for regression coefficients, from F, on NumPy rows."""

import numpy as np

from evidax.analyses.deviance import ratio_values_of_either
from evidax.analyses.engine import entry_point
from evidax.kernels.normal_deviance import MeanDeviance, RegressionDeviance
from evidax.vocabulary.catalog import lr_regression as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.likelihood_ratio import SimulationOptions

lr_regression = entry_point(description.lr_regression)


def score(columns: Columns, options: SimulationOptions) -> Scores:
    f, dimension, df = (columns[name] for name in RegressionDeviance._fields)
    # One coefficient is a t test, whose integral is far quicker. Simulation gains nothing.
    is_t_test = (dimension == 1) & (options.method == "exact")
    single, general = MeanDeviance(np.sqrt(f), df), RegressionDeviance(f, dimension, df)
    return Scores(ratio_values_of_either(is_t_test, single, general, options))
