"""The JZS t test. The library's choice of rules is held against the general one on many rows,
so that a seam shows wherever it lies, and the oracles judge the rows where they differ most."""

import functools

import jax
import numpy as np

import evidax
from evidax.analyses.ttests.kernels.ttest import log_bayes_factor
from tests.oracles import jzs, noncentral
from tests.search.harness import worst
from tests.search.t_studies import design, mixture, slope, spread, studies, suspects
from tests.support import log_uniform

SIDES = {"two-sided": 0, "greater": 1, "less": -1}
VALUE, GRADIENT = 1e-9, 1e-6


def run(rng, effort):
    count = int(140_000 * effort)
    whole = *studies(rng, count), spread(rng, count, (0.05, 2), (1e-6, 1e6))
    rows = rng.permutation(np.hstack([whole, _near_seams(rng, count)]), axis=1)
    for side in SIDES:
        yield from _one_side(rng, rows, side, int(400 * effort))
    for side in ("two-sided", "greater"):
        yield from _higher_derivatives(rng, side, int(2000 * effort))


def _near_seams(rng, count):
    """Where a recurrence or a Laguerre rule gives out: a small h = N·scale²/2, q = t²/ν near 1
    or of the order of h, and terms so large that they may overflow."""
    _, n1, n2 = studies(rng, count)
    size, df = design(n1, n2)
    h = mixture(rng, log_uniform(rng, 0.5, 4, count), spread(rng, count, (1, 100), (1, 1e16)))
    q = mixture(
        rng,
        log_uniform(rng, 0.3, 3, count),
        h * log_uniform(rng, 0.01, 3, count),
        log_uniform(rng, 1e12, 1e16, count) / df,
        log_uniform(rng, 0.01, 100, count) / df,
    )
    scale = np.clip(np.sqrt(2 * h / size), 1e-6, 1e6)
    return np.sqrt(q * df) * rng.choice([-1, 1], count), n1, n2, scale


def _library(rows, side, gradient=True):
    return evidax.ttest(
        *rows[:3], prior=evidax.Cauchy(rows[3]), alternative=side, gradient=gradient
    )


def _kernel(side):
    return lambda t, n1, n2, scale: evidax.kernels.ttest(
        t, n1, n2, prior=evidax.Cauchy(scale), alternative=side
    )


def _named(rows):
    return dict(zip(("t", "n1", "n2", "scale"), rows, strict=True))


def _one_side(rng, rows, side, judged):
    result = _library(rows, side)
    ours = np.array([result.log_bf10, result.dlog_bf10_dscale])
    with jax.enable_x64(True):
        tangents = [*np.zeros_like(rows[:3]), np.ones_like(rows[3])]
        general = functools.partial(log_bayes_factor, sign=SIDES[side] or None)
        traced = np.array(jax.jvp(general, list(rows), tangents))
        kernel = _kernel(side)(*rows)
    yield worst(f"JZS {side} kernel", "the library", kernel, ours[0], VALUE, **_named(rows))

    for field, (name, bound) in enumerate([("log_bf10", VALUE), ("gradient", GRADIENT)]):
        name, got = f"JZS {side} {name}", ours[field]
        yield worst(name, "the general rule", got, traced[field], bound, **_named(rows))
        some = suspects(rng, got, traced[field], judged)
        exact = np.array([_exact(*row, SIDES[side])[field] for row in rows.T[some]])
        some, exact = some[~np.isnan(exact)], exact[~np.isnan(exact)]
        both = np.c_[got[some], traced[field, some]]
        yield worst(name, "oracle", both, exact[:, None], bound, **_named(rows[:, some]))

    for size, calls in ((1, 200), (1000, 10), (70_000, 1)):
        some = rng.integers(rows.shape[1], size=(calls, size))
        got = np.concatenate([_library(rows[:, part], side, False).log_bf10 for part in some])
        name, some = f"JZS {side} log_bf10, {size:,} a call", some.ravel()
        yield worst(name, "one call", got, ours[0, some], VALUE, **_named(rows[:, some]))

    if SIDES[side]:
        two_sided = _library(rows, "two-sided", False).bf10
        expected = (result.bf10 < 1 / 3) & (two_sided > 3)
        name = f"JZS {side} other_way"
        yield worst(name, "its definition", result.other_way, expected, 0, **_named(rows))


def _exact(t, n1, n2, scale, sign):
    """Far out on the contradicted side, one oracle cancels and the other has no gradient."""
    df = design(n1, n2)[1]
    if sign * t >= 0 or df * np.log1p(t * t / df) < 1e3:
        return jzs.log_bf_and_gradient(t, n1, n2, scale, sign)
    return noncentral.log_bf([(t, n1, n2)], (0, scale, 1), [sorted([0, sign * np.inf])]), np.nan


def _higher_derivatives(rng, side, count):
    """In asinh t and log scale, in which a step of 1e-3 is short anywhere."""
    t, n1, n2 = studies(rng, count)
    scale = spread(rng, count, (0.05, 2), (1e-6, 1e6))
    t, scale = np.clip(t, -9e29, 9e29), np.clip(scale, 1.1e-6, 9e5)
    point, where = np.array([np.arcsinh(t), np.log(scale)]), _named((t, n1, n2, scale))

    def value(point):
        return _kernel(side)(jax.numpy.sinh(point[0]), n1, n2, jax.numpy.exp(point[1]))

    gradient = jax.grad(lambda point: value(point).sum())
    with jax.enable_x64(True):
        along = jax.jit(lambda point, unit: jax.jvp(gradient, (point,), (unit,)))
        for axis, name in enumerate(("t", "scale")):
            unit = np.zeros_like(point)
            unit[axis] = 1
            first, second = map(np.asarray, along(point, unit))
            size = np.maximum(1, 1e-4 * np.abs(np.asarray(value(point))))  # a difference's noise
            for order, got, function in (
                ("first", first[axis], value),
                ("second", second, lambda point, unit=unit: along(point, unit)[0]),
            ):
                expected = slope(
                    lambda x, f=function, u=unit: np.asarray(f(point + x * u)), 0, 1e-3
                )
                quantity = f"JZS {side} kernel, {order} derivative in {name}"
                yield worst(
                    quantity, "differences", (got / size).T, (expected / size).T, 1e-6, **where
                )
