"""Prior families. A parameter is a number, or an array with one value per study."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

DEFAULT_SCALE = 2**-0.5


@dataclass(frozen=True)
class Cauchy:
    """A Cauchy prior on the standardised effect. Half of its mass lies within ±scale."""

    scale: ArrayLike = DEFAULT_SCALE


FAMILIES = (Cauchy,)
