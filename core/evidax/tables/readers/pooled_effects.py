"""Tables for meta-analysis: each group's effects or counts, in that group's own measure."""

from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np
import pyarrow as pa

from evidax.analyses.meta.spec.meta_counts import CountMeasure
from evidax.spec.columns import Floats, Mask
from evidax.spec.problems import ArgumentError
from evidax.tables.cells import are_blank, folded
from evidax.tables.decision import Decision, Source
from evidax.tables.plans import Plan, Request, blanked, first_rows
from evidax.tables.readers.effects import arms, checks, counts, flags, moderators, reviews, sparse
from evidax.tables.readers.effects.choice import Chooser
from evidax.tables.readers.effects.measures import with_measure_column
from evidax.tables.readers.effects.null_errors import null_errors
from evidax.tables.readers.effects.priors import SCALES, raw_priors
from evidax.tables.readers.effects.sizes import Converter
from evidax.tables.readers.effects.sources import sources_of, with_errors_of_means
from evidax.tables.readers.effects.stated import with_limits_in_cells
from evidax.tables.readers.pools import Kind, plan_pools, read_pools
from evidax.tables.readers.signs import directed
from evidax.tables.readers.t import statistics
from evidax.tables.readers.totals import reject_pooled_totals
from evidax.tables.readers.units import Units
from evidax.tables.sheet import Sheet

_COUNTS = ("events1", "n1", "events2", "n2")
_EXACT = get_args(CountMeasure)


class _Model(NamedTuple):
    """What meta-analyses must share to be in one job."""

    measure: str
    is_exact: bool


def decide(head: Sheet, request: Request) -> Decision:
    reading, analysis = request.reading, request.analysis
    request.options_of(analysis)  # a wrong option is told before what it does to the reading
    head.decision = moderators.named(head, request)
    head.decision = reviews.recognised(head)
    head.decision = with_limits_in_cells(head)
    head.decision = with_measure_column(head)
    head.decision = with_errors_of_means(head)
    head.decision = statistics.with_routes(head, effects_first=True)
    if not head.has_any("n", "n1", "n_per_group", "df", "report", "t", "f"):
        head.decision = replace(head.decision, routes=())
    is_of_one_arm = flags.asked_measure(request) == "log-odds" or reading.null_value is not None
    head.decision = arms.recognised(head, request, is_of_one_arm)
    sources = sources_of(head, reading, flags.asked_measure(request))
    if analysis.takes("moderators") and not head.decision.moderators:
        raise ArgumentError("moderators", f"is required; name them among {list(head.names[:60])}")
    if analysis.takes("null_se"):
        flags.refuse_dependence(head, request)
    elif analysis.takes("effect"):
        flags.require_clusters(head, request)
    else:
        request.forbid(
            "the counts get their exact likelihood", "cluster", "moderators", "factors", "exact"
        )
        head.decision = head.decision.with_columns(cluster=())
        sources = tuple(
            own for own in sources if own.route in counts.ROUTES and own.measure in _EXACT
        )
        if not sources:
            raise head.lacks("events1, n1, events2 and n2, nor for events and n")
    return replace(head.decision, unit="group", sources=sources)


def convert(sheet: Sheet, request: Request) -> Plan:
    pools, form = read_pools(sheet, request), sheet.decision.form
    if form == "review":
        reviews.leave_out_headings(sheet, pools)
    elif form == "arms":
        arms.keep_first_arms(sheet, pools)
    checks.refuse_networks(sheet, pools)
    if sheet.decision.errors_of_means:
        sheet.note("The sds are the standard errors of the means, times √n")
    converter = Converter(sheet, pools, request.reading)
    has_priors = all(name in request.settings or sheet.has(name) for name in SCALES)
    is_plain = not (sheet.has("cluster") or sheet.decision.moderators)
    is_plain &= not request.analysis.takes("null_se")
    exact = _EXACT if request.reading.exact and is_plain else ()
    choices = Chooser(
        sheet, pools, converter, flags.asked_measure(request), has_priors, exact
    ).choose()

    effect, se, *tallies = values = np.full((2 + len(_COUNTS), sheet.rows), np.nan)
    models: dict[_Model, Mask] = {}
    listed = sheet.kept  # before trials without events are left out
    for source, rows in choices.items():
        model = _Model(
            str(source.measure), source.route in counts.ROUTES and source.measure in exact
        )
        models[model] = models.get(model, False) | rows
        read = _read(sheet, pools, converter, source, rows, model.is_exact)
        values[: len(read), rows] = read[:, rows]
    if request.reading.find_totals and form != "review":
        reject_pooled_totals(sheet, pools, effect, se, listed)

    kinds = _kinds(sheet, request, pools, models, effect, se, tallies)
    plan = plan_pools(sheet, request, pools, kinds)
    derived = {"effect": blanked(np.where(sheet.kept, effect, np.nan), sheet.problems), "se": se}
    return replace(
        plan,
        front=_front(sheet, plan, pools, choices),
        derived={} if _is_as_stated(sheet.decision) else derived,
        refusal=flags.unheeded(sheet, request, plan, converter, choices),
    )


