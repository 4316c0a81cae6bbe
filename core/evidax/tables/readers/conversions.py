"""t from summaries that are not test statistics: means and sds, standardised effects, p."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from evidax.tables.errors import TableError
from evidax.tables.layouts import DesignReading
from evidax.tables.readers.designs import Samples
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Floats, Mask
from evidax.vocabulary.problems import Cause

_BAD_P = Cause("p_out_of_range", "p must be above 0 and at most 1")
BAD_SD = Cause("sd_not_positive", "a standard deviation must be above 0")
BAD_R = Cause("r_out_of_range", "the correlation must be between −1 and 1")
_PAIRED_NEEDS_MORE = Cause(
    "paired_needs_correlation", "a paired row needs t, d_z, sd_diff or the pairs' correlation r"
)
_NEEDS_DESIGN = Cause("design_missing", "with one n, this row's numbers need a design to give t")
_UNKNOWN_TAILS = Cause("tails_unknown", "the row does not say clearly whether p is one-sided")
_UNNAMED = Cause(
    "statistic_unnamed",
    "the statistic may not be t; say --column t=HEADER if it is, or --column report= to use p",
)


class Found(NamedTuple):
    t: Floats
    unsigned: Mask | bool = False


Route = Callable[[Sheet, Samples, DesignReading, Mask], Found]


def routes(sheet: Sheet) -> list[tuple[str, Route]]:
    """The other ways to t that the table's columns allow, the most exact first."""
    has = sheet.has
    has_means = (has("mean") or has("mean1") or has("mean_diff")) and any(
        map(has, ("sd", "sd1", "sd_diff"))
    )
    possible: list[tuple[bool, str, Route]] = [
        (has_means, "means and standard deviations", from_means),
        (has("dz"), "d_z", _from_dz),
        (has("d") or has("g"), "a standardised effect", _from_d),
        (has("p") or has("p_one_sided"), "p", _from_p),
    ]
    return [(description, route) for present, description, route in possible if present]


def from_means(sheet: Sheet, samples: Samples, reading: DesignReading, rows: Mask) -> Found:
    def first_of(*quantities: str) -> Floats:
        values = sheet.numbers(quantities[0], rows)
        spare = rows & np.isnan(values) & ~samples.independent
        return np.where(spare, sheet.numbers(quantities[1], spare), values)

    mean1, mean2 = first_of("mean1", "mean"), sheet.numbers("mean2", rows)
    sd1, sd2 = first_of("sd1", "sd"), sheet.numbers("sd2", rows)
    difference = mean1 - mean2
    lacking = rows & np.isnan(difference)
    difference = np.where(lacking, sheet.numbers("mean_diff", lacking), difference)
    sheet.reject(BAD_SD, rows & ((sd1 <= 0) | (sd2 <= 0)))
    n1, n2 = samples.n1, samples.n2
    spread = np.sqrt(((n1 - 1) * sd1**2 + (n2 - 1) * sd2**2) / samples.df)

    if (pairs := rows & ~samples.independent & ~np.isnan(difference)).any():
        of_differences = sheet.numbers("sd_diff", pairs)
        r = _correlation(sheet, pairs & np.isnan(of_differences))
        from_r = np.sqrt(sd1**2 + sd2**2 - 2 * r * sd1 * sd2)
        spread = np.where(pairs, np.where(np.isnan(of_differences), from_r, of_differences), spread)
        sheet.reject(BAD_SD, pairs & (spread <= 0))
        lacks_sd = pairs & np.isnan(of_differences)
        lacks_sd &= np.isnan(sheet.numbers("dz", lacks_sd & np.isnan(spread)))  # the next route
        sheet.reject(_NEEDS_DESIGN, lacks_sd & ~np.isnan(mean2) & ~samples.paired)
        sheet.reject(_PAIRED_NEEDS_MORE, lacks_sd & np.isnan(spread) & ~np.isnan(sd1))

    single = rows & ~samples.independent & ~samples.paired & ~pairs & ~np.isnan(mean1 + sd1)
    sheet.reject(Cause("mean2_missing", "the second mean is missing"), single & ~np.isnan(sd2))
    if (single := single & ~sheet.rejected).any():
        difference = np.where(single, mean1 - _null_value(sheet, reading, single), difference)
        spread = np.where(single, sd1, spread)
    if reading.null_value:
        sheet.caution(
            "The null value is for one-sample means; differences are tested against 0",
            rows & ~single & ~np.isnan(difference),
        )
    return Found(difference / spread * np.sqrt(samples.size))


