"""Tables that hold an analysis's own columns, a study to a row."""

import shlex

import numpy as np

from evidax.analyses.order.spec.restrict import RULE_COLUMNS
from evidax.spec.columns import Column, Floats
from evidax.tables.decision import Decision
from evidax.tables.errors import TableError
from evidax.tables.headers import PLAIN, normalise
from evidax.tables.naming import words
from evidax.tables.plans import Part, Plan, Request, blanked
from evidax.tables.readers.identities import CHECKS
from evidax.tables.readers.signs import depends_on_sign, directed, direction
from evidax.tables.readers.totals import reject_labelled_totals
from evidax.tables.sheet import Sheet

_COUNTS = {"n", "n_per_group", "groups", "predictors", "successes", "trials", "dimension"}


def decide(head: Sheet, request: Request) -> Decision:
    wanted = [c for c in request.analysis.columns if c.name not in request.settings]
    for column in wanted:
        if column.default is None and not head.has(column.name):
            has_flag = column.is_setting or column.name == "n"
            raise head.lacks(column.name + f" (or a value with --{column.name})" * has_flag)
        if column.name == "dimension" and "dimension" not in head.decision.chosen:
            _require_dimension(head)
    if not head.has_any(*(column.name for column in wanted)):
        raise head.lacks(wanted[0].name)
    return head.decision


def convert(sheet: Sheet, request: Request) -> Plan:
    columns = request.read_settings(sheet)
    for column in request.analysis.columns:
        if column.name not in columns and sheet.has(column.name):
            columns[column.name] = observed(sheet, column)
    for name in filter(CHECKS.__contains__, request.analysis.axes):
        CHECKS[name](sheet, columns)
    if "r" in columns:
        columns["r"] = directed(sheet, "r", columns["r"], depends_on_sign(request, columns))
    if request.reading.find_totals:
        reject_labelled_totals(sheet, columns.get("n", columns.get("trials")))
    first = request.analysis.columns[0]
    values = np.broadcast_to(columns.get(first.name, first.default), sheet.rows)  # type: ignore[arg-type]
    columns[first.name] = blanked(values, sheet.problems)
    return Plan([Part(request.job(columns, **_implied(sheet, request)))], sheet.problems)


def _implied(sheet: Sheet, request: Request) -> dict[str, str]:
    """`restrict` takes the rule that the table has a column for, the exact one first."""
    if not request.analysis.takes("rule") or "rule" in request.options:
        return {}
    rules = [rule for rule, column in RULE_COLUMNS.items() if sheet.has(column)]
    return {"rule": rules[0]} if rules else {}


def _require_dimension(sheet: Sheet) -> None:
    """A χ² test's df is the dimension, and a t test's is not: neither it nor 1 can be assumed."""
    names = set(map(normalise, PLAIN["df"]))
    header = next((n for n in sheet.names if normalise(n) in names or "df" in words(n)), None)
    if header and not sheet.has("dimension"):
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
