"""Raw data for a regression: an observation to a row, of one study or of several."""

import numpy as np

from evidax.tables.errors import TableError
from evidax.tables.plans import Plan, Request, by_group
from evidax.tables.readers.observations import read_studies
from evidax.tables.readers.stacks import Stack, alike, plan_stacks
from evidax.tables.sheet import Sheet


def read(sheet: Sheet, request: Request) -> Plan:
    names = request.reading.predictors
    if not names:  # every other column would be a guess: identifiers are numbers too
        raise TableError(f"name the predictors among {sheet.names[:60]} with --predictors")
    if request.reading.response:
        sheet.choose({"value": request.reading.response})
    quantities = {f"predictor_{index}": name for index, name in enumerate(names, 1)}
    sheet.choose(quantities)
    if not sheet.has("value"):
        raise sheet.lacks("the response, which --response names and which is no predictor")
    studies, front = read_studies(sheet)
    settings = request.read_settings(sheet, studies)
    data = np.column_stack([sheet.numbers(quantity) for quantity in ("value", *quantities)])
    complete = ~np.isnan(data).any(1)
    sheet.caution("Rows with a missing value were left out", ~complete & ~sheet.rejected)
    problems = by_group(sheet.problems, studies)

    data = data[complete][np.argsort(studies[complete], kind="stable")]
    sizes = np.bincount(studies[complete], minlength=len(front))
    starts, stacks = np.cumsum(sizes) - sizes, []
    for rows in alike(sizes):
        stacked = data[starts[rows, None] + np.arange(sizes[rows[0]])]
        columns = {"y": stacked[..., 0], "x": stacked[..., 1:]}
        stacks.append(Stack(rows, columns, lambda: {"names": names}))
    return plan_stacks(request, stacks, settings, problems, front)
