"""Each row's t: from the first of the decision's routes that it has, and checked by the others."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evidax.tables.decision import Decision
from evidax.tables.errors import TableError
from evidax.tables.layouts import DesignReading
from evidax.tables.numbers import half_step
from evidax.tables.plans import Request
from evidax.tables.readers import conversions, p_values, reports, signs
from evidax.tables.readers.designs import (
    DF_MISMATCH,
    WELCH,
    Samples,
    read_samples,
    reject_other_tests,
)
from evidax.tables.readers.found import Found
from evidax.tables.readers.reports import STATED
from evidax.tables.readers.uncertainty import check_computed, variance_of_d
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Floats, Indices, Mask
from evidax.vocabulary.problems import Cause

EFFECT_ROUTES = ("dz", "d", "g")

_MANY_STUDIES = 8  # from here on, it is unlikely that all real effects went one way
_LEEWAY = 0.05  # of t, beyond rounding
_LEEWAY_OF_EFFECTS = 0.1  # d has several formulas, and is often called g
_PAIRS = Cause(
    "design_missing", "t and the effect fit n1 pairs, not two independent groups; give the --design"
)
_TWO_GROUPS = Cause(
    "design_missing",
    "t and the effect fit two groups, not one sample of n; give n1 and n2, or the --design",
)


class _Attempt(NamedTuple):
    trial: Sheet
    found: Found
    error: TableError | None = None  # it counts only if a row needs this route

    @property
    def gives(self) -> Mask:
        return ~np.isnan(self.found.t) & ~self.trial.rejected


class _Taken:
    """The route that each row has taken so far, and its t."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet, self.t = sheet, np.full(sheet.rows, np.nan)
        self.pending, self.unsigned = np.ones(sheet.rows, bool), np.zeros(sheet.rows, bool)
        self.rows: dict[str, Mask] = {}
        self._found: dict[str, Found] = {}

    def take(self, route: str, attempt: _Attempt) -> None:
        """A fault in a stated statistic is final; after one in a conversion, the next may serve."""
        if attempt.error is not None and (self.pending & ~self.sheet.rejected).any():
            raise attempt.error
        rows = self.pending & (attempt.gives | (attempt.trial.rejected & (route in STATED)))
        self.sheet.adopt(attempt.trial, rows)
        self.rows[route], self._found[route] = rows, attempt.found
        self.t = attempt.found.t if rows.all() else np.where(rows, attempt.found.t, self.t)
        self.unsigned |= rows & attempt.found.unsigned
        self.pending = self.pending & ~rows
        if route not in STATED:
            source = conversions.ROUTES[route][0]
            self.sheet.note(f"t was computed from {source}", rows & ~self.sheet.rejected)

    def by(self, routes: tuple[str, ...]) -> Mask:
        masks = [rows for route, rows in self.rows.items() if route in routes]
        return np.asarray(np.logical_or.reduce([np.zeros(self.sheet.rows, bool), *masks]))

    def rounding(self, rows: Indices) -> Floats:
        reach = np.zeros(len(rows))
        for route, found in self._found.items():
            own = self.rows[route][rows]
            reach[own] = found.rounding(rows[own])
        return reach


def with_routes(head: Sheet, *, effects_first: bool = False) -> Decision:
    """What is stated comes first: a statistic for a test, and an effect for pooling effects."""
    head.decision = reports.with_statistic_names(head)
    routes = (*filter(head.has, STATED), *conversions.possible(head))
    if effects_first:
        routes = tuple(sorted(routes, key=lambda route: route not in EFFECT_ROUTES))
    return replace(head.decision, routes=routes)


def require_usable(head: Sheet, request: Request) -> None:
    """For tables whose only way to a result is by t."""
    if not head.decision.routes:
        raise head.lacks("t, nor for means and sds, d, F or p")
    if "means" not in head.decision.routes:
        request.forbid("the table has no means to compare with it", "null_value")
    if head.has("n1", "n2") and (head.glance(head.decision.columns["n2"][0]) > 0).all():
        request.forbid("the table has both groups' sizes", "equal_groups")


