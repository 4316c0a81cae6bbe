"""Sensitivity to the prior's scale, derived from the description of any analysis that has one."""

import functools
import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evidax.vocabulary import catalog
from evidax.vocabulary.analysis import Analysis
from evidax.vocabulary.columns import NOT_GIVEN, Check, Column, Columns, without_repeats
from evidax.vocabulary.jobs import Job
from evidax.vocabulary.meta_priors import default_scales
from evidax.vocabulary.options import Options, option
from evidax.vocabulary.problems import ArgumentError
from evidax.vocabulary.robustness import (
    LARGEST_SCALE,
    PooledSensitivityResult,
    ScaleRange,
    SensitivityResult,
)

BASES = (
    "ttest",
    "anova",
    "anova_from_f",
    "regression",
    "correlation",
    "order_test",
    "order_regression",
    "meta_ttest",
    "meta_analysis",
)

# These only add fields, at every scale, that nothing here reads.
_UNUSED_OPTIONS = ("posterior", "cumulative", "leave_one_out")
_SEARCH_EVALUATIONS = 6  # a row's usual share, for one turn and two crossings
_SMALL_SCALE_MICROSECONDS = 0.2  # an evaluation's extra cost, where the quick rules do not hold


@dataclass(frozen=True, kw_only=True)
class SensitivityOptions(ScaleRange):
    analysis: str = field(metadata={"doc": "The name of the analysis whose prior is varied."})
    base: Options = field(metadata={"doc": "That analysis's own options."})
    # In a result, it is None only where the rows' scales differ or are invalid.
    scale: float | None = option(None, "The stated prior scale; by default, the analysis's own.")
    bayes_factor: str | None = option(
        None, "Which field to follow, such as log_bf_re; by default, the analysis's first."
    )
    entry: int = option(0, "Which of several hypotheses to follow, counting from 0.")

    def __post_init__(self) -> None:
        super().__post_init__()
        base = base_named(self.analysis)
        if not isinstance(self.base, base.options):
            raise ArgumentError("base", f"must be the options of {self.analysis}")
        changes = {name: False for name in _UNUSED_OPTIONS if hasattr(self.base, name)}
        object.__setattr__(self, "base", replace(self.base, **changes | {"gradient": True}))

        column = _scale_column(base)
        for name in ("lowest_scale", "highest_scale", *["scale"] * (self.scale is not None)):
            self.require_number(name, column.lower, min(column.upper, LARGEST_SCALE))

        choices = bayes_factors(base)
        if self.bayes_factor is None:
            object.__setattr__(self, "bayes_factor", choices[0])
        if self.bayes_factor not in choices:
            message = f"must be one of {', '.join(choices)}, not {self.bayes_factor!r}"
            raise ArgumentError("bayes_factor", message)
        self.require_number("entry", 0, self.entries - 1, whole=True)

    @property
    def entries(self) -> int:
        """How many hypotheses the base analysis tests."""
        return 1 + str(getattr(self.base, "hypothesis", "")).count(";")


def base_named(name: object) -> Analysis[Any]:
    """The description of an analysis that has a prior scale."""
    if not isinstance(name, str) or name not in BASES:
        message = f"must be one with a prior scale ({', '.join(BASES)}), not {name!r}"
        raise ArgumentError("analysis", message)
    return catalog.load(name)


@functools.cache
def bayes_factors(base: Analysis[Any]) -> tuple[str, ...]:
    """The log Bayes factors of an analysis that have a derivative in the scale."""
    outputs = base.result.outputs()
    return tuple(
        name for name in outputs if name.startswith("log_bf") and f"d{name}_dscale" in outputs
    )


def _scale_column(base: Analysis[Any]) -> Column:
    return next(column for column in base.columns if column.name == "scale")


