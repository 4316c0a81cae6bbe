"""The groups of each study as a size, a mean and an sd: from their rows, or from observations."""

from typing import NamedTuple

import numpy as np

from evidax.spec.columns import Indices, Mask
from evidax.spec.problems import Cause
from evidax.tables.numbers import half_step
from evidax.tables.plans import Request, first_rows
from evidax.tables.readers.experiments.conditions import read_conditions
from evidax.tables.readers.experiments.observations import CellMoments, Observations, moments
from evidax.tables.readers.totals import reject_group_totals
from evidax.tables.readers.units import repeats
from evidax.tables.sheet import Sheet

_REPEATED_GROUP = Cause("group_repeats", "a study has two rows for one group")
_EMPTY_GROUP = Cause("empty_group", "a group has no observations")
_OTHER_ORDER = Cause(
    "order_unclear",
    "the study lists its conditions in another order than the table, and the result depends on "
    "it; give the order of all conditions with --conditions",
)


class GroupSummaries(NamedTuple):
    """They come study after study."""

    studies: Indices
    conditions: Indices
    moments: CellMoments
    rows: Indices  # of the table, where each first appears


def reject_other_orders(sheet: Sheet, found: GroupSummaries, studies: Indices, among: Mask) -> None:
    """Of some studies: those whose rows would put their groups in another order."""
    steps_back = (np.diff(found.rows) < 0) & (np.diff(found.studies) == 0)
    differs = np.bincount(found.studies[1:][steps_back], minlength=len(among)) > 0
    sheet.reject(_OTHER_ORDER, (differs & among)[studies])


def from_observations(sheet: Sheet, found: Observations) -> GroupSummaries:
    cells = repeats(found.studies, found.conditions)[0]
    first = first_rows(cells)
    summary = moments(found.values, found.noise, cells, len(first))
    sheet.reject(_EMPTY_GROUP, found.in_rows(sheet, summary.n[cells] == 0))
    return GroupSummaries(found.studies[first], found.conditions[first], summary, found.rows[first])


def from_rows(
    sheet: Sheet, request: Request, studies: Indices, *, by_condition: bool
) -> GroupSummaries:
    """Within a study they keep the order of their rows, or take that of the conditions."""
    for quantity in ("mean", "sd", "n"):
        if not sheet.has(quantity):
            raise sheet.lacks(f"{quantity}, nor for raw values")
    conditions, kept = read_conditions(sheet, request, studies), sheet.kept
    n, mean, sd = (sheet.numbers(q, kept, count=q == "n") for q in ("n", "mean", "sd"))
    if request.reading.find_totals:
        reject_group_totals(sheet, studies, np.where(kept, n, np.nan), mean, sd)
    if sheet.has("condition"):
        sheet.reject(_REPEATED_GROUP, kept & (repeats(studies, conditions + 1)[1] > 1))
    sheet.reject(_EMPTY_GROUP, kept & (n == 0))
    for quantity in filter(sheet.has, ("se_mean", "se")):
        sem, root = sheet.peek(quantity), np.sqrt(n)
        reach = 0.02 * sem + half_step(sem, 0.5) + half_step(sd, 0.5) / root
        message = f"the mean's standard error is not sd/√n; mend it, or say --column {quantity}="
        sheet.reject(Cause("se_conflict", message), kept & (np.abs(sem - sd / root) > reach))
    order = np.lexsort((conditions * by_condition, studies))
    order = order[kept[order]]
    summary = CellMoments(n[order], mean[order], np.where(n == 1, 0, sd)[order])
    return GroupSummaries(studies[order], conditions[order], summary, order)
