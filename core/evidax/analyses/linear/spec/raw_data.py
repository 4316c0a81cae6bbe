"""Raw regression data as columns, for the likelihood ratio analyses that fit a linear model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evidax.spec.columns import Column
from evidax.spec.options import Options, option
from evidax.spec.problems import ArgumentError, Cause

_MOST_OBSERVATIONS = 10**8
_MOST_NAMES, _LONGEST_NAME = 1000, 200

Y = Column("y", "The response of each observation.", typical=0.0, lower=-1e150, upper=1e150, axes=1)
X = Column(
    "x",
    "The predictors: a row per observation and a column per predictor.",
    typical=0.0,
    lower=-1e150,
    upper=1e150,
    axes=2,
)
COLLINEAR = Cause("collinear", "a predictor is constant, or a combination of the others")
PERFECT_FIT = Cause("perfect_fit", "y is constant, or the predictors leave no residual variance")


@dataclass(frozen=True, kw_only=True)
class DesignOptions(Options):
    names: tuple[str, ...] | None = option(None, "The predictors' names; by default x1, x2, ...")
    intercept: bool = option(True, "Add an intercept to the predictors.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.names is not None:
            require_names("names", self.names)

    def predictor_names(self, predictors: int) -> tuple[str, ...]:
        return self.names or tuple(f"x{number}" for number in range(1, predictors + 1))


def require_names(argument: str, names: Sequence[str]) -> None:
    if not 1 <= len(names) <= _MOST_NAMES:
        raise ArgumentError(argument, f"needs 1 to {_MOST_NAMES:,} names, not {len(names):,}")
    if not all(len(name) <= _LONGEST_NAME for name in names):
        raise ArgumentError(argument, f"needs text of at most {_LONGEST_NAME} characters a name")
    if len(set(names)) < len(names):
        raise ArgumentError(argument, "has a name twice")


def validate_design(
    shapes: Mapping[str, tuple[int, ...]], options: DesignOptions, most_predictors: int
) -> None:
    if len(shapes["x"]) != 2 or shapes["y"] != shapes["x"][:1]:
        message = f"needs a row for each observation, but x has shape {shapes['x']}"
        raise ArgumentError("x", f"{message} where y has {shapes['y']}")
    n, p = shapes["x"]
    if not 1 <= p <= most_predictors:
        raise ArgumentError("x", f"needs 1 to {most_predictors:,} predictors, not {p:,}")
    if not p + options.intercept < n <= _MOST_OBSERVATIONS:
        least = p + options.intercept + 1
        raise ArgumentError("y", f"needs {least} to {_MOST_OBSERVATIONS:,} observations, not {n:,}")
    if options.names is not None and len(options.names) != p:
        raise ArgumentError("names", f"has {len(options.names)} names for {p} predictors")


def fit_cost(shapes: Mapping[str, tuple[int, ...]]) -> float:
    """Microseconds for one least-squares fit: passes over the data, and the factorisation."""
    n, p = shapes["x"]
    return 3 + n * (p + 1) * (0.04 + 3e-4 * p)


# A regression on a group indicator is a t test: here t = 1.80, with p = 0.122.
TWO_GROUPS = [1, 2, 3, 5, 3, 4, 6, 7], [[0]] * 4 + [[1]] * 4


ONE_MINUS_P = 0.87804758
