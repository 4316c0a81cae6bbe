"""Effects and their standard errors by each route, and what each route makes of the same rows."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from evidax.spec.columns import Floats, Mask
from evidax.spec.problems import Cause
from evidax.tables.decision import Source
from evidax.tables.errors import TableError
from evidax.tables.layouts import DesignReading
from evidax.tables.readers.effects import counts
from evidax.tables.readers.signs import directed
from evidax.tables.readers.t.attempts import EFFECT_ROUTES
from evidax.tables.readers.t.conversions import BAD_R, BAD_SD, hedges_factor
from evidax.tables.readers.t.designs import read_samples
from evidax.tables.readers.t.statistics import read_t
from evidax.tables.readers.uncertainty import stated_se, variance_of_d
from evidax.tables.sheet import Sheet

_BAD_RATIO = Cause("odds_ratio_not_positive", "an odds ratio must be above 0")
_TOO_FEW = Cause("n_too_small", "a correlation needs n of at least 4, and a group at least 2")
_NOT_TWO_GROUPS = Cause("n2_missing", "a raw difference needs two independent groups")


class Effects(NamedTuple):
    trial: Sheet  # with the record of how they were read
    effect: Floats
    se: Floats
    independent: Mask | bool = True  # False for pairs, whose d is on another scale


class Scale(NamedTuple):
    """What an effect is. The measure "other" stands for those that have no default priors."""

    measure: str
    is_ratio: bool = False


class Converter:
    """Each source's effects for all rows, computed at most once."""

    def __init__(self, sheet: Sheet, reading: DesignReading) -> None:
        self._sheet, self._reading = sheet, reading
        self.convert = functools.cache(self._convert)
        self.for_comparison = functools.cache(self._for_comparison)

    def _convert(self, source: Source) -> Effects:
        if source.route == "stated":
            return _stated(self._sheet.trial(se=source.se, variance=source.variance), source)
        trial = self._sheet.trial()
        if source.route == "t":
            return _cohens_d(trial, self._reading)
        if source.route == "means":
            effect, variance = _mean_difference(trial, self._reading)
        else:
            effect, variance = (_fishers_z if source.route == "r" else counts.log_odds_ratio)(trial)
        return Effects(trial, effect, np.sqrt(variance))

    def _for_comparison(self, route: str) -> Effects | None:
        """From the rows' data, not their stated effects. A row with a fault has NaN."""
        trial, decision = self._sheet.trial(), self._sheet.decision
        routes = tuple(own for own in decision.routes if own not in EFFECT_ROUTES)
        source = next((source for source in decision.sources if source.route == route), None)
        if source is None or (route == "t" and not routes):
            return None
        trial.decision = replace(decision, routes=routes)
        is_same = route != "t" or routes == decision.routes
        try:
            found = self.convert(source) if is_same else _cohens_d(trial, self._reading)
        except TableError:
            return None
        return found._replace(effect=np.where(found.trial.rejected, np.nan, found.effect))

    def every_scale(self) -> Iterator[tuple[Scale, Floats]]:
        """The effect in each measure that the rest of the row gives."""
        sheet = self._sheet
        if found := self.for_comparison("counts"):
            a, b, c, d = counts.corrected(cells := counts.two_by_two(sheet.trial()))
            risk_ratio = a / (a + b) / (c / (c + d))
            yield Scale("log-odds-ratio"), found.effect
            yield Scale("log-odds-ratio", True), np.exp(found.effect)
            yield Scale("other"), np.log(risk_ratio)
            yield Scale("other", True), risk_ratio
            yield Scale("other"), cells[0] / cells[:2].sum(0) - cells[2] / cells[2:].sum(0)
        elif sheet.has("odds_ratio"):
            yield Scale("log-odds-ratio"), np.log(sheet.peek("odds_ratio"))
        if (found := self.for_comparison("t")) is not None:
            df = sheet.peek("n1") + sheet.peek("n2") - 2
            yield Scale("d"), found.effect
            yield Scale("d"), found.effect * hedges_factor(df)
        if sheet.has("mean1", "mean2"):
            difference, sd = sheet.peek("mean1") - sheet.peek("mean2"), sheet.peek("sd1")
            if found is None:  # to tell d from the difference, one sd will do
                yield Scale("d"), difference / sd
            yield Scale("raw"), np.where(sd == 0, np.nan, difference)
        if sheet.has("r"):
            yield Scale("fisher-z"), np.arctanh(sheet.peek("r"))
            yield Scale("correlation"), sheet.peek("r")


def _stated(sheet: Sheet, source: Source) -> Effects:
    effect = sheet.numbers(source.effect)
    if source.is_ratio:
        sheet.reject(_BAD_RATIO, effect <= 0)
        text = f"{sheet.header(source.effect)!r} was logged, and its standard error is "
        if sheet.decision.form == "review":
            sheet.note(f"{text}the log's", np.ones(sheet.rows, bool))
        else:
            sheet.caution(f"{text}taken to be the log's")
        effect = np.log(effect)
    return Effects(sheet, effect, stated_se(sheet))


def _cohens_d(sheet: Sheet, reading: DesignReading) -> Effects:
    t, samples = read_t(sheet, reading, needs_sign=True, needs_design=True)
    sheet.reject(_TOO_FEW, (samples.n1 < 2) | ((samples.n2 != 0) & (samples.n2 < 2)))
    sheet.note("The effects are Cohen's d, or d_z for pairs, with large-sample standard errors")
    d = t / np.sqrt(samples.size)
    return Effects(sheet, d, np.sqrt(variance_of_d(d, samples)), samples.independent)


def _mean_difference(sheet: Sheet, reading: DesignReading) -> tuple[Floats, Floats]:
    samples = read_samples(sheet, reading, None)
    mean1, mean2, sd1, sd2 = map(sheet.numbers, ("mean1", "mean2", "sd1", "sd2"))
    sheet.reject(BAD_SD, (sd1 <= 0) | (sd2 <= 0))
    sheet.reject(_NOT_TWO_GROUPS, ~samples.independent)
    sheet.reject(_TOO_FEW, (samples.n1 < 2) | (samples.n2 < 2))
    difference = mean1 - mean2 - (reading.null_value or 0)
    return difference, sd1**2 / samples.n1 + sd2**2 / samples.n2


def _fishers_z(sheet: Sheet) -> tuple[Floats, Floats]:
    r, n = sheet.numbers("r"), sheet.numbers("n" if sheet.has("n") else "n1", count=True)
    sheet.reject(BAD_R, np.abs(r) >= 1)
    sheet.reject(_TOO_FEW, n < 4)
    sheet.note("The correlations were turned into Fisher's z")
    return np.arctanh(directed(sheet, "r", r)), 1 / (n - 3)
