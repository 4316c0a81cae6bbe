"""The posterior likelihood ratio for a normal mean, on NumPy rows."""

from evidax.analyses.deviance import ratio_values_of_either
from evidax.analyses.engine import entry_point
from evidax.kernels.normal_deviance import MeanDeviance, SpecifiedDeviance
from evidax.vocabulary.catalog import lr_normal as description
from evidax.vocabulary.columns import NOT_GIVEN, Columns
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.likelihood_ratio import SimulationOptions

lr_normal = entry_point(description.lr_normal)


def score(columns: Columns, options: SimulationOptions) -> Scores:
    t, df, t_alternative = (columns[name] for name in ("t", "df", "t_alternative"))
    general, specified = MeanDeviance(t, df), SpecifiedDeviance(t, t_alternative, df)
    return Scores(ratio_values_of_either(t_alternative == NOT_GIVEN, general, specified, options))
