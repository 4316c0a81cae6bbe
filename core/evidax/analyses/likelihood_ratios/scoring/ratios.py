"""Posterior likelihood ratios on NumPy rows.

NumPy fits raw regression data, so that data of a new shape compile nothing.
"""

from collections.abc import Mapping

import numpy as np

from evidax.analyses.likelihood_ratios.kernels.binomial_deviance import BinomialDeviance
from evidax.analyses.likelihood_ratios.kernels.deviance import probabilities
from evidax.analyses.likelihood_ratios.kernels.elimination import stop
from evidax.analyses.likelihood_ratios.kernels.normal_deviance import (
    AsymptoticDeviance,
    MeanDeviance,
    RegressionDeviance,
    SpecifiedDeviance,
    chi_square_statistic,
)
from evidax.analyses.likelihood_ratios.scoring.deviance import (
    SIZES,
    across_rows,
    ratio_values,
    ratio_values_of_either,
)
from evidax.analyses.likelihood_ratios.spec import lr_asymptotic as lr_asymptotic_spec
from evidax.analyses.likelihood_ratios.spec import lr_binomial as lr_binomial_spec
from evidax.analyses.likelihood_ratios.spec import lr_elimination as lr_elimination_spec
from evidax.analyses.likelihood_ratios.spec import lr_normal as lr_normal_spec
from evidax.analyses.likelihood_ratios.spec import lr_regression as lr_regression_spec
from evidax.analyses.likelihood_ratios.spec import (
    lr_regression_from_data as lr_regression_from_data_spec,
)
from evidax.analyses.likelihood_ratios.spec.shared import RatioOptions, SimulationOptions
from evidax.analyses.linear.kernels import least_squares
from evidax.analyses.linear.spec.raw_data import COLLINEAR, PERFECT_FIT
from evidax.engine.batching import batched
from evidax.engine.running import entry_point
from evidax.spec.columns import NOT_GIVEN, Columns, Floats
from evidax.spec.jobs import Scores

lr_normal = entry_point(lr_normal_spec.lr_normal)


def score_lr_normal(columns: Columns, options: SimulationOptions) -> Scores:
    t, df, t_alternative = (columns[name] for name in ("t", "df", "t_alternative"))
    general, specified = MeanDeviance(t, df), SpecifiedDeviance(t, t_alternative, df)
    return Scores(ratio_values_of_either(t_alternative == NOT_GIVEN, general, specified, options))


lr_binomial = entry_point(lr_binomial_spec.lr_binomial)


def score_lr_binomial(columns: Columns, options: lr_binomial_spec.BinomialRatioOptions) -> Scores:
    exact = BinomialDeviance(*(columns[name] for name in BinomialDeviance._fields))
    return Scores(ratio_values(exact.under(options.method), options))


lr_asymptotic = entry_point(lr_asymptotic_spec.lr_asymptotic)

_chi_square_statistic = batched(SIZES)(chi_square_statistic)


def score_lr_asymptotic(columns: Columns, options: RatioOptions) -> Scores:
    statistic, dimension = np.array(columns["statistic"]), columns["dimension"]
    if (from_p := statistic == NOT_GIVEN).any():
        statistic[from_p] = _chi_square_statistic(columns["p_value"][from_p], dimension[from_p])
    return Scores(ratio_values(AsymptoticDeviance(statistic, dimension), options))


lr_regression = entry_point(lr_regression_spec.lr_regression)


def score_lr_regression(columns: Columns, options: SimulationOptions) -> Scores:
    f, dimension, df = (columns[name] for name in RegressionDeviance._fields)
    # One coefficient is a t test, whose integral is far quicker. Simulation gains nothing.
    is_t_test = (dimension == 1) & (options.method == "exact")
    single, general = MeanDeviance(np.sqrt(f), df), RegressionDeviance(f, dimension, df)
    return Scores(ratio_values_of_either(is_t_test, single, general, options))


lr_regression_from_data = entry_point(lr_regression_from_data_spec.lr_regression_from_data)


def score_lr_regression_from_data(
    columns: Columns, options: lr_regression_from_data_spec.FromDataOptions
) -> Scores:
    y, x = columns["y"], columns["x"]
    tested = options.tested_positions(x.shape[-1])
    model, f = least_squares.partial_f(y, x, tested, options.intercept)
    dimension, df = np.full_like(f, len(tested)), np.full_like(f, model.df)
    scores = score_lr_regression({"f": f, "dimension": dimension, "df": df}, options)
    return where_fitted(model, {**scores.values, "f": f, "df": df})


def where_fitted(model: least_squares.LeastSquares, values: Mapping[str, Floats]) -> Scores:
    """The values, with NaN and a cause in the rows that could not be fitted."""
    faults = {COLLINEAR: model.is_collinear, PERFECT_FIT: model.is_perfect}
    return Scores(
        {name: np.where(model.failed, np.nan, array.T).T for name, array in values.items()},
        {cause: np.flatnonzero(rows) for cause, rows in faults.items()},
    )


lr_elimination = entry_point(lr_elimination_spec.lr_elimination)


def score_lr_elimination(
    columns: Columns, options: lr_elimination_spec.EliminationOptions
) -> Scores:
    model = least_squares.fit(columns["y"], columns["x"], options.intercept)
    path = least_squares.elimination_path(model)
    ratio = across_rows(probabilities, MeanDeviance(np.sqrt(path.f), path.df), options.k)
    return where_fitted(model, stop(path, ratio.probability_below, options.threshold)._asdict())
