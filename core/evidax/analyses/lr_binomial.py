"""The posterior likelihood ratio for a proportion, on NumPy rows."""

from evidax.analyses.deviance import ratio_values
from evidax.analyses.engine import entry_point
from evidax.kernels.binomial_deviance import BinomialDeviance
from evidax.vocabulary.catalog import lr_binomial as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores

lr_binomial = entry_point(description.lr_binomial)


def score(columns: Columns, options: description.BinomialRatioOptions) -> Scores:
    exact = BinomialDeviance(*(columns[name] for name in BinomialDeviance._fields))
    return Scores(ratio_values(exact.under(options.method), options))
