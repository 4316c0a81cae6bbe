"""An effect and its standard error for each study, and the measure that they are in."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evidax.tables.errors import TableError
from evidax.tables.layouts import DesignReading
from evidax.tables.readers.conversions import BAD_R, BAD_SD
from evidax.tables.readers.designs import read_samples
from evidax.tables.readers.statistics import can_give_t, directed, read_t
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Floats
from evidax.vocabulary.problems import Cause

# The measure that a column's name implies. The first two imply none.
_EFFECT_COLUMNS = {
    "yi": None,
    "effect": None,
    "d": "d",
    "g": "d",
    "dz": "d",
    "log_or": "log-odds-ratio",
    "odds_ratio": "log-odds-ratio",
    "fisher_z": "fisher-z",
    "mean_diff": "raw",
}
# What metafor's and RevMan's `measure` columns say. Other text there may name an instrument.
_MEASURE_WORDS = {
    "d": ("smd", "std. mean difference", "d", "g"),
    "log-odds-ratio": ("or", "odds ratio", "peto"),
    "fisher-z": ("zcor",),
    "raw": ("md", "mean difference", "rr", "risk ratio", "rd", "risk difference", "hr", "cor"),
}
_EVENTS = (("ai", "ci"), ("events1", "events2"))
_FEWEST_TO_COMPARE = 3  # rows that must agree before a pattern counts as more than chance
_ROUNDING = 0.005  # of a number with two decimals

_BAD_RATIO = Cause("odds_ratio_not_positive", "an odds ratio must be above 0")
_BAD_VARIANCE = Cause("variance_not_positive", "a variance must be above 0")
_DISAGREE = Cause("se_conflict", "se and the variance disagree; choose with --column se=HEADER")
_OTHER_MEASURE = Cause("measure_conflict", "the measure column names another measure")
_BAD_COUNTS = Cause("counts_impossible", "events must be from 0 to the group's size, above 0")
_TOO_FEW = Cause("n_too_small", "a correlation needs n of at least 4, and a group at least 2")


class Effects(NamedTuple):
    effect: Floats
    se: Floats
    measure: str
    are_computed: bool


def read_effects(sheet: Sheet, reading: DesignReading, measure: str | None) -> Effects:
    with np.errstate(all="ignore"):
        stated = [quantity for quantity in _EFFECT_COLUMNS if sheet.has(quantity)]
        if stated and (sheet.has("se") or sheet.has("variance")):
            return _stated(sheet, stated, measure)
        return _computed(sheet, reading, measure)


def _stated(sheet: Sheet, quantities: list[str], measure: str | None) -> Effects:
    quantity, *others = [q for q in quantities if sheet.is_chosen(q)] or quantities
    if others:
        raise sheet.ambiguous("the effect", quantity, others[0])
    header, implied = sheet.header(quantity), _EFFECT_COLUMNS[quantity]
    if measure is None and implied is None:
        raise TableError(
            f"column {header!r} names no measure, and the default priors depend on it; "
            "say which with --measure d, fisher-z, log-odds-ratio or raw"
        )
    if measure and implied and measure not in (implied, "raw"):
        raise TableError(f"column {header!r} holds {implied} effects, not {measure}")
    measure = str(measure or implied)
    effect = sheet.numbers(quantity)
    if quantity == "odds_ratio":
        sheet.reject(_BAD_RATIO, effect <= 0)
        sheet.caution(f"{header!r} was logged, and its standard error is taken to be the log's")
        effect = np.log(effect)
    else:
        _require_logged(sheet, quantity, effect, measure)
    if measure == "d":
        _require_standardised(sheet, header, effect)
    if measure != "raw":
        others = [word for m, words in _MEASURE_WORDS.items() if m != measure for word in words]
        sheet.reject(_OTHER_MEASURE, sheet.classify("measure", others.__contains__) > 0)
    effect = directed(sheet, effect)
    return Effects(effect, _standard_error(sheet), measure, are_computed=False)


def _standard_error(sheet: Sheet) -> Floats:
    if sheet.is_chosen("se") or not sheet.has("variance"):
        return sheet.numbers("se")
    variance = sheet.numbers("variance")  # where a table has both, it usually has more digits
    lacking = np.isnan(variance) | (variance == 0)  # review software writes 0 for missing
    se = np.where(lacking, sheet.numbers("se", lacking), np.sqrt(variance))
    sheet.reject(_BAD_VARIANCE, (variance <= 0) & np.isnan(se))
    if not sheet.is_chosen("variance"):
        stated = sheet.peek("se")
        gap = np.minimum(np.abs(stated - se) - 0.1 * se, np.abs(stated**2 - se**2))
        sheet.reject(_DISAGREE, (stated > 0) & (gap > _ROUNDING))
    return se


def _require_logged(sheet: Sheet, quantity: str, effect: Floats, measure: str) -> None:
    """Review software puts odds ratios beside the standard errors of their logs."""
    if (effect < 0).any():
        return
    lower, upper = sheet.peek("ci_lower"), sheet.peek("ci_upper")
    if (has_interval := lower < upper).any():  # a ratio lies at its interval's geometric middle
        off_geometric = np.abs(effect - np.sqrt(lower * upper))
        off_middle = np.abs(effect - (lower + upper) / 2)
        suspect = bool(np.mean((off_geometric < off_middle / 2)[has_interval]) > 0.5)
        suspect &= measure == "log-odds-ratio" or not sheet.is_chosen(quantity)
    else:
        suspect = quantity == "effect" and measure == "log-odds-ratio"
    if suspect and not sheet.is_chosen("log_or"):
        header = sheet.header(quantity)
        raise TableError(
            f"column {header!r} has no negative value and may hold unlogged odds ratios; "
            f"say which with --column {shlex.quote(f'odds_ratio={header}')} "
            f"or --column {shlex.quote(f'log_or={header}')}"
        )


def _require_standardised(sheet: Sheet, header: str, effect: Floats) -> None:
    mean1, mean2, sd = map(sheet.peek, ("mean1", "mean2", "sd1"))
    # d and the raw difference part where the sd is far from 1 and the effect is not 0.
    telling = (sd > 0) & (np.abs(np.log(sd)) > 0.3) & (np.abs(effect) > 0.02)
    is_raw = np.isclose(np.abs(effect), np.abs(mean1 - mean2), 0.02, _ROUNDING)[telling]
    if len(is_raw) >= _FEWEST_TO_COMPARE and is_raw.mean() > 0.8:
        raise TableError(
            f"column {header!r} holds raw mean differences, which the priors for d do not suit; "
            "use --measure raw with both priors' scales, or leave that column out"
        )


def _computed(sheet: Sheet, reading: DesignReading, measure: str | None) -> Effects:
    has = sheet.has
    has_sizes = has("n") or has("n1")
    counts = next((first for first, second in _EVENTS if has(first, second)), None)
    statistic = next(filter(has, ("t", "abs_t", "report", "f", "dz")), None)
    # Beside these, r is the correlation of the pairs; beside a statistic, it may be the effect.
    summary = next(filter(has, ("mean1", "mean", "mean_diff", "d", "g")), None)
    p = next(filter(has, ("p", "p_one_sided")), None) if not (counts or has("r")) else None
    gives_d = can_give_t(sheet) and (has_sizes or has("df") or statistic)
    sources = {
        "d": (statistic or summary or p) if gives_d else None,
        "log-odds-ratio": counts,
        "fisher-z": "r" if has("r") and has_sizes and (measure or not summary) else None,
        "raw": "mean1" if measure and has("mean1", "mean2", "sd1", "sd2") else None,
    }
    possible = [name for name, source in sources.items() if source and measure in (None, name)]
    if not possible:
        raise sheet.lacks(
            f"{measure or 'the'} effects with their standard errors (se, or the variance vi), "
            "nor for what they can be computed from, with the sample sizes"
        )
    if len(possible) > 1:
        first, second = (f"{sheet.header(str(sources[n]))!r} (--measure {n})" for n in possible[:2])
        raise TableError(f"the effect could come from {first} or from {second}; say which")
    effect, variance = _COMPUTATIONS[possible[0]](sheet, reading)
    return Effects(effect, np.sqrt(variance), possible[0], are_computed=True)


def _cohens_d(sheet: Sheet, reading: DesignReading) -> tuple[Floats, Floats]:
    t, samples = read_t(sheet, reading, needs_sign=True)
    sheet.reject(_TOO_FEW, (samples.n1 < 2) | ((samples.n2 != 0) & (samples.n2 < 2)))
    scored = ~np.isnan(t) & ~sheet.rejected
    if (samples.independent & scored).any() and (~samples.independent & scored).any():
        raise TableError(
            "the table mixes independent groups with paired or one-sample rows, whose effects are "
            "on different scales; give each effect on one scale with its standard error"
        )
    sheet.note("The effects are Cohen's d, or d_z for pairs, with large-sample standard errors")
    d = t / np.sqrt(samples.size)
    return d, 1 / samples.size + d**2 / (2 * (samples.n1 + samples.n2))


def _mean_difference(sheet: Sheet, reading: DesignReading) -> tuple[Floats, Floats]:
    samples = read_samples(sheet, reading.design, None)
    mean1, mean2, sd1, sd2 = map(sheet.numbers, ("mean1", "mean2", "sd1", "sd2"))
    sheet.reject(BAD_SD, (sd1 <= 0) | (sd2 <= 0))
    sheet.reject(
        Cause("n2_missing", "a raw difference needs two independent groups"), ~samples.independent
    )
    sheet.reject(_TOO_FEW, (samples.n1 < 2) | (samples.n2 < 2))
    return mean1 - mean2, sd1**2 / samples.n1 + sd2**2 / samples.n2


def _fishers_z(sheet: Sheet, reading: DesignReading) -> tuple[Floats, Floats]:
    r, n = sheet.numbers("r"), sheet.numbers("n" if sheet.has("n") else "n1", count=True)
    sheet.reject(BAD_R, np.abs(r) >= 1)
    sheet.reject(_TOO_FEW, n < 4)
    sheet.note("The correlations were turned into Fisher's z")
    return np.arctanh(directed(sheet, r)), 1 / (n - 3)


def _log_odds_ratio(sheet: Sheet, reading: DesignReading) -> tuple[Floats, Floats]:
    if sheet.has("ai", "bi", "ci", "di"):
        cells = np.array([sheet.numbers(q, count=True) for q in ("ai", "bi", "ci", "di")])
    elif sheet.has("n1", "n2"):
        events = next(pair for pair in _EVENTS if sheet.has(*pair))
        a, c, n1, n2 = (sheet.numbers(q, count=True) for q in (*events, "n1", "n2"))
        cells = np.array([a, n1 - a, c, n2 - c])
    else:
        raise sheet.lacks("the groups' sizes, n1 and n2")
    sheet.reject(_BAD_COUNTS, (cells.min(0) < 0) | (cells[:2].sum(0) * cells[2:].sum(0) == 0))
    has_zero = (cells == 0).any(0) & ~sheet.rejected
    sheet.caution("½ was added to each cell of 2×2 tables with a zero", has_zero)
    a, b, c, d = cells = cells + has_zero / 2
    return np.log(a * d / (b * c)), (1 / cells).sum(0)


_COMPUTATIONS: dict[str, Callable[[Sheet, DesignReading], tuple[Floats, Floats]]] = {
    "d": _cohens_d,
    "raw": _mean_difference,
    "fisher-z": _fishers_z,
    "log-odds-ratio": _log_odds_ratio,
}
