"""F statistics from raw regression data, for NumPy and JAX arrays alike.

y has shape (..., n) and x has shape (..., n, p). All rests on the triangle R of [x y] = QR,
since the normal equations would square the condition number.
"""

from typing import Any, NamedTuple

_COLLINEAR = 1e-7  # a predictor with a smaller share of its length left over adds nothing
_PERFECT = 1e-10  # a smaller share of y left over is too close to rounding error
_CONSTANT = 1e-14  # a column that varies by a smaller share of its size does so by rounding


class LeastSquares(NamedTuple):
    """A least-squares fit, with the columns scaled. A flagged row holds a harmless stand-in."""

    triangle: Any
    df: int
    is_collinear: Any
    is_perfect: Any

    @property
    def failed(self) -> Any:
        return self.is_collinear | self.is_perfect


class Path(NamedTuple):
    """Backward elimination down to no predictor, with a last axis over steps."""

    predictor: Any  # the position of the weakest that remains
    f: Any  # its F statistic in the model of that step
    df: Any


def fit(y: Any, x: Any, intercept: bool) -> LeastSquares:
    xp = y.__array_namespace__()
    n, p = x.shape[-2:]
    # With the observations contiguous, NumPy's loops are long and LAPACK need not transpose.
    data = xp.concat([x, y[..., None]], axis=-1).mT.copy()
    size = abs(data).max(-1, keepdims=True)
    if intercept:
        data = data - data[..., :1]  # exact for a large common offset, unlike the mean
        data -= data.mean(-1, keepdims=True)
    data /= xp.where(size > 0, size, 1)
    triangle = xp.linalg.qr(data.mT, mode="r")
    length = xp.linalg.norm(triangle, axis=-2)
    left_over = xp.where(length > _CONSTANT * n**0.5, abs(xp.linalg.diagonal(triangle)), 0)
    is_collinear = (left_over <= _COLLINEAR * length)[..., :-1].any(-1)
    is_perfect = left_over[..., -1] <= _PERFECT * length[..., -1]
    stand_in = xp.broadcast_to(xp.eye(p + 1), triangle.shape)
    triangle = xp.where((is_collinear | is_perfect)[..., None, None], stand_in, triangle)
    return LeastSquares(triangle, n - p - intercept, is_collinear, is_perfect)


def partial_f(y: Any, x: Any, tested: list[int], intercept: bool) -> tuple[LeastSquares, Any]:
    """The full fit, and F for the null that the coefficients at those positions are 0."""
    others = sorted(set(range(x.shape[-1])) - set(tested))
    model = fit(y, x[..., others + tested], intercept)
    effects, residual = model.triangle[..., len(others) : -1, -1], model.triangle[..., -1, -1]
    return model, (effects**2).mean(-1) * model.df / residual**2


def elimination_path(model: LeastSquares) -> Path:
    """Remove, again and again, the predictor whose removal adds least to the residuals.

    Row j of R⁻¹ points along the part of predictor j that the others do not explain. Removing
    a predictor makes the remaining rows orthogonal to its row.
    """
    xp = model.triangle.__array_namespace__()
    directions = xp.linalg.inv(model.triangle[..., :-1, :-1])
    effects, residual = model.triangle[..., :-1, -1:], model.triangle[..., -1, -1] ** 2
    positions = xp.broadcast_to(xp.arange(effects.shape[-2]), effects.shape[:-1])
    gone, steps = positions < 0, []
    for df in range(model.df, model.df + positions.shape[-1]):
        lengths = xp.linalg.norm(xp.where(gone[..., None], 1, directions), axis=-1, keepdims=True)
        directions = directions / lengths
        squares = xp.where(gone, xp.inf, (directions @ effects)[..., 0] ** 2)
        weakest, added = squares.argmin(-1), squares.min(-1)
        steps.append((weakest, added * df / residual, xp.full_like(added, df)))
        removed = xp.take_along_axis(directions, weakest[..., None, None], axis=-2)
        directions = directions - (directions @ removed.mT) @ removed
        gone, residual = gone | (positions == weakest[..., None]), residual + added
    return Path(*(xp.stack(values, axis=-1) for values in zip(*steps, strict=True)))