@functools.cache
def of(base: Analysis[Any]) -> Analysis[SensitivityResult]:
    """The description of the sensitivity analysis of `base`."""

    def adapted(check: Check) -> Check:
        return Check(check.cause, lambda row, options: check.passes(row, options.base))

    def method(columns: Columns, options: SensitivityOptions) -> str:
        entry = f" (entry {options.entry})" if options.entries > 1 else ""
        return (
            f"Sensitivity of {options.bayes_factor}{entry} to prior scales from "
            f"{options.lowest_scale:g} to {options.highest_scale:g}, with conclusions above "
            f"{options.upper_threshold:.4g} and below {options.lower_threshold:.4g}. "
            + base.method(columns, options.base)
        )

    def validate(shapes: Mapping[str, tuple[int, ...]], options: SensitivityOptions) -> None:
        if options.analysis != base.name:
            raise ArgumentError("analysis", f"must be {base.name!r} with these columns")
        base.validate(shapes, options.base)

    def cost(shapes: Mapping[str, tuple[int, ...]], options: SensitivityOptions) -> float:
        once = base.cost(shapes, options.base) + _SMALL_SCALE_MICROSECONDS
        return once * (len(options.grid) + 1 + _SEARCH_EVALUATIONS)

    return Analysis(
        name="sensitivity",
        columns=base.columns,
        checks=tuple(map(adapted, base.checks)),
        options=SensitivityOptions,
        result=PooledSensitivityResult if base.pools else SensitivityResult,
        method=method,
        validate=validate,
        cost=cost,
        pools=base.pools,
    )


def sensitivity(
    analysis: Callable[..., Any] | str,
    /,
    *args: Any,
    scale: ArrayLike | None = None,
    bayes_factor: str | None = None,
    entry: int = 0,
    lowest_scale: float = 0.01,
    highest_scale: float = 2.0,
    points: int = 12,
    upper_threshold: float = 3.0,
    lower_threshold: float = 1 / 3,
    **kwargs: Any,
) -> Job[SensitivityResult]:
    """How a Bayes factor depends on its prior's scale, and whether its conclusion survives.

    Args:
        analysis: A function with a prior scale, such as `evidax.ttest`, or its name.
        *args: That function's arguments.
        scale: The stated scale, for all rows or for each. By default, that of the prior.
        bayes_factor: Which field to follow, such as "log_bf_re". By default, the first.
        entry: Which of several hypotheses to follow, counting from 0.
        lowest_scale: The lower end of the range that is searched.
        highest_scale: Its upper end.
        points: How many scales the curve has. The other results do not depend on it.
        upper_threshold: A Bayes factor above this supports the alternative.
        lower_threshold: A Bayes factor below this supports the null.
        **kwargs: That function's keyword arguments.

    >>> import evidax
    >>> result = evidax.sensitivity(evidax.ttest, 2.7, 40)
    >>> print(result.above[0].round(3))  # the scales at which BF10 exceeds 3
    [0.074 1.117]
    """
    base = base_named(getattr(analysis, "__name__", analysis))
    describe = getattr(importlib.import_module(f"{catalog.__name__}.{base.name}"), base.name)
    return around(
        describe(*args, **kwargs),
        scale=scale,
        bayes_factor=bayes_factor,
        entry=entry,
        lowest_scale=lowest_scale,
        highest_scale=highest_scale,
        points=points,
        upper_threshold=upper_threshold,
        lower_threshold=lower_threshold,
    )


def around(
    job: Job[Any], scale: ArrayLike | None = None, **own_options: Any
) -> Job[SensitivityResult]:
    """The sensitivity analysis of a job. Without `scale`, the stated one is the job's own."""
    base = base_named(job.analysis.name)
    column = _scale_column(base)
    stated = without_repeats(job.columns["scale"])
    if scale is not None:
        stated = column.to_array(scale)
        try:
            stated = np.broadcast_to(stated, job.shape).ravel() if stated.ndim else stated[None]
        except ValueError:
            raise ArgumentError("scale", f"needs one value, or the shape {job.shape}") from None
    elif column.default == NOT_GIVEN:
        stated = np.where(
            stated == NOT_GIVEN, default_scales(job.options).get("scale", NOT_GIVEN), stated
        )
    distinct = np.unique(stated)
    # A column's bad value is its rows' problem, however few rows this part of a call has.
    is_shared = len(distinct) == 1 and column.accepts(distinct[0]) and distinct[0] <= LARGEST_SCALE
    is_option = scale is not None and not np.ndim(scale)
    shared = float(distinct[0]) if is_shared or is_option else None
    options = SensitivityOptions(analysis=base.name, base=job.options, scale=shared, **own_options)
    columns = {**job.columns, "scale": np.broadcast_to(stated, job.rows)}
    return replace(job, analysis=of(base), options=options, columns=columns)
