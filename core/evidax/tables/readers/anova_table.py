"""ANOVA tables as programs print them and papers report them: a row for each source."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax.analyses.factorial.spec.factorial_from_f import FromFOptions, factors_in
from evidax.spec.columns import Floats, Indices, Mask
from evidax.spec.problems import ArgumentError, Cause
from evidax.tables.decision import Decision
from evidax.tables.errors import TableError
from evidax.tables.numbers import half_step
from evidax.tables.plans import Plan, Request, by_group
from evidax.tables.readers.stacks import Stack, alike, number_lists, plan_stacks
from evidax.tables.readers.units import front_of, read_units
from evidax.tables.sheet import Sheet

_NO_SOURCE = re.compile(r"(?i)\W*((corrected )?(total|model)|intercept|)\W*")
_ERROR = re.compile(r"(?i)(residuals?|error|within( groups| cells)?)(\s*\(.*\))?")
_SUBJECTS = re.compile(r"(?i)(subject|participant)s?")
_LEEWAY = 0.02  # of a value that the table gives twice, beyond rounding


class _Source(NamedTuple):
    """One line of several studies' tables."""

    f: Floats
    df: Floats
    mean_square: Floats
    error_df: Floats
    error: Floats  # its mean square


_Lines = list[tuple[str, _Source]]


class _UnsuitableError(Exception):
    """With the status and the message for studies that have the same lines."""


def decide(head: Sheet, request: Request) -> Decision:
    if bool(request.options.get("within")) == bool(request.reading.design):
        raise TableError(
            "an ANOVA table does not show which factors vary within subjects; say either "
            "--within with their names, or --design independent"
        )
    if not head.has("term") and all(0 not in own for own in head.decision.columns.values()):
        head.decision = head.decision.with_columns(term=(0,))  # as R's row names
    for quantity in ("term", "df1"):
        if not head.has(quantity):
            raise head.lacks(quantity)
    return replace(head.decision, form="wide", unit="study")


def convert(sheet: Sheet, request: Request) -> Plan:
    studies = read_units(sheet)
    front, settings = front_of(sheet, studies), request.read_settings(sheet, studies)
    numbers, texts = sheet.labels("term")
    labels = texts.to_pylist()
    is_source = np.array([not _NO_SOURCE.fullmatch(label) for label in labels], bool)[numbers]
    f, df, squares, mean_square, error_df, error = (
        sheet.numbers(quantity, is_source) for quantity in ("f", "df1", "ss", "ms", "df", "mse")
    )
    values = _Source(f, df, np.where(np.isnan(squares), mean_square, squares / df), error_df, error)

    # Studies with the same lines, and the same df for each term, are read together.
    rows = np.flatnonzero(is_source)[np.argsort(studies[is_source], kind="stable")]
    starts = np.searchsorted(studies[rows], np.arange(len(front) + 1))
    is_term = np.array([*map(_is_term, labels)], bool)[numbers]
    whole = pa.array(np.where(is_term & (df % 1 == 0), df, -1)[rows]).cast(pa.string())
    lines = pc.binary_join_element_wise(texts.take(numbers[rows]), whole, " ")
    faults: dict[Cause, Mask] = defaultdict(lambda: np.zeros(len(front), bool))
    stacks = []
    for some in alike(number_lists(starts, lines)):
        places = rows[np.arange(starts[some[0] + 1] - starts[some[0]])[:, None] + starts[some]]
        sources = [(labels[numbers[own[0]]], _Source(*(x[own] for x in values))) for own in places]
        stacks += _stack(sources, some, tuple(request.options.get("within", ())), faults)
    for cause, unsuitable in faults.items():
        sheet.refuse(cause, unsuitable[studies])
    return plan_stacks(request, stacks, settings, by_group(sheet.problems, studies), front, studies)


def _stack(
    lines: _Lines, studies: Indices, within: tuple[str, ...], faults: dict[Cause, Mask]
) -> list[Stack]:
    """The sound ones of these studies, if there are any. Each other's first fault is noted."""
    is_sound = np.ones(len(studies), bool)

    def refuse(status: str, message: str, unsuitable: Mask | bool = True) -> None:
        if (new := is_sound & unsuitable).any():
            faults[Cause(status, message)][studies[new]] = True
            is_sound[new] = False

    try:
        options, columns = _read(lines, within, refuse)
    except _UnsuitableError as fault:
        refuse(*fault.args)
    except ArgumentError as fault:
        refuse(f"{fault.argument}_unsuitable", str(fault))
    if not is_sound.any():
        return []
    supplied = {"names": options.names, "level_counts": options.level_counts}
    sound = {name: values[is_sound] for name, values in columns.items()}
    return [Stack(studies[is_sound], sound, lambda: supplied)]


