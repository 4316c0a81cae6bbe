"""Backward elimination in a normal linear model, by the posterior likelihood ratio."""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evidax.analyses.likelihood_ratios.spec.shared import (
    DEFAULT_K,
    LARGEST_K,
    SMALLEST_K,
    require_within,
)
from evidax.analyses.linear.spec.raw_data import (
    ONE_MINUS_P,
    TWO_GROUPS,
    DesignOptions,
    X,
    Y,
    fit_cost,
    validate_design,
)
from evidax.spec.analysis import Analysis
from evidax.spec.columns import Columns, Floats, Indices, Mask
from evidax.spec.hypotheses.naming import predictor_names
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import option
from evidax.spec.results import Result, freeze, output

DEFAULT_THRESHOLD = 0.9
_MOST_PREDICTORS = 500


@dataclass(frozen=True, kw_only=True)
class EliminationOptions(DesignOptions):
    k: float = option(DEFAULT_K, "A predictor is judged by Pr[LR < k] for its coefficient.")
    threshold: float = option(DEFAULT_THRESHOLD, "It stays if that probability is at least this.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("k", [self.k], SMALLEST_K, LARGEST_K)
        require_within("threshold", [self.threshold], 0, 1)


class Step(NamedTuple):
    """The verdict on the weakest predictor of one step's model."""

    step: int
    predictor: str
    f: float
    df: int
    probability_below: float
    removed: bool


@dataclass(frozen=True)
class EliminationSteps:
    """One study's steps. It prints as a table, and `pandas.DataFrame(steps)` makes one."""

    rows: tuple[Step, ...]

    def __iter__(self) -> Iterator[Step]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Step:
        return self.rows[index]

    def __repr__(self) -> str:
        cells = [[f"{v:.4f}" if isinstance(v, float) else str(v) for v in row] for row in self]
        lines = [list(Step._fields), *cells]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EliminationResult(Result):
    """The `step_` fields have an entry per predictor, and are NaN after the last step."""

    kept: Floats = output("For each predictor, 1 if the final model has it, or 0.", has_axes=True)
    step_predictor: Floats = output(
        "The position, from 0, of each step's weakest predictor.", has_axes=True
    )
    step_f: Floats = output("Its F statistic in that step's model.", has_axes=True)
    step_df: Floats = output("That model's residual degrees of freedom.", has_axes=True)
    step_probability_below: Floats = output(
        "Pr[LR < k | y] for its coefficient being 0.", has_axes=True
    )
    step_removed: Floats = output(
        "1 if it was removed; 0 if it stayed, which ends the search.", has_axes=True
    )

    @property
    def names(self) -> tuple[str, ...]:
        """The predictors' names."""
        return tuple(self.options.predictor_names(self.kept.shape[-1]))

    @functools.cached_property
    def steps(self) -> Any:
        """A `EliminationSteps` table for one study, or an array of them. A bad row's is empty."""
        tables, (study, columns) = np.empty(self.shape, object), self.step_columns()
        steps = tuple(map(Step, *(column.tolist() for column in columns.values())))
        starts = np.searchsorted(study, np.arange(tables.size + 1))
        for index, (start, stop) in enumerate(itertools.pairwise(starts)):
            tables[np.unravel_index(index, self.shape)] = EliminationSteps(steps[start:stop])
        return freeze(tables)

    def step_columns(self) -> tuple[Indices, dict[str, NDArray[Any]]]:
        """All studies' steps in a row: each one's study, as a flat index, and `Step`'s fields."""
        taken = ~np.isnan(self.step_predictor)
        study, step = np.divmod(np.flatnonzero(taken), taken.shape[-1])
        columns = (
            step + 1,
            np.array(self.names)[self.step_predictor[taken].astype(int)],
            self.step_f[taken],
            self.step_df[taken].astype(int),
            self.step_probability_below[taken],
            self.step_removed[taken] == 1,
        )
        return study, dict(zip(Step._fields, columns, strict=True))

    def axis_labels(self, name: str) -> Sequence[str] | None:
        return self.names if name == "kept" else [str(i + 1) for i in range(len(self.names))]

    def remarks(self) -> dict[str, Mask]:
        text = "The probabilities make no allowance for the selection of predictors."
        return {**super().remarks(), text: np.asarray(self.ok)}


def _method(columns: Columns, options: EliminationOptions) -> str:
    return (
        f"Backward elimination, until every predictor has Pr[LR < {options.k:g}] of at least "
        f"{options.threshold:g}, with flat priors on the coefficients and on log σ."
    )


def _cost(shapes: Mapping[str, tuple[int, ...]], options: EliminationOptions) -> float:
    predictors = shapes["x"][-1]
    return fit_cost(shapes) + 2 * predictors + 0.01 * predictors**3


ANALYSIS = Analysis(
    name="lr_elimination",
    scorer="evidax.analyses.likelihood_ratios.scoring.ratios:score_lr_elimination",
    columns=(Y, X),
    options=EliminationOptions,
    result=EliminationResult,
    method=_method,
    validate=functools.partial(validate_design, most_predictors=_MOST_PREDICTORS),
    cost=_cost,
)


def lr_elimination(
    y: ArrayLike,
    x: ArrayLike,
    k: float = DEFAULT_K,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    names: Sequence[str] | None = None,
    intercept: bool = True,
) -> Job[EliminationResult]:
    """Remove the weakest predictor and refit, until the weakest has Pr[LR < k | y] ≥ threshold.

    Args:
        y: The response, of shape (..., observations). Leading axes are studies, and broadcast.
        x: The predictors, of shape (..., observations, predictors).
        k: The likelihood ratio that counts as evidence against a zero coefficient.
        threshold: How probable that evidence must be. With k = 1, this is 1 − α of the
            classical procedure.
        names: The predictors' names. By default a data frame's own, or x1, x2, ...
        intercept: Add an intercept, which is never removed.

    >>> import evidax
    >>> x = [[1, 0], [2, 1], [3, 1], [4, 0], [5, 0], [6, 1]]
    >>> evidax.lr_elimination([1, 3, 2, 5, 5, 7], x, names=["dose", "sex"]).steps
    step  predictor        f  df  probability_below  removed
       1        sex   0.0021   3             0.0000     True
       2       dose  27.9939   4             0.9367    False
    """
    options = EliminationOptions.among(locals(), names=predictor_names(x, names))
    return make_job(ANALYSIS, options, {"y": y, "x": x})


def known_answers() -> list[KnownAnswer]:
    return [KnownAnswer(lr_elimination(*TWO_GROUPS, 1), "step_probability_below", ONE_MINUS_P)]
