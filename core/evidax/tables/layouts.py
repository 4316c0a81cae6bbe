"""How each analysis reads a table: by which reader, with which headers and options."""

import importlib
from dataclasses import dataclass, fields
from typing import Any, Literal

from evidax.tables import headers
from evidax.tables.headers import Headers
from evidax.vocabulary.analysis import Analysis
from evidax.vocabulary.options import Options, option

Design = Literal["one-sample", "paired", "independent"]


@dataclass(frozen=True, kw_only=True)
class DesignReading(Options):
    design: Design | None = option(None, "The design of the rows that do not state their own.")
    null_value: float | None = option(None, "What a one-sample mean is compared with.")


@dataclass(frozen=True, kw_only=True)
class PooledReading(DesignReading):
    group: str | None = option(None, "The column that says which studies are pooled together.")
    find_totals: bool = option(True, "Refuse rows that seem to be totals of other rows.")


@dataclass(frozen=True, kw_only=True)
class ClusteredReading(PooledReading):
    cluster: str | None = option(None, "The column that says which effects are dependent.")


@dataclass(frozen=True, kw_only=True)
class RegressionReading(Options):
    response: str | None = option(None, "The column to be predicted; by default, y.")
    predictors: tuple[str, ...] = option((), "The columns that predict it.")


@dataclass(frozen=True)
class Layout:
    reader: str  # module and function under `readers`, imported when a table is read
    headers: Headers
    options: type[Options] = Options
    supplies: tuple[str, ...] = ()  # options of the analysis that come from the table

    def load(self) -> Any:
        module, _, function = self.reader.partition(".")
        return getattr(importlib.import_module(f"evidax.tables.readers.{module}"), function)

    @property
    def option_names(self) -> set[str]:
        return {field.name for field in fields(self.options)}


_ROUTES_TO_T = (
    "t, a report such as 't(49) = 2.31', means and sds, d, F or p; with n, or with n1 and n2 for "
    "independent groups"
)
_RAW_T = "Or an observation to a row: value, with condition, subject and study where they apply"
_POOLS = "A group column splits the table into several meta-analyses"
_WHAT_READERS_TAKE = {
    "t_tests.read": f"A study to a row: {_ROUTES_TO_T}. {_RAW_T}",
    "t_tests.read_with_df": f"A study to a row: t and df; or {_ROUTES_TO_T}. {_RAW_T}",
    "pooled.read_t_tests": f"A study to a row: {_ROUTES_TO_T}. {_POOLS}",
    "pooled.read_effects": "A study to a row: d, g, log_or, fisher_z or yi, with se or vi; or t, "
    f"means and sds, r or 2×2 counts, with the sample sizes. {_POOLS}",
    "one_way.read": "A group to a row: condition, mean, sd and n. Or an observation to a row: "
    "condition and value. A study column tells several studies apart",
    "raw_regression.read": "An observation to a row: the columns that --response and --predictors "
    "name. A study column tells several studies apart",
}

_GROUP: Headers = {"group": ("group",)}
_T_TESTS = {**headers.T_TESTS, **headers.OBSERVATIONS, **headers.SUBJECT}
_ONE_WAY = {
    **headers.OBSERVATIONS,
    **headers.SUBJECT,
    **headers.MEAN,
    **headers.SIZE,
    "hypothesis": ("hypothesis",),
}
_RAW = {**headers.STUDY, "value": ("y", "response", "outcome", "dv")}

_LAYOUTS = {
    "ttest": Layout("t_tests.read", _T_TESTS, DesignReading),
    "compare_ttest": Layout("t_tests.read", _T_TESTS, DesignReading),
    "lr_normal": Layout("t_tests.read_with_df", _T_TESTS, DesignReading),
    "meta_ttest": Layout("pooled.read_t_tests", {**headers.T_TESTS, **_GROUP}, PooledReading),
    "meta_analysis": Layout("pooled.read_effects", {**headers.EFFECTS, **_GROUP}, ClusteredReading),
    "anova": Layout("one_way.read", _ONE_WAY),
    "order_test": Layout("one_way.read", _ONE_WAY, supplies=("names",)),
    **dict.fromkeys(
        ("order_regression", "lr_regression_from_data", "lr_elimination"),
        Layout("raw_regression.read", _RAW, RegressionReading, ("names",)),
    ),
}


def columns_in_words(analysis: Analysis[Any]) -> str:
    own = ", ".join(column.name for column in analysis.columns if not column.is_setting)
    return _WHAT_READERS_TAKE.get(layout_of(analysis).reader, f"A study to a row: {own}") + "."


def layout_of(analysis: Analysis[Any]) -> Layout:
    """An analysis that has no reader of its own gets each column from the table as it stands."""
    if (layout := _LAYOUTS.get(analysis.name)) is None:
        signs = {"direction": headers.T_TESTS["direction"]}
        layout = Layout("plain.read", signs if analysis.name == "correlation" else {})
        own = analysis.columns
    else:
        own = tuple(c for c in analysis.columns if c.is_setting or c.default is not None)
    known = {
        c.name: (*(c.headers or (c.name,)), *headers.PLAIN.get(c.name, ()))
        for c in own
        if c.name not in layout.headers
    }
    every = {**layout.headers, **known, **headers.LABEL}
    return Layout(layout.reader, every, layout.options, layout.supplies)
