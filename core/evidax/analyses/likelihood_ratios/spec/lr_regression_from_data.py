"""The posterior likelihood ratio for a set of regression coefficients, from raw data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evidax.analyses.likelihood_ratios.spec import lr_regression as from_f
from evidax.analyses.likelihood_ratios.spec.shared import (
    DEFAULT_DRAWS,
    DEFAULT_K,
    Method,
    RatioResult,
    SimulationOptions,
    ratio_cost,
    ratio_fields,
)
from evidax.analyses.linear.spec.raw_data import (
    ONE_MINUS_P,
    TWO_GROUPS,
    DesignOptions,
    X,
    Y,
    fit_cost,
    require_names,
    validate_design,
)
from evidax.spec.analysis import Analysis
from evidax.spec.columns import Columns, Floats
from evidax.spec.hypotheses.naming import predictor_names
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import option
from evidax.spec.problems import ArgumentError
from evidax.spec.results import output

Tested = str | int | Sequence[str | int] | None


@dataclass(frozen=True, kw_only=True)
class FromDataOptions(DesignOptions, SimulationOptions):
    tested: tuple[str, ...] | None = option(
        None, "The predictors whose coefficients are 0 under the null; by default all."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tested is not None:
            require_names("tested", self.tested)

    def tested_positions(self, predictors: int) -> list[int]:
        names = self.predictor_names(predictors)
        for name in self.tested or ():
            if name not in names:
                known = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
                raise ArgumentError("tested", f"{name!r} is not among the predictors: {known}")
        return sorted(names.index(name) for name in self.tested or names)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RegressionRatioResult(RatioResult):
    f: Floats = output("The F statistic for the tested coefficients.")
    df: Floats = output("The full model's residual degrees of freedom.")


def by_name(
    tested: Tested, names: tuple[str, ...] | None, shape: tuple[int, ...]
) -> tuple[str, ...] | None:
    """The tested predictors by name, where some may be given by position in x of that shape."""
    if tested is None:
        return None
    known = DesignOptions(names=names).predictor_names(shape[-1] if shape else 0)

    def name_of(entry: Any) -> str:
        if isinstance(entry, str):
            return entry
        is_position = isinstance(entry, int | np.integer) and not isinstance(entry, bool)
        if is_position and 0 <= entry < len(known):
            return str(known[entry])
        message = f"needs names, or positions from 0 to {len(known) - 1}, not {entry!r}"
        raise ArgumentError("tested", message)

    return tuple(map(name_of, np.asarray(tested, object).ravel()))


def _validate(shapes: Mapping[str, tuple[int, ...]], options: FromDataOptions) -> None:
    validate_design(shapes, options, from_f.MOST_COEFFICIENTS)
    options.tested_positions(shapes["x"][-1])


def _method(columns: Columns, options: FromDataOptions) -> str:
    tested = ", ".join(options.tested or ["all predictors"])
    return f"{from_f.describe_regression(columns, options)} Tested: {tested}."


ANALYSIS = Analysis(
    name="lr_regression_from_data",
    scorer="evidax.analyses.likelihood_ratios.scoring.ratios:score_lr_regression_from_data",
    columns=(Y, X),
    options=FromDataOptions,
    result=RegressionRatioResult,
    method=_method,
    validate=_validate,
    cost=lambda shapes, options: (
        fit_cost(shapes) + ratio_cost(options, from_f.MICROSECONDS_PER_VALUE)
    ),
)


def lr_regression_from_data(
    y: ArrayLike,
    x: ArrayLike,
    k: ArrayLike = DEFAULT_K,
    *,
    tested: Tested = None,
    names: Sequence[str] | None = None,
    intercept: bool = True,
    quantiles: ArrayLike = (),
    method: Method = "exact",
    draws: int = DEFAULT_DRAWS,
    seed: int = 0,
    keep_draws: bool = False,
) -> Job[RegressionRatioResult]:
    """`lr_regression` for any set of coefficients, from raw data.

    Args:
        y: The response, of shape (..., observations). Leading axes are studies, and broadcast.
        x: The predictors, of shape (..., observations, predictors).
        k: A number, or a list that adds a last axis to the results.
        tested: The predictors whose coefficients are 0 under the null, by name or by position
            from 0. By default all are.
        names: The predictors' names. By default a data frame's own, or x1, x2, ...
        intercept: Add an intercept, which is never tested.

    The other arguments are those of `lr_normal`.

    >>> import evidax
    >>> x = [[1, 0], [2, 1], [3, 0], [4, 1], [5, 0], [6, 1]]
    >>> result = evidax.lr_regression_from_data([1, 3, 2, 6, 5, 7], x, tested="x2")
    >>> print(f"{result.f:.2f} {result.probability_below:.2f}")
    8.57 0.59
    """
    names = predictor_names(x, names)
    options = FromDataOptions.among(
        locals(), **ratio_fields(k, quantiles), tested=by_name(tested, names, X.to_array(x).shape)
    )
    return make_job(ANALYSIS, options, {"y": y, "x": x})


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(lr_regression_from_data(*TWO_GROUPS, 1), "probability_below", ONE_MINUS_P)]