def _read(
    sheet: Sheet, pools: Units, converter: Converter, source: Source, rows: Mask, is_exact: bool
) -> Floats:
    """The effects and their standard errors, checked, and then any counts that they are from."""
    found, is_stated = converter.convert(source), source.route == "stated"
    measure, is_review = str(source.measure), sheet.decision.form == "review"
    record = sheet.trial(**({"se": source.se} if is_stated else {}))
    record.problems, record.left_out = dict(found.trial.problems), sheet.left_out
    if source.is_ratio:  # it shows its direction without being negative
        record.decision = replace(record.decision, signed=frozenset([source.effect]))
    check = checks.check_stated if is_stated else checks.check_computed
    check(record, pools, converter, source, found, rows)
    effect, se = (
        directed(record, source.effect, found.effect) if is_stated else found.effect,
        found.se,
    )
    if found.counts is not None and is_exact:
        is_empty = sparse.without_events(sheet, pools, rows, measure, found)
        effect, se = np.where(is_empty, np.nan, [effect, se])
    elif found.counts is not None:
        sheet.note("The counts are pooled by a normal approximation", rows & sheet.kept)
        sparse.screen(sheet, pools, rows, measure, found, found)
    elif is_stated and (own := converter.for_comparison(measure)) and own.counts is not None:
        made = (sparse.made_from(sheet, pools, measure, found, own, sign) for sign in (1, -1))
        sparse.screen(sheet, pools, rows & np.any(list(made), 0), measure, found, own)
    if is_review and (is_stated or found.counts is not None):
        reviews.leave_out_unestimated(sheet, pools, source, rows)
    for trial in (found.trial, record):
        sheet.adopt(trial, rows & sheet.kept)
    return np.array([effect, se, *(() if found.counts is None else found.counts)])


def _kinds(
    sheet: Sheet,
    request: Request,
    pools: Units,
    models: dict[_Model, Mask],
    effect: Floats,
    se: Floats,
    tallies: list[Floats],
) -> list[Kind]:
    settings = request.read_settings(sheet, pools.numbers)
    design, of_design = moderators.read_moderators(sheet)
    if sheet.has("cluster"):
        clusters, names = sheet.labels("cluster")
        if len(folded(names).unique()) < len(names):
            sheet.caution("Clusters that differ only in letter case or spaces count as different")
        alone = are_blank(names)[clusters]
        design["cluster"] = np.where(alone, len(names) + np.arange(sheet.rows), clusters)
        of_design["cluster_correlation"] = request.options.get("cluster_correlation", 0.0)
    given = request.options
    in_turn = bool(given.get("cumulative") or given.get("leave_one_out"))
    per_study = given.get("per_study", in_turn and given["posterior"])

    # A group that was refused has no measure, and any job will give it its row.
    only_counts = not request.analysis.takes("effect")
    any_model = _Model(
        flags.asked_measure(request) or (_EXACT[0] if only_counts else "d"), only_counts
    )
    first, *others = models or [any_model]
    rest = ~np.any([np.zeros(sheet.rows, bool), *(models[model] for model in others)], 0)
    kinds = []
    for (measure, is_exact), rows in (models | {first: rest}).items():
        options, defaults = (
            {"measure": measure, "per_study": per_study, **of_design},
            dict[str, Any](),
        )
        observed = {"effect": blanked(effect, sheet.problems), "se": se, **design}
        if request.analysis.takes("null_se"):
            observed["null_se"] = null_errors(sheet, pools, rows, measure, effect, se)
        if is_exact:
            names = _COUNTS[: 2 if measure == "log-odds" else 4]
            observed = dict(
                zip(names, [blanked(tallies[0], sheet.problems), *tallies[1:]], strict=False)
            )
        elif measure == "raw":
            defaults, families = raw_priors(sheet, request, pools, np.where(rows, effect, np.nan))
            options |= families
        kinds.append(Kind(rows, observed, defaults | settings, options))
    return kinds


def _front(sheet: Sheet, plan: Plan, pools: Units, choices: dict[Source, Mask]) -> pa.Table:
    """With each group's measure, where the table's groups can differ in it."""
    front, groups, decision = plan.front, plan.units, sheet.decision
    assert front is not None
    assert groups is not None
    if decision.form == "review":
        front = reviews.with_names(sheet, front, pools, groups)
    possible = {source.measure for source in decision.sources if source.is_default}
    if not sheet.has("group") or (len(possible) < 2 and not sheet.has("measure")):
        return front
    measures = np.full(len(front), None)
    for source, rows in choices.items():
        measures[rows[first_rows(groups)]] = source.measure
    header = "measure_used" if "measure" in front.column_names else "measure"
    return front.append_column(header, pa.array(measures, pa.string()))


def _is_as_stated(decision: Decision) -> bool:
    """Whether the output has the effects and their errors already."""
    logged = (own for own in decision.sources if not own.is_ratio and own.effect != "o_minus_e")
    return decision.form != "review" and any(own.se or own.variance for own in logged)
