"""Each row's t against its other routes, its design and its signs."""

import numpy as np

from evidax.spec.columns import Floats, Mask
from evidax.spec.problems import Cause
from evidax.tables.numbers import half_step
from evidax.tables.readers import signs
from evidax.tables.readers.t.attempts import EFFECT_ROUTES, Attempt, Taken
from evidax.tables.readers.t.designs import (
    Samples,
)
from evidax.tables.sheet import Sheet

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


def check_routes(taken: Taken, attempts: dict[str, Attempt], samples: Samples) -> None:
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


def check_design(taken: Taken, samples: Samples) -> None:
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


def check_signs(
    taken: Taken, t: Floats, attempts: dict[str, Attempt], needs_sign: Mask | bool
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
