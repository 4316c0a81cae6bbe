"""Which way each effect went: by its own sign, by a direction column, and whether they agree."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from evidax.spec.columns import Floats, Mask
from evidax.spec.problems import Cause
from evidax.tables.cells import are_blank
from evidax.tables.decision import Decision
from evidax.tables.errors import TableError
from evidax.tables.headers import STATED_EFFECTS
from evidax.tables.plans import Request
from evidax.tables.sheet import Sheet

_UPWARD = {"+", "+1", "1", "1.0", "positive", "pos", "greater", "higher", "up", "increase", ">"}
_DOWNWARD = {"-", "-1", "-1.0", "negative", "neg", "less", "lower", "down", "decrease", "<"}
_SIGNED = ("t", "report", "r", *STATED_EFFECTS)
_NEGATIVE = r"(^\s*|(^|[^a-z])t\s*([(\[][^)\]]*[)\]])?\s*=\s*)[-−‐-—]\s*[.,]?\d"

_UNSIGNED = Cause("unsigned", "this test needs the effect's sign; add a direction column")
_CONFLICT = Cause(
    "direction_conflict",
    "the row's numbers point one way and its direction the other; if that column holds "
    "predictions, ignore it with --column direction=",
)


def depends_on_sign(request: Request, columns: dict[str, Any]) -> Mask | bool:
    """Whether a row's result would change with the sign of its statistic."""
    options = request.options
    intervals = [options.get(name) for name in ("interval", "null_interval")]
    for_all = bool(
        request.analysis.pools
        or options.get("alternative", "two-sided") != "two-sided"
        or options.get("posterior")
        or options.get("location_gradient")
        or any(interval and interval[0] != -interval[-1] for interval in intervals)
    )
    shifted = np.not_equal(columns.get("location", 0), 0)
    return for_all or np.asarray(shifted | np.isfinite(columns.get("t_alternative", np.inf)))


def direction(sheet: Sheet) -> Floats:
    """+1 or −1 where a direction column says which way the effect went, and NaN elsewhere."""

    def sign(text: str) -> float:
        text = text.replace("−", "-")
        return 1 if text in _UPWARD else -1 if text in _DOWNWARD else math.nan

    return sheet.classify("direction", sign)


def signed_quantities(sheet: Sheet) -> frozenset[str]:
    """Those whose columns show, by a negative value, that they hold no magnitudes."""
    if not _may_be_directed(sheet):
        return frozenset()
    return frozenset(quantity for quantity in _SIGNED if sheet.matches(quantity, _NEGATIVE).any())


def has_flips(sheet: Sheet) -> bool:
    """Whether a direction may have made a positive value negative."""
    return sheet.has("direction") and bool((direction(sheet.trial()) < 0).any())


def continued(sheet: Sheet, were_flipped: bool) -> Decision:
    """The decision for a later batch of a file, whose earlier rows cannot be taken back."""
    decision = sheet.decision
    fresh = signed_quantities(sheet) - decision.signed
    if fresh and were_flipped:
        raise TableError(
            f"column {sheet.header(min(fresh))!r} has its first negative value far down, after "
            "the direction gave signs to the rows above; take out its signs, or the direction"
        )
    return replace(decision, signed=decision.signed | fresh)


def directed(
    sheet: Sheet, quantity: str, effects: Floats, needs_sign: Mask | bool = True
) -> Floats:
    """Effects that have their own signs, unless a direction column shows them to be magnitudes."""
    if not _may_be_directed(sheet):
        return effects
    return signed(sheet, effects, False, quantity in sheet.decision.signed, needs_sign)


def signed(
    sheet: Sheet,
    values: Floats,
    unsigned: Mask | bool,
    shows_sign: Mask | bool,
    needs_sign: Mask | bool,
    may_be_predicted: Mask | bool = False,
) -> Floats:
    """Positive values that are neither `unsigned` nor known to show their sign may be either."""
    conflicts = np.zeros(sheet.rows, bool)
    if sheet.has("direction"):
        sign, is_own = direction(sheet), sheet.matches("direction", r"^\s*auto\s*$")  # as in CMA
        is_firm = shows_sign & ~np.asarray(unsigned)
        conflicts = ((values < 0) & (sign > 0)) | ((values > 0) & (sign < 0) & is_firm)
        conflicts |= may_be_predicted & ~np.isnan(sign) & (unsigned | (values * sign < 0))
        sheet.reject(_CONFLICT, needs_sign & conflicts)
        # A direction column that no other column calls for shows that these are magnitudes.
        if not sheet.has_any("abs_t", "report", "f", "p", "p_one_sided"):
            unsigned = unsigned | ((values > 0) & ~is_firm & ~is_own)
        unsigned = unsigned & np.isnan(sign)
        values = np.where(sign < 0, -np.abs(values), values)
    for index in () if sheet.has("direction") else sheet.decision.lookalikes.get("direction", ()):
        numbers, texts = sheet.labels_at(index)
        is_upward = are_blank(texts) | np.isin(pc.utf8_lower(texts), list(_UPWARD))
        cause = Cause(
            "unsigned",
            f"no value is negative, and column {sheet.names[index]!r} may hold the signs; name it "
            "with --column direction=HEADER, or ignore it with --column direction=",
        )
        sheet.reject(
            cause, needs_sign & ~is_upward[numbers] & (values > 0) & ~np.asarray(shows_sign)
        )
    sheet.unsigned = conflicts | (unsigned & (values != 0))
    sheet.reject(_UNSIGNED, needs_sign & sheet.unsigned)
    return values


def _may_be_directed(sheet: Sheet) -> bool:
    return sheet.has("direction") or "direction" in sheet.decision.lookalikes
