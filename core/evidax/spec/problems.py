"""What can go wrong: with one row (a cause), or with a whole call (an error)."""

from collections.abc import Mapping
from dataclasses import dataclass

OK = "ok"


@dataclass(frozen=True)
class Cause:
    """Why a row has no result, or one that needs care. `status` is the name that users see."""

    status: str
    message: str


NOT_COMPUTABLE = Cause("not_computable", "these values cannot be scored accurately")


class ArgumentError(ValueError):
    """A mistake in a whole call, and the argument at fault."""

    def __init__(self, argument: str, message: str) -> None:
        super().__init__(argument, message)
        self.argument, self.message = argument, message

    def __str__(self) -> str:
        return f"{self.argument}: {self.message}"


class StatusWarning(UserWarning):
    """Some rows of a result have a status other than "ok"."""


def summarise(counts: Mapping[Cause, int], total: int) -> str:
    """One sentence on how many rows had which problem."""
    causes = "; ".join(f"{n:,} {cause.status} ({cause.message})" for cause, n in counts.items())
    return f"{sum(counts.values()):,} of {total:,} rows have a problem: {causes}"
