"""The p value, the Bayes factor and the posterior likelihood ratio side by side, on NumPy rows."""

from evidax.analyses.likelihood_ratios.kernels.binomial_deviance import BinomialDeviance
from evidax.analyses.likelihood_ratios.kernels.comparison import (
    binomial_tests,
    classical_t_tests,
    side_by_side,
)
from evidax.analyses.likelihood_ratios.kernels.normal_deviance import MeanDeviance
from evidax.analyses.likelihood_ratios.scoring.deviance import SIZES, exact_ratio
from evidax.analyses.likelihood_ratios.spec import compare_binomial as compare_binomial_spec
from evidax.analyses.likelihood_ratios.spec import compare_ttest as compare_ttest_spec
from evidax.analyses.likelihood_ratios.spec.comparison import ComparisonOptions
from evidax.analyses.ttests.scoring import jzs
from evidax.engine.batching import batched
from evidax.engine.running import entry_point
from evidax.spec.columns import Columns
from evidax.spec.jobs import Scores

compare_ttest = entry_point(compare_ttest_spec.compare_ttest)

_classical = batched(SIZES)(classical_t_tests)


def score_compare_ttest(columns: Columns, options: ComparisonOptions) -> Scores:
    t, n1, n2, scale = (columns[name] for name in ("t", "n1", "n2", "scale"))
    log_bf10 = jzs.bayes_factor_fields((t, n1, n2, scale), 0, gradient=False)["log_bf10"]
    df, log_p, log_maximised = _classical(t, n1, n2)
    ratio = exact_ratio(MeanDeviance(t, df), options)
    return Scores(side_by_side(log_p, log_maximised, log_bf10, ratio, options)._asdict())


compare_binomial = entry_point(compare_binomial_spec.compare_binomial)

_binomial_tests = batched(SIZES)(binomial_tests)


def score_compare_binomial(
    columns: Columns, options: compare_binomial_spec.BinomialComparisonOptions
) -> Scores:
    exact = BinomialDeviance(*(columns[name] for name in BinomialDeviance._fields))
    log_p, log_maximised, log_bf10 = _binomial_tests(*exact, method=options.method)
    ratio = exact_ratio(exact.under(options.method), options)
    return Scores(side_by_side(log_p, log_maximised, log_bf10, ratio, options)._asdict())
