"""The p value, the Bayes factor and the posterior likelihood ratio of t tests, on NumPy rows."""

from evidax.analyses import jzs
from evidax.analyses.batching import batched
from evidax.analyses.deviance import SIZES, exact_ratio
from evidax.analyses.engine import entry_point
from evidax.kernels.comparison import classical_t_tests, side_by_side
from evidax.kernels.normal_deviance import MeanDeviance
from evidax.vocabulary.catalog import compare_ttest as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.comparison import ComparisonOptions
from evidax.vocabulary.jobs import Scores

compare_ttest = entry_point(description.compare_ttest)

_classical = batched(SIZES)(classical_t_tests)


def score(columns: Columns, options: ComparisonOptions) -> Scores:
    t, n1, n2, scale = (columns[name] for name in ("t", "n1", "n2", "scale"))
    log_bf10 = jzs.bayes_factor_fields((t, n1, n2, scale), 0, gradient=False)["log_bf10"]
    df, log_p, log_maximised = _classical(t, n1, n2)
    ratio = exact_ratio(MeanDeviance(t, df), options)
    return Scores(side_by_side(log_p, log_maximised, log_bf10, ratio, options)._asdict())
