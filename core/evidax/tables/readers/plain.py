"""Tables that hold an analysis's own columns, a study to a row."""

import shlex

import numpy as np

from evidax.tables.errors import TableError
from evidax.tables.headers import PLAIN, normalise
from evidax.tables.plans import Part, Plan, Request, blanked
from evidax.tables.readers.designs import direction
from evidax.tables.readers.statistics import depends_on_sign, directed
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Column, Floats

_COUNTS = {"n", "n_per_group", "groups", "predictors", "successes", "trials", "dimension"}


def read(sheet: Sheet, request: Request) -> Plan:
    columns = request.read_settings(sheet)
    for column in request.analysis.columns:
        if column.name in columns:
            continue
        if sheet.has(column.name):
            columns[column.name] = observed(sheet, column)
        elif column.default is None:
            flag = f" (or a value with --{column.name})" if column.is_setting else ""
            raise sheet.lacks(column.name + flag)
        elif column.name == "dimension" and not sheet.is_ignored("dimension"):
            _require_no_df(sheet)
    if request.analysis.name == "correlation":
        columns["r"] = directed(sheet, columns["r"], depends_on_sign(request, columns))
    first = request.analysis.columns[0]
    if not any(np.ndim(values) for values in columns.values()):
        raise sheet.lacks(first.name)
    values = np.broadcast_to(columns.get(first.name, first.default), sheet.rows)  # type: ignore[arg-type]
    columns[first.name] = blanked(values, sheet.problems)
    return Plan([Part(request.job(columns))], sheet.problems)


def _require_no_df(sheet: Sheet) -> None:
    """A χ² test's df is the dimension, and a t test's is not: neither it nor 1 can be assumed."""
    names = {normalise(name) for name in (*PLAIN["df"], "df1")}
    if header := next((name for name in sheet.names if normalise(name) in names), None):
        raise TableError(
            f"column {header!r} may be the number of tested parameters; "
            f"say --column {shlex.quote(f'dimension={header}')} if it is, "
            "or --column dimension= for one parameter"
        )


def observed(sheet: Sheet, column: Column) -> Floats:
    """A column's numbers. Where it is optional in the sense of "not given", so is a cell."""
    if column.name == "direction":
        values = direction(sheet)
    else:
        values = sheet.numbers(column.name, count=column.name in _COUNTS)
    return np.where(np.isnan(values), np.inf, values) if column.default == np.inf else values
