"""NumPyro models on sufficient statistics, for use with your own samplers. They need float64."""

from evidax.analyses.linear.kernels.models import one_way as one_way
from evidax.analyses.linear.kernels.models import regression as regression
from evidax.analyses.ttests.kernels.model import ttest as ttest