def _read(
    lines: _Lines, within: tuple[str, ...], refuse: Callable[[str, str, Mask], None]
) -> tuple[FromFOptions, dict[str, Floats]]:
    terms, subjects = _with_errors(lines)
    mains = {next(iter(term)): source.df[0] for term, source in terms.items() if len(term) == 1}
    if not all(df % 1 == 0 for df in mains.values()):
        raise _UnsuitableError("df_mismatch", "give each df, without a correction for sphericity")
    counts = tuple(int(df) + 1 for df in mains.values())
    options = FromFOptions(names=tuple(mains), level_counts=counts, within=within)
    wanted, design = [frozenset(factors_in(term)) for term in options.terms], options.design
    if terms.keys() != set(wanted):
        message = f"the table needs just the terms {', '.join(options.terms)}"
        raise _UnsuitableError("term_missing", message)

    f, errors, dfs = {}, [], []
    for stratum, name in enumerate(options.strata):
        own = {
            number: terms[wanted[number]] for number in design.term_at[:, stratum] if number >= 0
        }
        stated = [*own.values(), *subjects * (stratum == 0)]
        dfs += [source.error_df / design.within.dfs[stratum] for source in stated]
        error = np.full(len(lines[0][1].f), np.nan)
        for source in stated:
            error = np.where(np.isnan(error) & (source.error > 0), source.error, error)
        if within:
            refuse("mse_missing", f"the error mean square of {name} is needed", np.isnan(error))
        errors.append(np.nan_to_num(error, nan=1))
        message = f"the terms tested against {name} differ in their error; check --within"
        for source in stated:
            refuse("mse_conflict", message, (source.error > 0) & _differ(source.error, error))
        for number, source in own.items():
            f[number], is_other = _f_of(source)
            message = f"the F of {options.terms[number]} is not the ratio of its mean squares"
            refuse("f_conflict", message, is_other)
            if source.df[0] != design.dfs[design.term_at == number].item():
                dfs.append(source.df * np.nan)
    message = "the degrees of freedom are missing or not this design's; check --within"
    refuse("df_mismatch", message, np.ptp(dfs, 0) != 0)
    columns = {"f": np.column_stack([f[n] for n in sorted(f)]), "mse": np.column_stack(errors)}
    return options, {**columns, "n": dfs[0] + design.between.cells}


def _is_term(label: str) -> bool:
    return not (_ERROR.fullmatch(label) or _SUBJECTS.fullmatch(label))


def _with_errors(lines: _Lines) -> tuple[dict[frozenset[str], _Source], list[_Source]]:
    """The terms, and the lines of the subjects' own stratum.

    An error's line serves the terms since the last one; if there are none, it is the subjects'.
    """
    terms: dict[frozenset[str], _Source] = {}
    waiting: list[frozenset[str]] = []
    subjects = []
    for label, source in lines:
        if _is_term(label):
            if (term := frozenset(factors_in(label))) in terms:
                raise _UnsuitableError("term_repeats", f"{label!r} has several rows; keep one")
            terms[term], waiting = source, [*waiting, term]
            continue
        error = _filled(source, source.df, source.mean_square)
        if _SUBJECTS.fullmatch(label) or not waiting:
            subjects.append(error)
            continue
        terms |= {term: _filled(terms[term], error.error_df, error.error) for term in waiting}
        waiting = []
    return terms, subjects


def _filled(source: _Source, df: Floats, error: Floats) -> _Source:
    return source._replace(
        error_df=np.where(np.isnan(source.error_df), df, source.error_df),
        error=np.where(np.isnan(source.error), error, source.error),
    )


def _f_of(source: _Source) -> tuple[Floats, Mask]:
    """The stated F or else that of the mean squares, and where the two disagree."""
    ratio = np.where(source.error > 0, source.mean_square / source.error, np.nan)
    slack = (half_step(source.mean_square) + ratio * half_step(source.error)) / source.error
    return np.where(np.isnan(source.f), ratio, source.f), _differ(source.f, ratio, slack)


def _differ(stated: Floats, other: Floats, slack: Floats | float = 0.0) -> Mask:
    return np.asarray(abs(stated - other) > _LEEWAY * other + half_step(stated) + slack)
