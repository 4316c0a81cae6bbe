"""The posterior likelihood ratio for regression coefficients, from raw data.

NumPy does the fitting, so that data of a new shape compile nothing.
"""

from collections.abc import Mapping

import numpy as np

from evidax.analyses.engine import entry_point
from evidax.analyses.lr_regression import score as score_from_f
from evidax.kernels import least_squares
from evidax.vocabulary.catalog import lr_regression_from_data as description
from evidax.vocabulary.columns import Columns, Floats
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.linear_data import COLLINEAR, PERFECT_FIT

lr_regression_from_data = entry_point(description.lr_regression_from_data)


def score(columns: Columns, options: description.FromDataOptions) -> Scores:
    y, x = columns["y"], columns["x"]
    tested = options.tested_positions(x.shape[-1])
    model, f = least_squares.partial_f(y, x, tested, options.intercept)
    dimension, df = np.full_like(f, len(tested)), np.full_like(f, model.df)
    scores = score_from_f({"f": f, "dimension": dimension, "df": df}, options)
    return where_fitted(model, {**scores.values, "f": f, "df": df})


def where_fitted(model: least_squares.Fit, values: Mapping[str, Floats]) -> Scores:
    """The values, with NaN and a cause in the rows that could not be fitted."""
    faults = {COLLINEAR: model.is_collinear, PERFECT_FIT: model.is_perfect}
    return Scores(
        {name: np.where(model.failed, np.nan, array.T).T for name, array in values.items()},
        {cause: np.flatnonzero(rows) for cause, rows in faults.items()},
    )
