"""Each row's design and sample sizes, from whatever says something about them."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from evidax.tables.headers import DESIGN_HINTS, normalise
from evidax.tables.layouts import Design
from evidax.tables.sheet import Sheet
from evidax.vocabulary.columns import Floats, Mask
from evidax.vocabulary.problems import Cause

_UNSTATED, _ONE_SAMPLE, _PAIRED, _INDEPENDENT, _WELCH, _RANKS, _UNKNOWN = range(7)
_CODES = {
    None: _UNSTATED,
    "one-sample": _ONE_SAMPLE,
    "paired": _PAIRED,
    "independent": _INDEPENDENT,
}
# The first that matches decides: Excel's "Paired Two Sample for Means" is paired.
_WORDINGS = (
    (_RANKS, r"wilcoxon|whitney|signed.rank|rank.sum"),
    (_UNKNOWN, r"mixed|between.*within|within.*between|\b(non|not).?(indep|within|repeat)"),
    (_WELCH, r"welch|unequal var|variances not assumed"),
    (_INDEPENDENT, r"independ|\bun.?paired|\bnon.?paired|not paired|unrelated|unmatched|between"),
    (_PAIRED, r"pair|within|repeated|dependent|matched|related|pre.?post|cross.?over"),
    (_ONE_SAMPLE, r"\b(one|1|single).?(sample|group)|^one$"),
    (_INDEPENDENT, r"\b(two|2).?(sample|group)|^two$|^ind(ep)?\.?$"),
    (_UNSTATED, r"^(|na|n/a)$"),
)
_ANY_WORDING = "|".join(words for _, words in _WORDINGS[:-1]).replace(r"\b", "")
_LIKE_A_SIZE = re.compile(r"(?i)^n[\W_]\w|\w[\W_]n$")
_UPWARD = {"+", "+1", "1", "1.0", "positive", "pos", "greater", "higher", "up", "increase", ">"}
_DOWNWARD = {"-", "-1", "-1.0", "negative", "neg", "less", "lower", "down", "decrease", "<"}

WELCH = Cause("welch_df", "the df or the test's name is Welch's; this model needs Student's t")
_UNKNOWN_DESIGN = Cause("design_unknown", "the design is not one-sample, paired or independent")
_RANK_TEST = Cause("not_a_t_test", "the row is a rank test, whose numbers do not give t")
_CONFLICT = Cause("design_conflict", "the design column contradicts the design that was given")
_DF_ALONE = Cause("design_missing", "a df alone does not give the design; give it, and n")
DF_MISMATCH = Cause("df_mismatch", "df does not fit the sample sizes and the design")
_NO_N2 = Cause("n2_missing", "independent groups need both sizes, n1 and n2")
_N_UNCLEAR = Cause("n_unclear", "n beside n2 may be the total; name n1 with --column n1=HEADER")
_STRAY_N2 = Cause("n2_unexpected", "a one-sample test has no second group")


class Samples(NamedTuple):
    n1: Floats
    n2: Floats  # 0 unless the groups are independent
    one_sample: Mask  # the design is known to be this
    paired: Mask  # likewise; a row that is none of the three has one sample or pairs

    @property
    def independent(self) -> Mask:
        return self.n2 > 0

    @property
    def size(self) -> Floats:
        """N, in t = d·√N."""
        return np.where(self.independent, self.n1 * self.n2 / (self.n1 + self.n2), self.n1)

    @property
    def df(self) -> Floats:
        return np.where(self.independent, self.n1 + self.n2 - 2, self.n1 - 1)


def read_samples(sheet: Sheet, given: Design | None, df: Floats | None) -> Samples:
    reject_other_tests(sheet)
    design = _stated_design(sheet, given)
    n1, n2 = sheet.numbers("n1", count=True), sheet.numbers("n2", count=True)
    second = ~np.isnan(n2) & (n2 != 0)
    if sheet.has("n"):
        # Beside n2, n may be the total, unless it is too small for that or a df will tell.
        is_total = sheet.has("n1") or "total" in normalise(sheet.header("n"))
        n_is_n1 = np.isnan(n1) & ~(second & is_total)
        if second.any() and not sheet.has("n1"):
            unchecked = (design != _PAIRED) & (True if df is None else np.isnan(df))
            sheet.reject(_N_UNCLEAR, n_is_n1 & second & unchecked & (sheet.peek("n") > n2 + 1))
        if sheet.has("n1"):  # a total above n1 shows a second group
            sheet.reject(_NO_N2, (design == _UNSTATED) & ~second & (sheet.peek("n") > n1))
        n1 = np.where(n_is_n1, sheet.numbers("n", n_is_n1, count=True), n1)
    if df is not None:
        design, n1 = _reconcile(sheet, design, n1, np.where(second, n2, 0), df)

    paired, one_sample = design == _PAIRED, design == _ONE_SAMPLE
    independent = (design == _INDEPENDENT) | ((design == _UNSTATED) & second)
    sheet.reject(_NO_N2, independent & ~second)
    sheet.reject(_STRAY_N2, one_sample & second)
    _check_hints(sheet, independent, is_inferred=design == _UNSTATED)
    if df is None and not sheet.has("n1", "n2"):
        _mention_unread_sizes(sheet, (design == _UNSTATED) | second)
    sheet.caution(
        "Paired rows where n2 differs from n1 count n1 pairs", paired & second & (n1 != n2)
    )
    sheet.note("Design: independent groups", design == _INDEPENDENT)
    sheet.note(
        "Design: independent groups, since n2 is filled", independent & (design == _UNSTATED)
    )
    sheet.note("Design: paired", paired)
    sheet.note("Design: one sample", one_sample)
    sheet.note(
        "Design: one sample or paired, since there is no n2", (design == _UNSTATED) & ~second
    )
    return Samples(n1, np.where(independent, n2, 0), one_sample, paired)


def reject_other_tests(sheet: Sheet) -> None:
    """Rows that call themselves Welch's test or a rank test."""
    wordings = [hint for _, hint in _hints(sheet)]
    if sheet.has("design"):
        wordings.append(sheet.classify("design", _meaning))
    for wording in wordings:
        sheet.reject(WELCH, wording == _WELCH)
        sheet.reject(_RANK_TEST, wording == _RANKS)