def read_t(
    sheet: Sheet,
    reading: DesignReading,
    needs_sign: Mask | bool,
    *,
    df_suffices: bool = False,
    needs_design: bool = False,
) -> tuple[Floats, Samples]:
    routes = sheet.decision.routes
    reports.reject_other_statistics(sheet)
    reject_other_tests(sheet)
    attempts = {q: _attempt(sheet, reports.stated, q) for q in routes if q in STATED}
    df = _degrees_of_freedom(sheet, attempts)
    taken = _Taken(sheet)
    for route in itertools.takewhile(attempts.__contains__, routes):  # these need no sizes
        taken.take(route, attempts[route])
    if sheet.has_any("n", "n1", "n_per_group") or (df is not None and not df_suffices):
        samples = read_samples(sheet, reading, df, needs_design=needs_design)
    else:
        samples = _without_sizes(sheet, df)
        routes = tuple(attempts)
    for route in routes[len(taken.rows) :]:
        if route == "p" and not taken.pending.any():  # t from p is slow, and checks nothing
            continue
        if route not in attempts:
            attempts[route] = _attempt(sheet, conversions.ROUTES[route][1], samples, reading)
        taken.take(route, attempts[route])
    for attempt in attempts.values():
        sheet.adopt(attempt.trial, taken.pending & attempt.trial.rejected)
    reports.reject_unnamed(sheet, taken.pending)

    _check_design(taken, samples)
    _check_routes(taken, attempts, samples)
    if (from_effects := taken.by(EFFECT_ROUTES) & ~samples.paired).any() and not needs_design:
        d = taken.t / np.sqrt(samples.size)
        check_computed(sheet, from_effects, d, np.sqrt(variance_of_d(d, samples)))
    stated_t = np.where(taken.rows["p"], np.nan, taken.t) if "p" in taken.rows else taken.t
    in_reports = reports.reported_p(sheet)
    far_side = p_values.check_t(sheet, stated_t, samples.df, taken.rounding, in_reports)
    if "p" in taken.rows:
        p, one_sided = conversions.read_p(sheet.trial())
        far_side |= taken.rows["p"] & one_sided & (p > 0.5)
    shows_sign = taken.by(("means", *sheet.decision.signed))
    t = signs.signed(sheet, taken.t, taken.unsigned, shows_sign, needs_sign, far_side)
    if np.any(needs_sign):
        _check_signs(taken, t, attempts, needs_sign)
    if sheet.has("tails"):
        sheet.caution(
            "Rows that report a one-sided test get the same alternative as all others",
            sheet.classify("tails", conversions.count_tails) == 1,
        )
    return t, samples


def _attempt(sheet: Sheet, route: Callable[..., Found], *arguments: Any) -> _Attempt:
    trial = sheet.trial()
    try:
        return _Attempt(trial, route(trial, *arguments))
    except TableError as error:
        nothing = Found(np.full(sheet.rows, np.nan), lambda rows: np.zeros(len(rows)))
        return _Attempt(sheet.trial(), nothing, error)


def _degrees_of_freedom(sheet: Sheet, attempts: dict[str, _Attempt]) -> Floats | None:
    df = sheet.numbers("df") if sheet.has("df") else None
    if df is not None and sheet.has("statistic_name", "df1"):  # some put a t's only df first
        df = np.where(np.isnan(df) & sheet.matches("statistic_name", "^t"), sheet.peek("df1"), df)
    for attempt in attempts.values():
        if (own := attempt.found.df) is not None and df is not None:
            sheet.reject(DF_MISMATCH, (np.abs(own - df) > 0) & attempt.gives)
            df = np.where(np.isnan(df), own, df)
        elif own is not None:
            df = own
    return df


def _without_sizes(sheet: Sheet, df: Floats | None) -> Samples:
    """For an analysis that needs df alone, or rows that have neither."""
    nowhere = np.zeros(sheet.rows, bool)
    if df is None:
        df, wanted = np.full(sheet.rows, np.nan), "the sample size (n, or n1 and n2; or say --n)"
        sheet.refuse(Cause("n1_missing", str(sheet.lacks(wanted))), ~nowhere)
    sheet.reject(WELCH, np.floor(df) < df)
    return Samples(df + 1, np.zeros(sheet.rows), nowhere, nowhere, nowhere)


