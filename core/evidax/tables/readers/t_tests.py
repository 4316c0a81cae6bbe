"""Tables of t tests: a study to a row, a group to a row, or raw observations."""

from typing import Any

import numpy as np

from evidax.spec.columns import Floats
from evidax.spec.problems import ArgumentError
from evidax.tables.decision import Decision
from evidax.tables.errors import TableError
from evidax.tables.plans import Part, Plan, Request, blanked, by_group
from evidax.tables.readers import plain
from evidax.tables.readers.experiments import conditions, subjects
from evidax.tables.readers.experiments.two_conditions import read_tests
from evidax.tables.readers.signs import depends_on_sign
from evidax.tables.readers.t import statistics
from evidax.tables.readers.t.designs import df_of
from evidax.tables.readers.totals import reject_labelled_totals
from evidax.tables.readers.units import front_of, read_units
from evidax.tables.sheet import Sheet


def decide(head: Sheet, request: Request) -> Decision:
    reading = request.reading
    if wide := conditions.in_columns(head, request):
        return _of_conditions(head, request, subjects.with_named_subject(wide))
    head.decision = statistics.with_routes(head)
    head.decision = conditions.with_numeric_values(head)
    routes = head.decision.routes
    if head.has("value") and (head.is_chosen("value") or not routes):
        head.decision = subjects.with_occasions(head)
        return _of_conditions(head, request, conditions.in_rows(head, request, "long"))
    has_null = reading.null_value is not None or head.has("null_value")
    is_single = reading.design == "one-sample" or (has_null and reading.design != "independent")
    if routes == ("means",) and head.has("mean", "sd") and (reading.conditions or not is_single):
        head.decision = conditions.with_spss_labels(head)
        if head.has("condition"):
            return _of_conditions(head, request, conditions.in_rows(head, request, "groups"))
    request.forbid("each row is a study", "conditions", "average")
    statistics.require_usable(head, request)
    return head.decision


def convert(sheet: Sheet, request: Request) -> Plan:
    takes_df = "df" in request.analysis.axes

    def part(t: Floats, n1: Floats, n2: Floats, others: dict[str, Any]) -> tuple[Part, Any]:
        sizes = {"df": df_of(n1, n2)} if takes_df else {"n1": n1, "n2": n2}
        return Part(request.job({"t": t, **sizes, **others})), sizes

    if sheet.decision.form == "studies":
        optional = (c for c in request.analysis.columns if not c.is_setting and c.default == np.inf)
        others = {c.name: plain.observed(sheet, c) for c in optional if sheet.has(c.name)}
        others |= request.read_settings(sheet)
        needs_sign = depends_on_sign(request, others)
        t, samples, _ = statistics.read_t(sheet, request.reading, needs_sign, df_suffices=takes_df)
        if request.reading.find_totals:
            reject_labelled_totals(sheet, samples.n1)
        t = blanked(t, sheet.problems)
        derived = {} if sheet.has("t") else {"t": t}
        return Plan([part(t, samples.n1, samples.n2, others)[0]], sheet.problems, derived=derived)

    studies = read_units(sheet)
    settings, front = request.read_settings(sheet, studies), front_of(sheet, studies)
    t, n1, n2, labels = read_tests(sheet, request, studies, depends_on_sign(request, settings))
    for header, column in labels.items():
        front = front.append_column(header, column)
    problems = by_group(sheet.problems, studies)
    scored, sizes = part(t := blanked(t, problems), n1, n2, settings)
    return Plan([scored], problems, front, studies, {"t": t, **sizes})


def _of_conditions(head: Sheet, request: Request, decision: Decision) -> Decision:
    """The decision, once it is clear that the flags and the columns suit it."""
    design, is_split = decision.design, "condition" in decision.columns or decision.form == "wide"
    request.forbid("the table has each group's size", "equal_groups")
    count = len(set(decision.conditions))
    may_be_more = decision.form != "wide" and head.has("study")  # each study has two of them
    if request.reading.conditions and not (count == 2 or (count > 2 and may_be_more)):
        raise ArgumentError("conditions", "must be two different ones for a t test")
    if design is None and head.has("design"):
        raise TableError(
            f"observations and groups take one design for the table, from --design; "
            f"column {head.header('design')!r} is not read"
        )
    if not is_split and (design in ("paired", "independent") or decision.conditions):
        raise head.lacks("the condition of each observation")
    if is_split and design == "one-sample":
        raise TableError(
            "the table has conditions, and the design has one sample; ignore them with --column "
            "condition=, or test each with --column study=HEADER"
        )
    if decision.form == "groups" and design == "paired":
        raise TableError(
            "the means and sds of two conditions do not give a paired t; put both in one row, with "
            "sd_diff or the pairs' correlation r"
        )
    return decision
