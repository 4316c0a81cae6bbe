"""The p value, the Bayes factor and the posterior likelihood ratio of t tests, on NumPy rows."""

from jax import Array

from evidax.analyses import jzs
from evidax.analyses.batching import batched
from evidax.analyses.deviance import SIZES, exact_ratio
from evidax.analyses.engine import entry_point
from evidax.kernels.comparison import side_by_side
from evidax.kernels.jzs import design
from evidax.kernels.normal_deviance import MeanDeviance
from evidax.kernels.p_values import log_p_of_t
from evidax.vocabulary.catalog import compare_ttest as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.comparison import ComparisonOptions
from evidax.vocabulary.jobs import Scores

compare_ttest = entry_point(description.compare_ttest)


def score(columns: Columns, options: ComparisonOptions) -> Scores:
    t, n1, n2, scale = (columns[name] for name in ("t", "n1", "n2", "scale"))
    log_bf10 = jzs.bayes_factor_fields((t, n1, n2, scale), 0, gradient=False)["log_bf10"]
    df, log_p = _classical(t, n1, n2)
    ratio = exact_ratio(MeanDeviance(t, df), options)
    return Scores(side_by_side(log_p, log_bf10, ratio, options)._asdict())


@batched(SIZES)
def _classical(t: Array, n1: Array, n2: Array) -> tuple[Array, Array]:
    df = design(n1, n2).df
    return df, log_p_of_t(t, df)
