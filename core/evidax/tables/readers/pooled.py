"""Tables for meta-analysis: which rows are pooled together, and with which effects."""

from typing import Any

import numpy as np

from evidax.tables.errors import TableError
from evidax.tables.plans import Part, Plan, Request, blanked
from evidax.tables.readers import effect_sizes
from evidax.tables.readers.statistics import read_t
from evidax.tables.readers.totals import reject_pooled_totals
from evidax.tables.sheet import Sheet, are_blank
from evidax.vocabulary.columns import Indices


def read_t_tests(sheet: Sheet, request: Request) -> Plan:
    groups = _groups(sheet, request)
    t, samples = read_t(sheet, request.reading, needs_sign=True)
    if request.reading.find_totals:
        reject_pooled_totals(sheet, groups, None)
    settings = request.read_settings(sheet, groups)
    columns = {"t": blanked(t, sheet.problems), "n1": samples.n1, "n2": samples.n2, **settings}
    return Plan([Part(request.job(columns, groups))], sheet.problems)


def read_effects(sheet: Sheet, request: Request) -> Plan:
    groups, measure = _groups(sheet, request), request.options.get("measure")
    if measure is None and {"scale", "heterogeneity_scale"} <= request.settings.keys():
        measure = "raw" if sheet.has("yi") or sheet.has("effect") else None
    effects = effect_sizes.read_effects(sheet, request.reading, measure)
    if request.reading.find_totals:
        reject_pooled_totals(sheet, groups, effects)
    columns: dict[str, Any] = request.read_settings(sheet, groups)
    if request.reading.cluster:
        sheet.choose({"cluster": request.reading.cluster})
    if sheet.has("cluster") != (request.options.get("cluster_correlation") is not None):
        raise TableError(
            "a cluster column and --cluster-correlation go together; "
            "name the column with --cluster, or ignore it with --column cluster="
        )
    if sheet.has("cluster"):
        clusters, names = sheet.labels("cluster")
        alone = are_blank(names)[clusters]
        columns["cluster"] = np.where(alone, len(names) + np.arange(sheet.rows), clusters)
    columns |= {"effect": blanked(effects.effect, sheet.problems), "se": effects.se}
    derived = {"effect": columns["effect"], "se": effects.se} if effects.are_computed else {}
    job = request.job(columns, groups, measure=effects.measure)
    return Plan([Part(job)], sheet.problems, derived=derived)


def _groups(sheet: Sheet, request: Request) -> Indices:
    if request.reading.group:
        sheet.choose({"group": request.reading.group})
    groups, names = sheet.labels("group")
    if sheet.has("group") and names.index("").as_py() >= 0:
        raise TableError(f"column {sheet.header('group')!r} has empty cells; give each row's group")
    if sheet.has("label") and not (
        sheet.has("cluster") or getattr(request.reading, "cluster", None)
    ):
        labels, texts = sheet.labels("label")
        _, which, counts = np.unique(groups * len(texts) + labels, False, True, True)
        sheet.caution(
            "Study labels repeat within a meta-analysis, and such rows count as independent",
            (counts[which] > 1) & ~are_blank(texts)[labels],
        )
    return groups
