"""Backward elimination by the posterior likelihood ratio, on NumPy rows."""

import numpy as np

from evidax.analyses.deviance import across_rows
from evidax.analyses.engine import entry_point
from evidax.analyses.lr_regression_from_data import where_fitted
from evidax.kernels import least_squares
from evidax.kernels.deviance import probabilities
from evidax.kernels.elimination import stop
from evidax.kernels.normal_deviance import MeanDeviance
from evidax.vocabulary.catalog import lr_elimination as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores

lr_elimination = entry_point(description.lr_elimination)


def score(columns: Columns, options: description.EliminationOptions) -> Scores:
    model = least_squares.fit(columns["y"], columns["x"], options.intercept)
    path = least_squares.elimination_path(model)
    ratio = across_rows(probabilities, MeanDeviance(np.sqrt(path.f), path.df), options.k)
    return where_fitted(model, stop(path, ratio.probability_below, options.threshold)._asdict())
