"""Sensitivity on NumPy rows: the base analysis's scorer, called on the rows still searching."""

import functools
import itertools
from operator import itemgetter

import jax
import numpy as np

from evidax.analyses.sensitivity.kernels import summarise
from evidax.analyses.sensitivity.spec import sensitivity as spec
from evidax.analyses.sensitivity.spec.scales import TOO_MANY_INTERVALS
from evidax.analyses.sensitivity.spec.sensitivity import SensitivityOptions
from evidax.engine import imports
from evidax.engine.running import entry_point
from evidax.numerics import brackets
from evidax.numerics.brackets import Point
from evidax.spec.columns import Columns, Floats, Indices, Mask
from evidax.spec.jobs import Scores
from evidax.spec.problems import ArgumentError, Cause

sensitivity = entry_point(spec.sensitivity)

# The field with a Bayes factor's Monte Carlo error, where that is not "mc_error".
_ERROR_FIELDS = {"log_bf_e0": "", "log_bf_rc": "rc_mc_error"}


def score_sensitivity(columns: Columns, options: SensitivityOptions) -> Scores:
    curves = _Curves(columns, options)
    rows, stated = curves.rows, columns[options.column.name]
    # Scale by scale, so that rows which are scored together need about as many nodes.
    places = options.places(stated).ravel()
    scored = curves.at(np.arange(len(places)) % rows, places)
    by_row = Point(*(array.reshape(-1, rows).T for array in scored))
    with np.errstate(all="ignore"):  # failed interpolations are replaced, and failed rows voided
        summary, overflow = summarise(by_row, stated, functools.partial(_solve, curves), options)
    fields = summary._asdict()
    if curves.largest_error is not None:
        fields["mc_error"] = np.where(np.isnan(summary.log_bf), np.nan, curves.largest_error)
    problems = {cause: np.concatenate(parts) for cause, parts in curves.problems.items()}
    return Scores(fields, {**problems, TOO_MANY_INTERVALS: np.flatnonzero(overflow)})


class _Curves:
    """The rows' log Bayes factors as functions of the log of the scale."""

    def __init__(self, columns: Columns, options: SensitivityOptions) -> None:
        self.columns, self.options = columns, options
        self.analysis = spec.of(spec.base_named(options.analysis))
        self.scorer = imports.named(spec.base_named(options.analysis).scorer)
        self.rows = len(columns[options.column.name])
        self.error_field = _ERROR_FIELDS.get(str(options.bayes_factor), "mc_error")
        # What the scorer has reported at any scale so far.
        self.problems: dict[Cause, list[Indices]] = {}
        self.largest_error: Floats | None = None

    def at(self, rows: Indices, x: Floats) -> Point:
        scale, varied = np.exp(x), self.options.column.name
        scores: Scores = self.scorer({**self._take(rows), varied: scale}, self.options.base)
        for cause, some in scores.problems.items():
            self.problems.setdefault(cause, []).append(rows[some])
        if self.error_field in scores.values:
            if self.largest_error is None:
                self.largest_error = np.zeros(self.rows)
            np.fmax.at(self.largest_error, rows, self._entry(scores, self.error_field))
        name = self.options.bayes_factor
        value, slope = self._entry(scores, f"{name}"), self._entry(scores, f"d{name}_d{varied}")
        return Point(x, value, slope * scale)

    def _take(self, rows: Indices) -> dict[str, Floats]:
        """The columns of these rows, which may repeat. A pooled row brings all its studies."""
        taken, studies = {}, rows
        if self.analysis.pools:
            all_sizes = self.columns["size"].astype(np.intp)
            sizes = all_sizes[rows]
            shifts = all_sizes.cumsum()[rows] - sizes.cumsum()
            studies = np.arange(sizes.sum()) + shifts.repeat(sizes)
            taken["size"] = self.columns["size"][rows]
        for column in self.analysis.columns:
            values, wanted = self.columns[column.name], rows if column.is_setting else studies
            if values.strides[0] == 0:  # scorers have short cuts for a constant column
                taken[column.name] = np.broadcast_to(values[0], (len(wanted), *values.shape[1:]))
            else:
                taken[column.name] = values.take(wanted, axis=0)
        return taken

    def _entry(self, scores: Scores, name: str) -> Floats:
        values = scores.values[name].reshape(len(scores.values[name]), -1)
        if name == self.error_field and values.shape[1] == 1:
            return values[:, 0]
        if self.options.entry >= values.shape[1]:
            raise ArgumentError("entry", f"must be below {values.shape[1]}, the values in {name}")
        return values[:, self.options.entry]


def _solve(curves: _Curves, knots: Point, cells: Mask, level: float | None) -> Point:
    """The `Solver` for NumPy: all marked cells at once, dropping each search as it ends."""
    rows, cell = np.nonzero(cells)
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    shape = len(cells), ranks.max(initial=0) + 1
    roots = Point(np.full(shape, np.nan), np.zeros(shape), np.zeros(shape))
    if not rows.size:
        return roots
    left, right = (Point(*(a[rows, place] for a in knots)) for place in (cell, cell + 1))
    search = brackets.start(left, right, level)
    for steps in itertools.count():
        search = brackets.advance(search, curves.at(rows, search.guess), level, steps)
        for array, found in zip(roots, search.found, strict=True):
            array[rows, ranks] = found
        if search.done.all():
            break
        going = np.flatnonzero(~search.done)
        search, rows, ranks = jax.tree.map(itemgetter(going), (search, rows, ranks))
    return roots
