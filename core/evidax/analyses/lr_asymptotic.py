"""Dempster's formula on NumPy rows."""

import numpy as np

from evidax.analyses.batching import batched
from evidax.analyses.deviance import SIZES, ratio_values
from evidax.analyses.engine import entry_point
from evidax.kernels.normal_deviance import AsymptoticDeviance, chi_square_statistic
from evidax.vocabulary.catalog import lr_asymptotic as description
from evidax.vocabulary.columns import NOT_GIVEN, Columns
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.likelihood_ratio import RatioOptions

lr_asymptotic = entry_point(description.lr_asymptotic)

_chi_square_statistic = batched(SIZES)(chi_square_statistic)


def score(columns: Columns, options: RatioOptions) -> Scores:
    statistic, dimension = np.array(columns["statistic"]), columns["dimension"]
    if (from_p := statistic == NOT_GIVEN).any():
        statistic[from_p] = _chi_square_statistic(columns["p_value"][from_p], dimension[from_p])
    return Scores(ratio_values(AsymptoticDeviance(statistic, dimension), options))
