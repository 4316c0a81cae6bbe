"""t tests with informed priors, intervals and posterior summaries."""

import jax
import numpy as np
from scipy import special, stats

import evidax
from tests.search.effect_models import (
    INF,
    PROBABILITY,
    VALUE,
    Verdicts,
    as_prior,
    hypotheses,
    priors,
    quietly,
)
from tests.search.harness import worst
from tests.search.t_studies import design, slope, spread, studies
from tests.support import log_uniform

NAMES = "t", "n1", "n2", "location", "scale", "df"


def run(rng, effort):
    yield from _as_jzs(rng, int(100_000 * effort))
    yield from _halves(rng, int(25_000 * effort))
    yield from _steep(rng, int(50_000 * effort))
    yield from _by_oracle(rng, int(40 * effort))
    yield from _second_derivatives(rng, int(1000 * effort))


def _rows(rng, count, normal):
    """A quarter have the data a few standard errors from the prior, where two modes compete."""
    (t, n1, n2), (location, scale, df) = studies(rng, count), priors(rng, count, normal)
    near = location * np.sqrt(design(n1, n2)[0]) + rng.normal(0, 6, count)
    return np.array([np.where(rng.random(count) < 0.25, near, t), n1, n2, location, scale, df])


def _score(rows, **options):
    return quietly(evidax.ttest, *rows[:3], prior=as_prior(*rows[3:]), **options)


def _named(rows):
    return dict(zip(NAMES, rows, strict=True))


def _is_plateau(rows):
    """The manual's exception: the prior falls as fast as the likelihood rises, for decades."""
    df = design(*rows[1:3])[1]
    return (df > 1e4) & (np.abs(rows[0]) > 100 * np.sqrt(df)) & (np.abs(rows[5] / df - 1) < 0.01)


def _as_jzs(rng, count):
    rows = _rows(rng, count, False)
    rows[3], rows[5] = 0, 1
    for side in ("two-sided", "greater"):
        ours = _score(rows, alternative=side, gradient=True)
        jzs = evidax.ttest(*rows[:3], prior=evidax.Cauchy(rows[4]), alternative=side, gradient=True)
        name = f"t prior with df 1, {side}"
        yield worst(name, "JZS", ours.log_bf10, jzs.log_bf10, VALUE, **_named(rows))
        slopes = (result.dlog_bf10_dscale[ours.ok] for result in (ours, jzs))
        yield worst(f"{name}, gradient", "JZS", *slopes, 1e-6, **_named(rows[:, ours.ok]))


def _halves(rng, count):
    """Cut anywhere, the Bayes factor is the mean of its halves', weighted by their prior mass."""
    found = []
    for normal, cut in zip([False, True] * 2, [0, 0, *rng.normal(size=2)], strict=True):
        rows = _rows(rng, count, normal)
        z = (cut - rows[3]) / rows[4] * [[1], [-1]]
        masses = special.log_ndtr(z) if normal else _log_student_below(z, rows[5])
        halves = [_score(rows, interval=half).log_bf10 for half in ((-INF, cut), (cut, INF))]
        whole = _score(rows, posterior=True)
        known = (masses.min(0) > -1e5) & ~_is_plateau(rows)
        parts = (masses + halves)[:, known]
        found.append([whole.log_bf10[known], np.logaddexp(*parts), *rows[:, known]])
        if cut == 0:
            sharp = np.abs(parts).max(0) < 1e6
            got, share = whole.probability_positive[known], special.softmax(parts, 0)[1]
            where = _named(rows[:, known][:, sharp])
            name = f"P(δ > 0), {'normal' if normal else 't'} prior"
            yield worst(name, "its halves", got[sharp], share[sharp], PROBABILITY, **where)
    got, expected, *rows = np.hstack(found)
    yield worst("informed log_bf10", "its halves", got, expected, VALUE, **_named(rows))


def _log_student_below(z, df):
    """NaN where it underflows. SciPy's `stdtr` loses digits near 0."""
    central = (1 + np.sign(z) * special.betainc(0.5, df / 2, z * z / (df + z * z))) / 2
    below = np.where(np.abs(z) < 1, central, special.stdtr(df, z))
    return np.log(np.where(below > 1e-290, below, np.nan))


def _steep(rng, count):
    """Where the likelihood falls steeply from δ = 0, only the prior's density there counts."""
    rows = _rows(rng, count, False)
    rows[0], rows[1] = -log_uniform(rng, 1e3, 1e30, count), log_uniform(rng, 1e9, 1e15, count)
    t, n1, n2, location, scale, df = rows
    size, freedom = design(n1, n2)
    steepness = -t * np.sqrt(size * freedom / (freedom + t * t))
    density = stats.t.logpdf(location / scale, df) - _log_student_below(location / scale, df)
    change = (df + 1) * (np.abs(location) + scale) / (df * scale**2 + location**2)
    some = (steepness > 1e9 * np.maximum(change, 1e-3)) & (df < 1e4) & np.isfinite(density)
    flat = evidax.ttest(t, n1, n2, prior=evidax.Cauchy(1e6), alternative="greater").log_bf10
    expected = (flat + np.log(np.pi * 1e6 / 2 / scale) + density)[some]
    got = _score(rows[:, some], alternative="greater").log_bf10
    name = "informed log_bf10, contradicted"
    yield worst(name, "its limit", got, expected, VALUE, **_named(rows[:, some]))


def _by_oracle(rng, count):
    verdicts, alone = Verdicts([], [], []), []
    for normal in (False, False, True):
        for options in hypotheses(rng):
            rows = _rows(rng, 4000, normal)
            level = rng.choice([0.95, 0.5, 0.999999])
            result = _score(rows, gradient=True, posterior=True, credible_level=level, **options)
            failed = np.flatnonzero((result.status == "not_computable") & ~_is_plateau(rows))
            for row in [*failed[:3], *range(count)]:
                verdicts.judge(result, row, [rows[:3, row]], rows[3:, row].tolist())
            alone.append([_score(rows[:, :16], **options).log_bf10, result.log_bf10[:16]])
    yield from verdicts.worst("informed")
    yield worst("informed log_bf10, 16 a call", "4,000 a call", *np.hstack(alone), VALUE)


def _second_derivatives(rng, count):
    """The kernel's Hessian in t, location and scale, in units of their natural steps."""
    n = spread(rng, count, (2, 500), (2, 1e5))
    scale, df = log_uniform(rng, 0.01, 10, count), log_uniform(rng, 0.5, 100, count)
    point = np.array([rng.normal(0, 4, count), rng.normal(size=count) * (df > 2), scale])
    units = np.array([np.ones(count), scale, scale])

    def value(steps):
        t, location, scale = point + steps * units
        prior = evidax.StudentT(df, scale, location)
        return evidax.kernels.ttest(t, n, prior=prior, alternative="greater")

    @jax.jit
    def derivatives(steps, direction):
        def value_and_gradient(steps):
            values, pull_back = jax.vjp(value, steps)
            return jax.numpy.vstack([values, *pull_back(np.ones(count))])

        return jax.jvp(value_and_gradient, (steps,), (direction,))

    with jax.enable_x64(True):
        for axis, name in enumerate(("t", "location", "scale")):
            unit = np.eye(3)[:, [axis]] * np.ones(count)
            got = derivatives(0 * unit, unit)[1]
            expected = slope(lambda x, unit=unit: derivatives(x * unit, unit)[0], 0, 1e-3)
            where = _named([point[0], n, 0 * n, *point[1:], df])
            quantity = f"informed kernel, first and second derivatives in {name}"
            yield worst(quantity, "differences", got.T, expected.T, 1e-6, **where)