def direction(sheet: Sheet) -> Floats:
    """+1 or −1 where a direction column says which way the effect went, and NaN elsewhere."""

    def sign(text: str) -> float:
        text = text.replace("−", "-")
        return 1 if text in _UPWARD else -1 if text in _DOWNWARD else math.nan

    return sheet.classify("direction", sign)


def _stated_design(sheet: Sheet, given: Design | None) -> Floats:
    if not sheet.has("design"):
        return np.full(sheet.rows, float(_CODES[given]))
    stated = sheet.classify("design", _meaning)
    if given is None:
        sheet.reject(_UNKNOWN_DESIGN, stated == _UNKNOWN)
        return stated
    silent = (stated == _UNSTATED) | (stated == _UNKNOWN)
    sheet.reject(_CONFLICT, ~silent & (stated != _CODES[given]))
    return np.where(silent, _CODES[given], stated)


def _hints(sheet: Sheet) -> Iterator[tuple[str, Floats]]:
    for quantity in DESIGN_HINTS:
        is_flag = quantity == "paired"
        if sheet.mentions(quantity, "." if is_flag else _ANY_WORDING):
            yield quantity, sheet.classify(quantity, _meaning_of_flag if is_flag else _meaning)


def _check_hints(sheet: Sheet, independent: Mask, is_inferred: Mask) -> None:
    """A column like `test` may name a task, so it sets no design; but it can cast doubt on one."""
    for quantity, hint in _hints(sheet):
        single = (hint == _PAIRED) | (hint == _ONE_SAMPLE)
        cause = Cause(
            "design_conflict",
            f"column {sheet.header(quantity)!r} suggests another design than the sizes do; "
            f"give the design, or ignore that column with --column {quantity}=",
        )
        sheet.reject(cause, is_inferred & np.where(independent, single, hint == _INDEPENDENT))


def _mention_unread_sizes(sheet: Sheet, rows: Mask) -> None:
    unread = [n for n in sheet.names if _LIKE_A_SIZE.search(n) and n not in sheet.used.values()]
    if unread:
        sheet.caution(
            f"If {', '.join(map(repr, unread[:4]))} hold the sizes of two groups, these results "
            "are wrong: name them with --column n1=HEADER and --column n2=HEADER",
            rows,
        )


def _meaning_of_flag(text: str) -> int:
    return _PAIRED if text in ("true", "yes", "1") else _meaning(text)


def _meaning(text: str) -> int:
    text = text.replace("_", " ")
    return next((code for code, words in _WORDINGS if re.search(words, text)), _UNKNOWN)


def _reconcile(
    sheet: Sheet, design: Floats, n1: Floats, n2: Floats, df: Floats
) -> tuple[Floats, Floats]:
    """The design and n1 in the light of df."""
    sheet.reject(WELCH, np.floor(df) < df)
    has_df, unstated = ~np.isnan(df), design == _UNSTATED
    sheet.reject(_DF_ALONE, has_df & unstated & np.isnan(n1))
    single = (design == _ONE_SAMPLE) | (design == _PAIRED)
    n1 = np.where(np.isnan(n1) & single, df + 1, n1)
    design = np.where(unstated & (n2 == n1) & (df == n1 - 1), _PAIRED, design)
    two = (design == _INDEPENDENT) | ((design == _UNSTATED) & (n2 > 0))
    sheet.reject(_NO_N2, (n2 == 0) & (two | (unstated & (df == n1 - 2))))
    sheet.reject(DF_MISMATCH, has_df & ~np.isnan(n1) & (df != np.where(two, n1 + n2 - 2, n1 - 1)))
    return design, n1
