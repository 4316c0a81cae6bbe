"""A job for each set of studies that have one shape, such as one number of groups."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidax.spec.columns import Floats, Indices, Mask
from evidax.spec.problems import ArgumentError, Cause
from evidax.tables.errors import TableError
from evidax.tables.plans import Part, Plan, Request, blanked


class Stack(NamedTuple):
    rows: Indices
    columns: Mapping[str, Floats]
    options: Callable[[], Mapping[str, Any]]  # those that follow from these studies


def alike(kinds: Indices) -> list[Indices]:
    """The studies of each kind, in order of the first of each."""
    order = np.argsort(kinds, kind="stable")
    some = np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)
    return sorted(filter(len, some), key=lambda rows: rows[0])


def number_lists(starts: Indices, texts: pa.Array) -> Indices:
    """A number for each study's list of texts, which lie from its start to the next study's."""
    joined = pc.binary_join(pa.ListArray.from_arrays(starts, texts), "\x1f")
    return np.asarray(joined.dictionary_encode().indices, np.intp)


def plan_stacks(
    request: Request,
    stacks: Sequence[Stack],
    settings: Mapping[str, Any],
    problems: Mapping[Cause, Mask],
    front: pa.Table,
    studies: Indices,
) -> Plan:
    """Studies that the analysis refuses become bad rows, unless it refuses them all."""
    parts, found = [], dict(problems)
    refusals: list[ValueError] = []
    for rows, observed, options in stacks:
        own = {cause: mask[rows] for cause, mask in problems.items()}
        columns = {name: blanked(values, own) for name, values in observed.items()}
        columns |= {name: v[rows] if np.ndim(v) else v for name, v in settings.items()}
        try:
            parts.append(Part(request.job(columns, **options()), rows))
        except ArgumentError as error:
            refusals.append(error)
            cause = Cause(f"{error.argument}_unsuitable", str(error).splitlines()[0])
            if cause not in found:
                found[cause] = np.zeros(len(front), bool)
            found[cause][rows[~np.isnan(blanked(np.zeros(len(rows)), own))]] = True
    # With nothing to score, a bad cell is the likelier cause.
    refusals[:0] = [TableError(cause.message) for cause in problems]
    refusal = None if parts else refusals[0] if refusals else TableError("the table has no rows")
    return Plan(parts, found, front, studies, refusal=refusal)