def _check_routes(taken: _Taken, attempts: dict[str, _Attempt], samples: Samples) -> None:
    sheet, size = taken.sheet, np.abs(taken.t)
    for route, attempt in attempts.items():
        if route == "p" or taken.rows[route].all():
            continue
        compared = attempt.gives & ~taken.rows[route]
        if route in ("d", "g"):  # of pairs, that may be d_z as well
            compared &= ~samples.paired
        has_effect = taken.by(EFFECT_ROUTES) | (route in EFFECT_ROUTES)
        leeway = np.where(has_effect, _LEEWAY_OF_EFFECTS, _LEEWAY)
        gap = np.abs(size - np.abs(attempt.found.t)) - leeway * size
        rows = np.flatnonzero(compared & (gap > 0))
        conflict = np.zeros(sheet.rows, bool)
        conflict[rows] = gap[rows] > taken.rounding(rows) + attempt.found.rounding(rows)
        if conflict.any():
            sheet.reject(_conflict("t", "gives another t than", attempt.trial, route), conflict)


def _check_design(taken: _Taken, samples: Samples) -> None:
    """Where only the sizes suggest a design, an effect size can show that it is another."""
    sheet = taken.sheet
    effects = [sheet.peek(q) for q in (*EFFECT_ROUTES, "effect", "yi") if sheet.has(q)]
    if sheet.has("sd1", "sd2") and not sheet.has_any("sd_diff", "r"):
        mean1, mean2, sd1, sd2 = map(sheet.peek, ("mean1", "mean2", "sd1", "sd2"))
        effects.append((mean1 - mean2) / np.sqrt((sd1**2 + sd2**2) / 2))
    for d in map(np.abs, effects if samples.assumed.any() else ()):
        # With n1 in one sample, in each of two groups, and in both together.
        single, each, total = (
            np.abs(d - np.abs(taken.t) * np.sqrt(factor / samples.n1))
            <= _LEEWAY * d + half_step(d, 0.005)
            for factor in (1, 2, 4)
        )
        sheet.reject(_TWO_GROUPS, samples.assumed & ~samples.independent & ~single & (each | total))
        sheet.reject(_PAIRS, samples.assumed & (samples.n1 == samples.n2) & single & ~each)


def _check_signs(
    taken: _Taken, t: Floats, attempts: dict[str, _Attempt], needs_sign: Mask | bool
) -> None:
    sheet = taken.sheet
    undirected = needs_sign & np.isnan(signs.direction(sheet))
    for route, attempt in attempts.items():
        other = attempt.found.t
        if route == "means" and sheet.has("mean1", "mean2"):
            other = np.where(np.isnan(other), sheet.peek("mean1") - sheet.peek("mean2"), other)
        # Any other positive value may be a magnitude.
        opposed = undirected & (t * other < 0) & ((t > 0) | (route == "means"))
        if opposed.any():
            sheet.reject(_conflict("sign", "has another sign than", attempt.trial, route), opposed)
    if "means" not in attempts and sheet.has("mean1", "mean2"):
        sheet.caution(
            "The sign of t differs from that of mean1 − mean2. If t is unsigned, add a direction",
            undirected & (t * (sheet.peek("mean1") - sheet.peek("mean2")) < 0),
        )
    is_one_way = not (t < 0).any() and (t > 0).sum() >= _MANY_STUDIES
    if is_one_way and sheet.has("t") and not sheet.has("direction"):
        sheet.caution(
            "No t is negative. If they are unsigned, these results are wrong: add a direction"
        )


def _conflict(subject: str, fault: str, trial: Sheet, route: str) -> Cause:
    quantity = next(
        filter(trial.has, ("mean1", "mean", "mean_diff") if route == "means" else [route])
    )
    return Cause(
        f"{subject}_conflict",
        f"column {trial.header(quantity)!r} {fault} the rest of the row; mend the row, or ignore "
        f"that column with --column {quantity}=",
    )
