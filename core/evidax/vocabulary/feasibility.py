"""Whether linear equalities and strict inequalities can all hold."""

import numpy as np

from evidax.vocabulary.columns import Floats, Indices, Mask

# After balancing, rows that differ by less than this cannot be told apart.
_TOLERANCE = 1e-10
_BALANCING_ROUNDS = 8
_MAX_ITERATIONS = 20_000  # far more than the simplex method needs for the largest hypothesis
_SOLVED, _INFEASIBLE = 0, 2


def conflicting_rows(matrix: Floats, bounds: Floats, is_equality: Mask) -> Indices:
    """Rows of `matrix @ θ > bounds` (or `==`) that cannot hold together; none if all can.

    With a further variable τ > 0 that multiplies the bounds, every right side is zero. By
    Motzkin's theorem the rows then conflict just when a weighted sum of them vanishes whose
    weights on the inequalities are at least 0 and add up to 1.
    """
    if len(independent_rows(matrix)) == len(matrix):
        return np.zeros(0, np.intp)
    from scipy.optimize import linprog

    rows = _balanced(np.block([[matrix, -bounds[:, None]], [np.zeros(matrix.shape[1]), 1]]))
    strict = np.append(~is_equality, True)
    search = linprog(
        np.zeros(len(rows)),
        A_eq=np.vstack([rows.T, strict]),
        b_eq=np.append(np.zeros(rows.shape[1]), 1),
        bounds=[(0 if is_strict else None, None) for is_strict in strict],
        method="highs-ds",
        options={"primal_feasibility_tolerance": _TOLERANCE, "maxiter": _MAX_ITERATIONS},
    )
    if search.status == _INFEASIBLE:
        return np.zeros(0, np.intp)
    involved = np.flatnonzero(search.x[:-1]) if search.status == _SOLVED else ()
    return np.asarray(involved) if len(involved) else np.arange(len(matrix))


def independent_rows(matrix: Floats) -> list[int]:
    """The rows that are not linear combinations of earlier ones."""
    rows = _balanced(matrix)
    basis = np.zeros_like(rows)
    kept: list[int] = []
    for index, row in enumerate(rows):
        found = basis[: len(kept)]
        for _ in range(2):  # the second pass takes out the first one's rounding error
            row = row - (found @ row) @ found
        if (length := np.linalg.norm(row)) > _TOLERANCE:
            basis[len(kept)] = row / length
            kept.append(index)
    return kept


def _balanced(matrix: Floats) -> Floats:
    """The non-zero columns, with rows and columns rescaled so that units do not matter."""
    matrix = matrix[:, matrix.any(0)]
    used = matrix != 0
    logs = np.log(np.abs(matrix), where=used, out=np.zeros_like(matrix))
    for axis in (0, 1) * _BALANCING_ROUNDS:
        logs -= used * logs.sum(axis, keepdims=True) / used.sum(axis, keepdims=True)
    balanced: Floats = np.sign(matrix) * np.exp(logs - logs.max(1, keepdims=True, initial=0))
    return balanced
