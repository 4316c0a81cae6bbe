"""What a set of studies says about the effect d, at a given heterogeneity τ.

With yᵢ ~ N(d, seᵢ² + τ²), the likelihood is e^log_area·N(d; estimate, variance), up to a constant
that depends on the number of studies alone. Sets merge without forming sums of squares, so that
nothing cancels however unequal the standard errors are.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from evidax.numerics.elementary import log
from evidax.numerics.runs import Runs


class Pooled(NamedTuple):
    """Of NumPy or JAX arrays."""

    estimate: Any
    variance: Any
    log_area: Any  # the log of the likelihood's integral over d: 0 for one study

    def merge(self, other: "Pooled") -> "Pooled":
        """Two sets that share no study, as one."""
        total = self.variance + other.variance
        inverse = 1 / total
        misfit = (self.estimate - other.estimate) ** 2 * inverse + _log(total)
        return Pooled(
            (self.estimate * other.variance + other.estimate * self.variance) * inverse,
            self.variance * other.variance * inverse,
            self.log_area + other.log_area - misfit / 2,
        )

    def log_likelihood(self, effect: Any) -> Any:
        misfit = (effect - self.estimate) ** 2 / self.variance + _log(self.variance)
        return self.log_area - misfit / 2


def pool(studies: Runs, tau: Array) -> Pooled:
    """Pool each run of (effect, se). `tau` has the runs on its last axis."""

    def alone(effect: Array, se: Array) -> Pooled:
        return Pooled(jnp.broadcast_to(effect, tau.shape), se * se + tau * tau, jnp.zeros_like(tau))

    first = alone(*studies.entries(0))
    return studies.fold(lambda so_far, *study: so_far.merge(alone(*study)), first, first=1)


def _log(x: Any) -> Any:
    return np.log(x) if isinstance(x, np.ndarray) else log(x)
