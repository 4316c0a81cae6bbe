"""The binomial test on NumPy rows."""

from jax import Array

from evidax.analyses.batching import batched
from evidax.analyses.deviance import SIZES
from evidax.analyses.engine import entry_point
from evidax.kernels import proportion
from evidax.vocabulary.catalog import binomial as description
from evidax.vocabulary.columns import Columns
from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.options import SIGN

binomial = entry_point(description.binomial)


def score(columns: Columns, options: description.BinomialOptions) -> Scores:
    rows = (columns[column.name] for column in description.COLUMNS)
    sign = SIGN[options.alternative]
    return Scores({"log_bf10": _log_bayes_factor(*rows, sign=float(sign), one_sided=sign != 0)})


@batched(SIZES, shared=("sign",))
def _log_bayes_factor(*rows: Array, sign: Array, one_sided: bool) -> Array:
    log_bf10: Array = proportion.log_bayes_factor(*rows, sign if one_sided else None)
    return log_bf10
