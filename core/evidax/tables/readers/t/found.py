"""What a route to t gives."""

from collections.abc import Callable
from typing import NamedTuple

from evidax.spec.columns import Floats, Indices, Mask


class Found(NamedTuple):
    t: Floats
    rounding: Callable[[Indices], Floats]  # how far the cells' rounding can move t, in these rows
    unsigned: Mask | bool = False
    df: Floats | None = None  # where a report has its own
