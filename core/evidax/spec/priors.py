"""Prior families. A parameter is a number, or an array with one value per study."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

DEFAULT_SCALE = 2**-0.5


@dataclass(frozen=True)
class Cauchy:
    """A Cauchy prior on the standardised effect. Half of its mass is within location ± scale."""

    scale: ArrayLike = DEFAULT_SCALE
    location: ArrayLike = 0.0


@dataclass(frozen=True)
class Normal:
    """A normal prior on the standardised effect; `scale` is its standard deviation."""

    scale: ArrayLike = DEFAULT_SCALE
    location: ArrayLike = 0.0


@dataclass(frozen=True)
class StudentT:
    """A prior on the standardised effect: location + scale × Student's t with `df` degrees."""

    df: ArrayLike
    scale: ArrayLike = DEFAULT_SCALE
    location: ArrayLike = 0.0


@dataclass(frozen=True)
class Beta:
    """A beta prior on a proportion, with density ∝ p^(a − 1) (1 − p)^(b − 1)."""

    a: ArrayLike = 1.0
    b: ArrayLike = 1.0


@dataclass(frozen=True)
class InverseGamma:
    """A prior on the between-study standard deviation: density ∝ τ^(−shape − 1) e^(−scale/τ)."""

    shape: ArrayLike = 1.0
    scale: ArrayLike = 0.15


@dataclass(frozen=True)
class HalfNormal:
    """A prior on the between-study standard deviation: the size of a N(0, scale²) variate."""

    scale: ArrayLike


@dataclass(frozen=True)
class HalfCauchy:
    """A prior on the between-study standard deviation, with median `scale` and a Cauchy tail."""

    scale: ArrayLike


EffectPrior = Cauchy | Normal | StudentT
HeterogeneityPrior = InverseGamma | HalfNormal | HalfCauchy

FAMILIES = (Cauchy, Normal, StudentT, Beta, InverseGamma, HalfNormal, HalfCauchy)
