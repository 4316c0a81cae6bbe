"""Tables for meta-analysis: which rows are pooled together, and which are no studies at all."""

import re
from typing import Any

import numpy as np

from evidax.tables.errors import TableError
from evidax.tables.plans import Part, Plan, Request, blanked
from evidax.tables.readers import effect_sizes
from evidax.tables.readers.statistics import read_t
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Floats, Indices, Mask
from evidax.vocabulary.problems import Cause

_TOTAL = re.compile(
    r"^\W*((sub|grand )?.?totals?|overall|pooled|summary|combined|all studies"
    r"|(fixed|random|common).effects?|[fr]e model)"
    r"(\W+(effects?|estimates?|results?|models?|size|meta.analysis))*\W*(\(.*)?$"
)
_POOLED_TOTAL = Cause("pooled_total", "the row is a total of other rows, not a study")


def read_t_tests(sheet: Sheet, request: Request) -> Plan:
    groups = _groups(sheet, request)
    t, samples = read_t(sheet, request.reading, needs_sign=True)
    _reject_totals(sheet, groups, None)
    settings = request.read_settings(sheet, groups)
    columns = {"t": blanked(t, sheet.problems), "n1": samples.n1, "n2": samples.n2, **settings}
    return Plan([Part(request.job(columns, groups))], sheet.problems)


def read_effects(sheet: Sheet, request: Request) -> Plan:
    groups, measure = _groups(sheet, request), request.options.get("measure")
    if measure is None and {"scale", "heterogeneity_scale"} <= request.settings.keys():
        measure = "raw" if sheet.has("yi") or sheet.has("effect") else None
    effects = effect_sizes.read_effects(sheet, request.reading, measure)
    _reject_totals(sheet, groups, effects)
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
        alone = np.isin(names, ("", "NA"))[clusters]
        columns["cluster"] = np.where(alone, len(names) + np.arange(sheet.rows), clusters)
    columns |= {"effect": blanked(effects.effect, sheet.problems), "se": effects.se}
    derived = {"effect": columns["effect"], "se": effects.se} if effects.are_computed else {}
    job = request.job(columns, groups, measure=effects.measure)
    return Plan([Part(job)], sheet.problems, derived=derived)


def _groups(sheet: Sheet, request: Request) -> Indices:
    if request.reading.group:
        sheet.choose({"group": request.reading.group})
    groups, names = sheet.labels("group")
    if sheet.has("group") and "" in names:
        raise TableError(f"column {sheet.header('group')!r} has empty cells; give each row's group")
    if sheet.has("label") and not (
        sheet.has("cluster") or getattr(request.reading, "cluster", None)
    ):
        labels, texts = sheet.labels("label")
        _, which, counts = np.unique(groups * len(texts) + labels, False, True, True)
        sheet.caution(
            "Study labels repeat within a meta-analysis, and such rows count as independent",
            (counts[which] > 1) & (np.array(texts) != "")[labels],
        )
    return groups


def _reject_totals(sheet: Sheet, groups: Indices, effects: effect_sizes.Effects | None) -> None:
    """Totals show by their label, or by being the sum of the rows after or before them."""
    if sheet.has("label"):
        sheet.reject(
            _POOLED_TOTAL, sheet.classify("label", lambda text: bool(_TOTAL.match(text))) > 0
        )
    unused, seen = np.zeros(sheet.rows, bool), dict(sheet.used)
    if sheet.has("n1", "n2"):
        sizes = [sheet.parse(sheet.cells(q), q, unused) for q in ("n1", "n2")]
        is_sum = _sums_the_rest(sizes[0], groups, 0) & _sums_the_rest(sizes[1], groups, 0)
        if effects is not None:  # a study may be as large as the others by chance
            is_sum &= _agrees_with_the_rest(effects, groups, within=0.5)
        sheet.reject(_POOLED_TOTAL, is_sum & ((sizes[0] != sizes[1]) | (effects is not None)))
    elif effects is not None:
        with np.errstate(all="ignore"):
            is_sum = _sums_the_rest(effects.se**-2, groups, 0.01)
        sheet.reject(_POOLED_TOTAL, is_sum & _agrees_with_the_rest(effects, groups, within=0.03))
    sheet.used = seen


def _of_the_rest(values: Floats, groups: Indices) -> Floats:
    values = np.where(np.isfinite(values), values, 0)
    return np.asarray(np.bincount(groups, values)[groups] - values)


def _sums_the_rest(values: Floats, groups: Indices, tolerance: float) -> Mask:
    enough = np.bincount(groups)[groups] > 2
    return np.asarray(enough & np.isclose(_of_the_rest(values, groups), values, tolerance, 0))


def _agrees_with_the_rest(effects: effect_sizes.Effects, groups: Indices, within: float) -> Mask:
    """Whether an effect is within so many standard errors of the others' weighted mean."""
    with np.errstate(all="ignore"):
        weights = np.where(np.isnan(effects.effect), 0, effects.se**-2)
        mean = _of_the_rest(weights * effects.effect, groups) / _of_the_rest(weights, groups)
        return np.asarray(np.abs(effects.effect - mean) <= within * effects.se)
