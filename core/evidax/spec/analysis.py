"""The description of an analysis, from which its command, messages and table reading follow."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from evidax.spec.columns import Check, Column, Columns, Floats, without_repeats
from evidax.spec.options import Options
from evidax.spec.results import Result

R = TypeVar("R", bound=Result)


@dataclass(frozen=True, kw_only=True, eq=False)
class Analysis(Generic[R]):
    """What an analysis takes and gives."""

    name: str
    scorer: str  # module:function, which is imported only where the analysis is computed
    columns: tuple[Column, ...]
    checks: tuple[Check, ...] = ()
    options: type[Options]
    result: type[R]
    # A sentence on the model and priors, for people. It reads no observed values.
    method: Callable[[Columns, Any], str]
    # The options and a caller's columns, with the defaults that each takes from the other.
    settle: Callable[[Any, Columns], tuple[Any, Columns]] | None = None
    # Raises ArgumentError for a mistake that shows only beside the columns' shapes.
    validate: Callable[[Mapping[str, tuple[int, ...]], Any], None] = lambda shapes, options: None
    # Estimated microseconds of one core per study, from one study's shapes and the options.
    # It sizes the blocks of work, and is what the server's work limit counts.
    cost: Callable[[Mapping[str, tuple[int, ...]], Any], float]
    # Its blocks hold this many times the usual work, to spread a large cost of each block.
    block_factor: int = 1
    # Whether studies are pooled into groups, with a result per group.
    pools: bool = False
    # What its posterior is of, as a figure's axis says it; empty if it has no such figure.
    parameter: str = "Standardised effect δ"

    def takes(self, name: str) -> bool:
        """Whether it has a column or option of that name. Tables and figures go by these."""
        return name in self.axes or name in self.options.__dataclass_fields__

    @functools.cached_property
    def axes(self) -> dict[str, int]:
        return {column.name: column.axes for column in self.columns}


def describe_setting(values: Floats) -> str:
    """A setting's one value, or its range, for use in a `method` sentence."""
    if values.size != 1 and not (values.size and (without_repeats(values) == values.item(0)).all()):
        return "given per row"
    return f"{values.item(0):.4g}"
