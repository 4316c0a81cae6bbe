"""NumPyro and `scipy.stats`, imported without the warning and logging filters that they add."""

import logging
import warnings

_logger = logging.getLogger("absl")
_filters = list(_logger.filters)
with warnings.catch_warnings():
    import numpyro
    from numpyro import distributions
    from numpyro.ops.provenance import eval_provenance
    from scipy import stats
_logger.filters[:] = _filters

__all__ = ["distributions", "eval_provenance", "numpyro", "stats"]
