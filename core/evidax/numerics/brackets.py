"""Bracketed searches along a smooth curve whose slope is known, for NumPy and JAX arrays alike.

A search is for where the curve crosses a level or, where the level is None, for where it turns.
The caller runs the loop: `start`, then `advance` with the curve's point at each guess until
`done`. From a bracket ½ wide, a crossing takes about one evaluation and a turn about two.
"""

from typing import Any, NamedTuple

Values = Any  # a NumPy or a JAX array

# A guess is accepted once its step, times the distance between the two points that it came from,
# is below these. Its error is then about the square of the first, or the second.
_CROSSING_TOLERANCE, _TURN_TOLERANCE = 1e-4, 1e-6
# That holds where the curve is smooth on a width of about 1, but a steep one may have corners. So
# the value's second-order change over the step must be small too, as must its distance from the
# level; or for a turn, the two points must be close.
_BEND_TOLERANCE, _NEAR_LEVEL, _CLOSE = 1e-7, 1e-3, 0.02
# A bracket this narrow in x and in the value ends the search, as on a noisy curve.
_NARROWEST, _STEEPEST = 1e-7, 1e6
_ROUNDING = 1e-12  # places this close count as one
_NUDGE = 1e-4  # of the way to the middle of the bracket
_INTERPOLATIONS = 8  # after these the search bisects, and so it always ends
_NEWTON_STEPS = 4  # on the interpolating cubic


class Point(NamedTuple):
    x: Values
    value: Values
    slope: Values

    def residual(self, level: float | None) -> Values:
        """What the search brings to zero."""
        return self.slope if level is None else self.value - level


class Search(NamedTuple):
    lower: Values
    upper: Values
    rising: Values  # whether the residual is positive at the upper end
    latest: Point
    guess: Values
    done: Values

    @property
    def found(self) -> Point:
        """The result, with the value that it has if it is a turn. NaN if the curve gave NaN."""
        rise = self.latest.slope * (self.guess - self.latest.x) / 2
        return Point(self.guess, self.latest.value + rise, 0 * rise)


def start(left: Point, right: Point, level: float | None) -> Search:
    """The search between two points whose residuals differ in sign."""
    xp = left.x.__array_namespace__()
    guess = _on_cubic(left, right, level)
    guess = xp.where((guess >= left.x) & (guess <= right.x), guess, (left.x + right.x) / 2)
    nearer = guess - left.x < right.x - guess
    # Interpolation needs two distinct points, so a guess at an end is paired with the other end.
    first = xp.where(xp.minimum(guess - left.x, right.x - guess) < _NARROWEST, ~nearer, nearer)
    latest = Point(*(xp.where(first, *pair) for pair in zip(left, right, strict=True)))
    return Search(left.x, right.x, right.residual(level) > 0, latest, guess, xp.zeros_like(first))


def advance(search: Search, point: Point, level: float | None, steps: Values) -> Search:
    """The search after the curve's `point` at its guess, which follows `steps` earlier ones."""
    xp = point.x.__array_namespace__()
    past = (point.residual(level) > 0) == search.rising
    lower, upper = xp.where(past, search.lower, point.x), xp.where(past, point.x, search.upper)
    distance = search.latest.x - point.x
    if level is None:  # values are no help this close to a turn: they differ by rounding alone
        guess = point.x + distance * point.slope / (point.slope - search.latest.slope)
        tolerance, near = _TURN_TOLERANCE, abs(distance) < _CLOSE
    else:
        guess, tolerance = _on_cubic(point, search.latest, level), _CROSSING_TOLERANCE
        near = abs(point.value - level) < _NEAR_LEVEL
    inside = xp.minimum(xp.maximum(guess, lower), upper)
    trusted = (abs(guess - inside) < _ROUNDING) & (steps < _INTERPOLATIONS)
    step = inside - point.x
    bend = step * step * (point.slope - search.latest.slope) / distance
    near &= abs(step) <= 2 * abs(distance)  # a longer step, as across a plateau, is only a guess
    converged = near & (abs(step * distance) < tolerance) & (abs(bend) < _BEND_TOLERANCE)
    narrow = (upper - lower) * xp.minimum(1 + abs(point.slope), _STEEPEST) < _NARROWEST
    done = (trusted & converged) | narrow | xp.isnan(point.value + point.slope)
    middle = (lower + upper) / 2
    guess = xp.where(trusted, inside, middle)
    # A point that is right on a turn needs a neighbour to confirm it, not itself again.
    stalled = ~done & (abs(guess - point.x) < _ROUNDING)
    guess = xp.where(stalled, point.x + (middle - point.x) * _NUDGE, guess)
    return Search(lower, upper, search.rising, point, guess, done)


def _on_cubic(a: Point, b: Point, level: float | None) -> Values:
    """Where the residual vanishes on the cubic with both points' values and slopes."""
    width, rise = b.x - a.x, b.value - a.value
    first, last = a.slope * width, b.slope * width
    c0, c1, c2, c3 = (
        a.value - (level or 0),
        first,
        3 * rise - 2 * first - last,
        first + last - 2 * rise,
    )
    if level is None:
        c0, c1, c2, c3 = c1, 2 * c2, 3 * c3, 0
    t = a.residual(level) / (a.residual(level) - b.residual(level))
    for _ in range(_NEWTON_STEPS):
        highest = c3 * t
        inner = c2 + highest
        outer = c1 + inner * t
        t = t - (c0 + outer * t) / (outer + (inner + highest) * t)
    return a.x + t * width
