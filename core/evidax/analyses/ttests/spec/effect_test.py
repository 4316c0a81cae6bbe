"""What tests of one standardised effect share: their options and their results."""

import functools
from dataclasses import dataclass

import numpy as np

from evidax.analyses.ttests.spec.effect_prior import FAMILY_DOC, LOCATION, Family, describe_prior
from evidax.spec.columns import Columns, Floats
from evidax.spec.options import option
from evidax.spec.priors import Cauchy, EffectPrior
from evidax.spec.problems import ArgumentError, Cause
from evidax.spec.regions import EMPTY, RegionOptions, RegionResult
from evidax.spec.results import output
from evidax.spec.scaled import GradientOptions, ScaledResult

GRADIENT_IMPRECISE = Cause(
    "gradient_imprecise",
    "log_bf10 is right, but the prior is so narrow that its gradient may be off by over 1e-6",
)


@dataclass(frozen=True, kw_only=True)
class EffectOptions(GradientOptions, RegionOptions):
    prior: Family = option("cauchy", FAMILY_DOC)
    location_gradient: bool = option(False, "Also give its derivative in the prior's location.")

    def require_end(self, name: str, end: float) -> None:
        if abs(end) > LOCATION.upper:
            raise ArgumentError(name, f"needs ends that are infinite or within ±{LOCATION.upper:g}")

    @functools.cached_property
    def suits_jzs(self) -> bool:
        """Whether the JZS rules give the Bayes factor's fields, in rows whose location is 0."""
        return self.prior == "cauchy" and self.sign is not None and not self.location_gradient

    @property
    def cost(self) -> float:
        """Estimated microseconds of one core for one row's integrals."""
        integrals = sum(region != EMPTY for region in self.regions) + bool(self.sign)
        slopes = self.gradient or self.location_gradient
        return 1.3 * (integrals * (1 + slopes) + 5 * self.posterior)

    def describe(self, columns: Columns) -> str:
        """The hypotheses and the prior, for a `method` sentence."""
        prior = describe_prior(self.prior, columns)
        return f"{self.hypotheses}, with {prior} on the standardised effect"


def wants_location_slope(asked: bool | None, gradient: bool, prior: EffectPrior) -> bool:
    """Unless the caller says, it comes with the gradient under any prior but a central Cauchy."""
    if asked is not None:
        return asked
    return gradient and not (isinstance(prior, Cauchy) and not np.any(prior.location))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class _Slopes(ScaledResult):
    dlog_bf10_dlocation: Floats | None = output("d log_bf10 / d location, with location_gradient.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EffectResult(RegionResult, _Slopes):
    """A Bayes factor for a standardised effect."""
