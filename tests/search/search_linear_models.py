"""Regression, one-way designs and the correlation."""

import jax
import numpy as np
from scipy import special

import evidax
from tests.oracles import correlation, linear_models
from tests.search.harness import worst
from tests.search.t_studies import mixture, slope, spread, suspects
from tests.support import log_uniform

BOUNDS = {"log_bf10": 1e-9, "gradient": 1e-6}
SIDES = {"two-sided": 0, "greater": 1}


def run(rng, effort):
    count, judged = int(50_000 * effort), int(600 * effort)
    yield from _regression(rng, count, judged)
    yield from _from_f(rng, count, judged)
    yield from _two_groups(rng, count)
    yield from _from_groups(rng, count // 20, judged // 6)
    for side in SIDES:
        yield from _correlation(rng, count, judged, side)
    yield from _slopes_in_the_data(rng, count // 50)


def _scales(rng, count, smallest=1e-6):
    return spread(rng, count, (0.05, 2), (smallest, 1e6))


def _fields(result):
    return np.array([result.log_bf10, result.dlog_bf10_dscale])


def _compare(name, reference, got, exact, **columns):
    for (field, bound), ours, theirs in zip(BOUNDS.items(), got, exact, strict=True):
        yield worst(f"{name} {field}", reference, ours, theirs, bound, **columns)


def _judge(rng, name, function, oracle, judged, **columns):
    """The oracle gets the rows that jump most when the scale moves a little, and random ones."""
    got, scale = _fields(function(**columns, gradient=True)), columns["scale"]
    moved = scale * np.where(scale < 1, 1 + 1e-4, 1 - 1e-4)
    nearby = _fields(function(**{**columns, "scale": moved}, gradient=True))
    predicted = nearby[0] - (moved - scale) * (got[1] + nearby[1]) / 2
    yield worst(f"{name} log_bf10", "its gradient's integral", got[0], predicted, 1e-8, **columns)
    some = suspects(rng, got[0], predicted, judged)
    chosen = {column: values[some] for column, values in columns.items()}
    exact = np.transpose([oracle(*row) for row in zip(*chosen.values(), strict=True)])
    yield from _compare(name, "oracle", got[:, some], exact, **chosen)


def _regression(rng, count, judged):
    predictors = np.round(spread(rng, count, (1, 20), (1, 1e4)))
    n = np.minimum(predictors + 1 + np.round(spread(rng, count, (5, 500), (1, 1e15))), 1e15)
    by_chance = predictors / (n - predictors - 1) * log_uniform(rng, 0.1, 30, count)
    q = mixture(rng, by_chance, spread(rng, count, (0.01, 10), (1e-30, 8e15)))
    columns = {"r_squared": q / (1 + q), "n": n, "predictors": predictors}
    columns["scale"] = _scales(rng, count)
    yield from _judge(
        rng, "regression", evidax.regression, linear_models.regression, judged, **columns
    )


def _from_f(rng, count, judged):
    def oracle(f, groups, n, scale):
        q = np.longdouble(f) * (groups - 1) / (groups * (n - 1))
        return linear_models.from_squares(q, groups * np.longdouble(n), groups - 1, n, scale)

    columns = {
        "f": spread(rng, count, (0.1, 30), (1e-30, 1e30)),
        "groups": np.round(spread(rng, count, (2, 12), (2, 1e4))),
        "n_per_group": np.round(spread(rng, count, (2, 200), (2, 1e15))),
        "scale": _scales(rng, count),
    }
    yield from _judge(rng, "anova_from_f", evidax.anova_from_f, oracle, judged, **columns)


def _designs(rng, count, width):
    """Some are balanced, and some have empty groups or groups of one. The first two never do."""
    shape = count, width
    usual = spread(rng, count, (2, 200), (2, 1e14))[:, None]
    ns = mixture(
        rng, usual * log_uniform(rng, 1, 3, shape), spread(rng, shape, (2, 200), (2, 1e15))
    )
    ns[:, 2:] = mixture(rng, *[ns[:, 2:]] * 6, 0 * ns[:, 2:], 1 + 0 * ns[:, 2:])
    kind = rng.random((count, 1))
    ns = np.round(np.where(kind < 0.2, usual, np.where(kind < 0.6, usual * (1 + (ns > 50)), ns)))
    unit = spread(rng, count, (0.1, 100), (1e-48, 1e15))[:, None]
    effect = spread(rng, count, (0.01, 2), (1e-9, 1e25))[:, None]
    standard = rng.normal(0, effect, shape) + rng.normal(0, np.maximum(ns, 1) ** -0.5)
    means = unit * (standard + rng.choice([0, 1e3], (count, 1)))
    return means, unit * log_uniform(rng, 0.1, 10, shape), ns


def _two_groups(rng, count):
    (means, sds, ns), scale = _designs(rng, count, 2), np.minimum(_scales(rng, count), 7e5)
    variance = ((ns - 1) * sds**2).sum(1) / (ns.sum(1) - 2)
    t = np.diff(means)[:, 0] / np.sqrt(variance * (1 / ns).sum(1))
    means, sds, ns, scale, t = (column[np.abs(t) < 1e30] for column in (means, sds, ns, scale, t))
    got = _fields(evidax.anova(means, sds, ns, scale=scale, gradient=True))
    exact = _fields(evidax.ttest(t, *ns.T, prior=evidax.Cauchy(scale * 2**0.5), gradient=True))
    yield from _compare(
        "anova of 2 groups", "ttest", got, exact * [[1], [2**0.5]], t=t, ns=ns, scale=scale
    )


def _from_groups(rng, count, judged):
    """On both sides of the widths to which designs are padded."""
    for width in (3, 4, 5, 16, 17, 257, 1000):
        fewer = 1 + width // 20
        means, sds, ns = _designs(rng, count // fewer, width)
        columns = {"means": means, "sds": sds, "ns": ns, "scale": _scales(rng, len(ns))}
        name, some = f"anova of {width} groups", max(2, judged // fewer)
        yield from _judge(rng, name, evidax.anova, linear_models.anova, some, **columns)


def _correlation(rng, count, judged, side):
    n = 2 + np.round(spread(rng, count, (1, 500), (1, 1e15 - 2)))
    z = mixture(
        rng,
        log_uniform(rng, 0.1, 30, count) / np.sqrt(n),
        spread(rng, count, (0.05, 2), (1e-12, 18)),
    )
    r = np.tanh(np.minimum(z, 18)) * rng.choice([-1, 1], count)
    columns = {"r": r, "n": n, "scale": _scales(rng, count, 1e-4)}
    yield from _judge(
        rng,
        f"correlation {side}",
        lambda **columns: evidax.correlation(**columns, alternative=side),
        lambda *row: correlation.log_bf_and_gradient(*row, SIDES[side]),
        judged,
        **columns,
    )
    if side == "two-sided":  # mostly by the series, while each side is by quadrature
        both, *sides = (
            _fields(evidax.correlation(**columns, alternative=alternative, gradient=True))
            for alternative in ("two-sided", "greater", "less")
        )
        logs, slopes = np.stack(sides, 1)
        mean = special.logsumexp(logs, 0, 0.5), (special.softmax(logs, 0) * slopes).sum(0)
        yield from _compare("correlation two-sided", "the mean of its sides", both, mean, **columns)


def _slopes_in_the_data(rng, count):
    n, scale = spread(rng, count, (6, 500), (6, 1e6)), _scales(rng, count, 1e-4)
    x, kernels = rng.normal(0, 3, count) * (rng.random(count) < 0.95), evidax.kernels
    of_x = {
        "regression": lambda x: kernels.regression(x * x / (n + x * x), n, 3, scale=scale),
        "anova_from_f": lambda x: kernels.anova_from_f(x * x, 4, n, scale=scale),
        "anova": lambda x: kernels.anova(
            (x / np.sqrt(n))[:, None] * np.array([0, 1, -0.3]),
            1 + (x * x / n)[:, None] * np.arange(3),
            n[:, None] * [1, 2, 0.5],
            scale=scale,
        ),
        "correlation": lambda x: kernels.correlation(
            x / jax.numpy.sqrt(n + x * x), n, alternative="less", scale=scale
        ),
    }
    with jax.enable_x64(True):
        for name, function in of_x.items():
            both = jax.jit(lambda x, f=function: jax.jvp(f, (x,), (np.ones(count),)))
            expected = slope(lambda x, both=both: both(x)[0], x, 1e-3)
            quantity = f"{name} kernel, derivative in the data"
            yield worst(quantity, "differences", both(x)[1], expected, 1e-6, x=x, n=n, scale=scale)
