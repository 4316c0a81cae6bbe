"""The p value, the Bayes factor and the posterior likelihood ratio of counts, on NumPy rows."""

from evidax.analyses.batching import batched
from evidax.analyses.deviance import SIZES, exact_ratio
from evidax.analyses.engine import entry_point
from evidax.kernels.binomial_deviance import BinomialDeviance
from evidax.kernels.comparison import binomial_tests, side_by_side
from evidax.vocabulary.catalog import compare_binomial as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores

compare_binomial = entry_point(description.compare_binomial)

_binomial_tests = batched(SIZES)(binomial_tests)


def score(columns: Columns, options: description.BinomialComparisonOptions) -> Scores:
    exact = BinomialDeviance(*(columns[name] for name in BinomialDeviance._fields))
    log_p, log_maximised, log_bf10 = _binomial_tests(*exact, method=options.method)
    ratio = exact_ratio(exact.under(options.method), options)
    return Scores(side_by_side(log_p, log_maximised, log_bf10, ratio, options)._asdict())