def _null_value(sheet: Sheet, reading: DesignReading, rows: Mask) -> Floats:
    if reading.null_value is not None:
        return np.full(sheet.rows, reading.null_value)
    if not sheet.has("null_value") and rows.all():
        raise TableError("a one-sample mean needs the value it is tested against: --null-value")
    values = sheet.numbers("null_value", rows)
    cause = Cause("null_value_missing", "a one-sample mean needs the value it is tested against")
    sheet.reject(cause, rows & np.isnan(values))
    return values


def _correlation(sheet: Sheet, rows: Mask) -> Floats:
    r = sheet.numbers("r", rows)
    sheet.reject(BAD_R, rows & (np.abs(r) >= 1))
    return r


def _from_dz(sheet: Sheet, samples: Samples, reading: DesignReading, rows: Mask) -> Found:
    dz = sheet.numbers("dz", rows)
    cause = Cause("dz_not_paired", "d_z belongs to a paired design, and this row has two groups")
    sheet.reject(cause, rows & samples.independent & ~np.isnan(dz))
    return Found(dz * np.sqrt(samples.n1))


def _from_d(sheet: Sheet, samples: Samples, reading: DesignReading, rows: Mask) -> Found:
    d, g = sheet.numbers("d", rows), sheet.numbers("g", rows)
    if (rows & ~np.isnan(d) & ~np.isnan(g)).any():
        raise sheet.ambiguous("the effect", "d", "g")
    if sheet.has("g"):
        from scipy.special import poch

        half = samples.df / 2  # Hedges's factor is Γ(ν/2) / (√(ν/2)·Γ((ν − 1)/2))
        d = np.where(np.isnan(d), g * np.sqrt(half) / poch(half - 0.5, 0.5), d)
    rows = rows & ~np.isnan(d)
    sheet.reject(_NEEDS_DESIGN, rows & ~(samples.independent | samples.paired | samples.one_sample))
    r = _correlation(sheet, rows & samples.paired)
    sheet.reject(_PAIRED_NEEDS_MORE, rows & samples.paired & np.isnan(r))
    return Found(np.where(samples.paired, d / np.sqrt(2 * (1 - r)), d) * np.sqrt(samples.size))


def _from_p(sheet: Sheet, samples: Samples, reading: DesignReading, rows: Mask) -> Found:
    from scipy.special import stdtrit

    p = sheet.numbers("p", rows)
    spare = rows & np.isnan(p)
    p = np.where(spare, sheet.numbers("p_one_sided", spare), p)
    rows = rows & ~np.isnan(p)
    reject_unnamed(sheet, rows)  # the p beside χ² or W is not that of a t test
    tails = sheet.classify("tails", count_tails)
    sheet.reject(_UNKNOWN_TAILS, rows & ~spare & np.isnan(tails))
    one_sided = spare | (tails == 1)
    sheet.reject(_BAD_P, rows & ((p <= 0) | (p > 1)))
    sheet.note("p is taken as two-sided", rows & ~one_sided & ~sheet.rejected)
    return Found(np.abs(stdtrit(samples.df, np.where(one_sided, p, p / 2))), unsigned=True)


def count_tails(text: str) -> float:
    if re.match(r"(1|one)(?![\d.])|1\.0$|greater|less|upper|lower|left|right", text):
        return 1
    return 2 if re.match(r"2|two|both|(na)?$", text) else math.nan


def reject_unnamed(sheet: Sheet, rows: Mask) -> None:
    """Those of these rows, for which no t is stated, that state some statistic."""
    if sheet.has("report") and rows.any():
        sheet.reject(_UNNAMED, rows & sheet.matches("report", r"\d"))
