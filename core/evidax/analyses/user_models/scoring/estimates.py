"""Estimates with their covariance matrix, read as a normal posterior."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from evidax.analyses.order.kernels.linear_model import LinearModel
from evidax.analyses.order.kernels.probability import Probability
from evidax.analyses.order.scoring.integrals import many_rows
from evidax.analyses.user_models.scoring.user_data import by_name, numeric
from evidax.engine.slopes import value_of
from evidax.numerics.quasi_random import row_key
from evidax.spec.columns import Floats
from evidax.spec.hypotheses.restrictions import MOST_INEQUALITIES
from evidax.spec.hypotheses.walls import Region, log_union
from evidax.spec.problems import ArgumentError

_MOST_DIMENSIONS = 39  # with the constant, the widest that the cone sampler is compiled for
_ASYMMETRY, _SINGULAR = 1e-6, 1e-12  # in correlations, and in their least eigenvalue
# A linear model's posterior is normal when the data swamp its prior and its df are many.
_PRECISION, _DF = 1e24, 1e9
_CONSTANT = 1e5  # an effect of this many standard errors stands in for the 1 in cell·(θ, 1)


class Estimates:
    """Named estimates, and the part of their covariance matrix that is asked for."""

    def __init__(self, estimates: Any, covariance: Any) -> None:
        named = by_name(estimates) or {}
        values = numeric(list(named.values()))
        if not named or values is None or values.size != len(named):
            message = "must map names to single estimates, as a dict or a Series, with `covariance`"
            raise ArgumentError("model", message)
        self.values: Floats = values.ravel().astype(np.float64)
        self.names, self._covariance = list(named), covariance

    def normal(self, names: Sequence[str]) -> "NormalPosterior":
        mean = self.values[[self.names.index(name) for name in names]]
        if not np.isfinite(mean).all():
            raise ArgumentError("model", "the estimates must be finite")
        matrix = self._matrix(names)
        if np.isfinite(matrix).all() and (np.diag(matrix) > 0).all():
            sds = np.sqrt(np.diag(matrix))
            correlations = matrix / np.outer(sds, sds)
            is_symmetric = np.abs(correlations - correlations.T).max() <= _ASYMMETRY
            if is_symmetric and np.linalg.eigvalsh(correlations)[0] > _SINGULAR:
                return NormalPosterior(mean, np.linalg.cholesky(matrix).astype(np.float64))
        raise ArgumentError("covariance", "must be symmetric and positive definite")

    def _matrix(self, names: Sequence[str]) -> Floats:
        """A frame is matched by its labels. Rows without any are in the order of the columns."""
        columns = by_name(self._covariance)
        matrix = numeric(
            self._covariance if columns is None else list(map(numeric, columns.values()))
        )
        if matrix is not None and matrix.size == 1:  # one estimate's variance
            matrix = matrix.reshape(1, 1)
        across = down = self.names if columns is None else list(columns)
        index = [str(label) for label in getattr(self._covariance, "index", ())] if columns else []
        is_numbered = [str(row) for row in range(len(across))]
        if across == is_numbered and set(across) != set(self.names):
            across = down = self.names
        if index and (index != is_numbered or set(index) == set(across)):
            down = index
        if matrix is None or matrix.shape != (len(across), len(down)):
            message = f"must be a square matrix of numbers with {len(across)} rows"
            raise ArgumentError("covariance", message)
        if absent := [name for name in names if name not in across or name not in down]:
            raise ArgumentError("covariance", f"has no row and column labelled {absent[0]!r}")
        return matrix[np.ix_(*([side.index(n) for n in names] for side in (across, down)))]


class NormalPosterior:
    """θ = mean + root·z, with z standard normal."""

    def __init__(self, mean: Floats, root: Floats) -> None:
        self.mean, self.root = mean, root

    def on_boundary(self, cells: Sequence[Floats]) -> "NormalPosterior | None":
        """The same, centred where all the walls meet; None if they do not.

        The cells' probabilities then do not depend on how far it is widened to make a prior.
        """
        walls = np.vstack(cells)
        point = np.linalg.lstsq(walls[:, :-1], -walls[:, -1])[0].astype(np.float64)
        miss = np.abs(walls @ np.append(point, 1)).max()
        return (
            NormalPosterior(point, self.root)
            if miss <= 1e-10 * np.abs(walls[:, -1]).max()
            else None
        )

    def log_probabilities(
        self, cells: list[Floats], with_rest: bool, tolerance: float, seed: int
    ) -> tuple[Floats, Floats]:
        """Of the regions that `contested` lists, with their standard errors."""

        def each_piece(region: Region) -> list[Probability]:
            if (pieces := region.pieces()) is None:
                message = "the complement has too many pieces; use the encompassing model instead"
                raise ArgumentError("rivals", message)
            return [self._probability(piece, tolerance, seed) for piece in pieces]

        each = Probability(*np.transpose([each_piece(Region((cell,)))[0] for cell in cells]))
        logs = [*each.log_inside, *each.log_outside]
        errors = [*each.inside_error, *each.outside_error]
        if with_rest:
            if not (pieces := each_piece(Region(tuple(cells), is_outside=True))):
                raise ArgumentError("rivals", "these hypotheses leave no complement")
            rest = Probability(*np.transpose(pieces))
            log, error = log_union(rest.log_inside, rest.inside_error)
            logs, errors = [*logs, log], [*errors, error]
        return np.array([logs]), np.array([errors])

    def _probability(self, cell: Floats, tolerance: float, seed: int) -> Probability:
        loadings = cell[:, :-1] @ self.root
        sds = np.linalg.norm(loadings, axis=1)
        distances = cell @ np.append(self.mean, 1) / sds
        if len(cell) == 1:
            return Probability(log_ndtr(distances[0]), log_ndtr(-distances[0]), 0.0, 0.0)
        if len(cell) > MOST_INEQUALITIES or len(self.mean) > _MOST_DIMENSIONS:
            limits = f"{_MOST_DIMENSIONS} estimates and {MOST_INEQUALITIES} inequalities"
            raise ArgumentError("hypothesis", f"may have at most {limits}")
        rows = np.column_stack([loadings / sds[:, None], distances / _CONSTANT])[None]
        effects = np.eye(rows.shape[-1])[-1:] * _CONSTANT / math.sqrt(_DF)
        model = LinearModel(np.full_like(effects, _PRECISION), effects, np.array([_DF]))  # type: ignore[arg-type]
        found = many_rows(model, rows, np.ones(1), row_key(seed, rows.reshape(1, -1)), tolerance)
        return Probability(*(value_of(field)[0] for field in found))
