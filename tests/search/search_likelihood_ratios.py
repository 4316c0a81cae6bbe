"""Posterior likelihood ratios, their quantiles, gradients and simulation, and the comparisons."""

import functools

import jax
import mpmath as mp
import numpy as np

import evidax
from evidax import kernels
from evidax.analyses.likelihood_ratios.kernels.normal_deviance import chi_square_statistic
from evidax.numerics import beta
from tests.oracles import likelihood_ratio as oracle
from tests.search.harness import worst
from tests.support import log_uniform

# k = 1 is the seam between the two signs of the deviance.
KS = np.array(
    [1e-300, 1e-40, 1e-4, 0.1, 0.9, 1 - 1e-5, 1 - 1e-12, 1, 1 + 1e-9, 1.01, 3, 1e6, 1e300]
)
LEVELS = np.array([1e-6, 0.025, 0.5, 0.9, 1 - 1e-6])
BOUND = 1e-9
TRACED_ROWS = 5000
# Beyond this df, rounding W to float64 moves it by more than the bound in standard deviations.
LARGE_DF, LARGE_DF_BOUND = 1e11, 1e-7


def mixed(rng, *choices):
    """For each row, its entry in one of the choices."""
    choices = np.array(np.broadcast_arrays(*choices))
    return choices[rng.integers(len(choices), size=choices.shape[1]), np.arange(choices.shape[1])]


def regressions(rng, n, most, dfs=(1, LARGE_DF)):
    """F, dimension, df and k, with many rows where D's bulk is at the threshold: a seam."""
    k, least = rng.choice(KS, n), min(most, 2)
    dimension = np.round(mixed(rng, log_uniform(rng, least, most, n), rng.choice([least, most], n)))
    few = dfs[0] * np.round(log_uniform(rng, 1, 100, n))
    df = mixed(rng, log_uniform(rng, *dfs, n), few, rng.choice(dfs, n))
    central = np.abs(1 - 2 * np.log(k) / dimension) * np.exp(
        rng.normal(0, 3, n) * np.sqrt(1 / df + dimension / (dimension + 2 * abs(np.log(k))) ** 2)
    )
    extreme = log_uniform(rng, 1e-40, 1e60, n)
    return mixed(rng, central, central, log_uniform(rng, 1e-3, 1e4, n), extreme), dimension, df, k


def counts(rng, n):
    """Successes, trials, null, the prior's shapes and k."""
    trials = np.round(mixed(rng, log_uniform(rng, 1, 300, n), log_uniform(rng, 1, 1e12, n)))
    small = log_uniform(rng, 1e-30, 0.5, n)
    null = mixed(rng, rng.uniform(0, 1, n), 0.5, small, 1 - np.maximum(small, 2e-16))
    near = trials * null + rng.normal(0, 3, n) * np.sqrt(trials * null * (1 - null))
    edge = rng.integers(0, 3, n)
    successes = mixed(rng, near, near, edge, trials - edge, rng.uniform(0, trials))
    # Shapes on both sides of ½ take different numbers of nodes.
    a, b = (
        mixed(rng, 1, rng.choice([1e-3, 0.499, 0.5], n), log_uniform(rng, 1e-3, 1e6, n))
        for _ in "ab"
    )
    return np.clip(successes.round(), 0, trials), trials, null, a, b, rng.choice(KS, n)


def score_regression(f, dimension, df, k, **options):
    if np.all(dimension == 1):
        return evidax.lr_normal(f**0.5, df, k, **options)
    return evidax.lr_regression(f, dimension, df, k, **options)


def score_counts(successes, trials, null, a, b, k, module=evidax, **options):
    return module.lr_binomial(successes, trials, null, k, prior=evidax.Beta(a, b), **options)


def at_own_k(score, *columns, **options):
    """The fields by k, for rows that each have their own k as the last column."""
    *data, k = columns
    fields = {}
    for value in np.unique(k):
        rows = k == value
        for name, values in score(*(c[rows] for c in data), value, **options).values().items():
            fields.setdefault(name, np.empty(len(k)))[rows] = values
    return fields


def compare_tails(name, fields, log_above, bound, **inputs):
    got = np.c_[fields["log_probability_above"], fields["probability_below"]]
    exact = np.c_[log_above, -np.expm1(log_above)]
    return worst(f"{name}: probabilities", "oracle", got, exact, bound, **inputs)


def compare_quantiles(name, result, checked, log_lower_at, bound=BOUND, **inputs):
    """All quantiles must be in order. The oracle judges one of each of the first rows'."""
    found = result.deviance_quantiles
    ordered = np.fmax.accumulate(found, 1)
    yield worst(f"{name}: quantiles", "monotony", found, ordered, BOUND, **inputs)
    got = np.c_[found, -2 * result.log_lr_quantiles][:checked]
    levels, exact = np.r_[LEVELS, 1 - LEVELS], got.copy()
    for row in range(checked):
        column = row % len(levels)
        found, level = got[row, column], levels[column]
        exact[row, column] = _true_quantile(functools.partial(log_lower_at, row), level, found)
    yield worst(f"{name}: quantiles", "oracle", got, exact, bound, **inputs)


def _true_quantile(log_lower_at, level, found):
    """The end of the narrowest bracket, of widths in steps of √10, that holds the quantile."""
    side = 1 if log_lower_at(found) < np.log(level) else -1
    for width in np.geomspace(1e-12, 1e-3, 19):
        end = found + side * width * max(1, abs(found))
        if side * (log_lower_at(end) - np.log(level)) >= 0:
            return end
    return np.nan


def compare_slopes(name, score, log_above, inputs, steps):
    """Derivatives of log Pr[LR ≥ k] in the logs of the inputs that have steps.

    Those of all rows must be finite, and the first rows have a step for central differences.
    """
    columns = tuple(inputs.values())
    moving = tuple(list(inputs).index(column) for column in steps)

    def one(*row):
        return score(*row).log_probability_above

    with jax.enable_x64(True):
        values, slopes = jax.jit(jax.vmap(jax.value_and_grad(one, moving)))(*columns)
    rows = np.transpose(columns)
    slopes = np.transpose(slopes) * rows[:, moving]
    yield worst(f"{name}: gradient", "finiteness", 0 * slopes, np.zeros(slopes.shape), 0, **inputs)

    def difference(row, column, step):
        before, value, after = row[:column], row[column], row[column + 1 :]
        points = [log_above(*before, value + value * j * step, *after) for j in (-2, -1, 1, 2)]
        return np.dot(points, [1, -8, 8, -1]) / (12 * step)

    with mp.workdps(oracle.DIGITS):
        exact = [
            [log_above(*row), *(difference(row, *pair) for pair in zip(moving, own, strict=True))]
            for row, *own in zip(rows, *steps.values(), strict=False)
        ]
    got = np.c_[values, slopes][: len(exact)]
    yield worst(f"{name}: gradient", "oracle", got, exact, 1e-6, **inputs)


def regression_oracle(f, dimension, df, k):
    return oracle.regression_log_above(f * dimension, df, dimension, k)


def search_regressions(rng, effort, name, most):
    for label, dfs, bound, n in (
        (name, (1, LARGE_DF), BOUND, int(600 * effort)),
        (f"{name}, df over 1e11", (LARGE_DF, 1e15), LARGE_DF_BOUND, int(120 * effort)),
    ):
        f, dimension, df, k = columns = regressions(rng, n, most, dfs)
        inputs = {"f": f, "dimension": dimension, "df": df}
        exact = [regression_oracle(*row) for row in np.transpose(columns)]
        fields = at_own_k(score_regression, *columns)
        yield compare_tails(label, fields, exact, bound, **inputs, k=k)

        def log_lower(i, deviance, rows=(f * dimension, df, dimension)):
            return oracle.regression_log_tails(*(column[i] for column in rows), deviance)[0]

        result = score_regression(f, dimension, df, 1, quantiles=LEVELS)
        yield from compare_quantiles(label, result, n // 6, log_lower, bound, **inputs)

    # At k = 1 the tail is the p value, which the beta distribution gives by another method.
    f, dimension, df, k = regressions(rng, int(100_000 * effort), most)
    result = score_regression(f, dimension, df, KS)
    with jax.enable_x64(True):
        log_p = jax.jit(beta.log_tails)(np.log(f * dimension / df), dimension / 2, df / 2).upper
    inputs = {"f": f, "dimension": dimension, "df": df}
    got = result.log_probability_above[:, KS == 1][:, 0]
    yield worst(f"{name}: k = 1", "p value", got, log_p, BOUND, **inputs)
    yield monotone(name, result, **inputs)

    f, dimension, df, k = regressions(rng, TRACED_ROWS, most, (1, 1e15))
    checked = int(30 * effort)
    # Differences need room, and would be lost to rounding at a larger df.
    f[:checked], _, df[:checked], _ = regressions(rng, checked, most, (1.1, 1e6))
    k[:checked] = log_uniform(rng, 1e-4, 1e2, checked)
    f[-500:] = 0
    steps = dict.fromkeys(("df", "k"), np.full(checked, 1e-4))
    if most == 1:
        inputs, steps["t"] = {"t": f**0.5, "df": df, "k": k}, steps["k"]
        yield from compare_slopes(name, kernels.lr_normal, normal_oracle, inputs, steps)
    else:
        inputs, steps["f"] = {"f": f, "dimension": dimension, "df": df, "k": k}, steps["k"]
        yield from compare_slopes(name, kernels.lr_regression, regression_oracle, inputs, steps)


def normal_oracle(t, df, k):
    return regression_oracle(t * t, 1, df, k)


def monotone(name, result, **inputs):
    above = result.log_probability_above
    return worst(
        f"{name}: every k", "monotony", above, np.fmin.accumulate(above, 1), BOUND, **inputs
    )


def search_counts(rng, effort):
    names = "successes", "trials", "null", "a", "b", "k"
    columns = counts(rng, int(300 * effort))
    inputs, rows = dict(zip(names, columns, strict=True)), np.transpose(columns)
    exact = [float(oracle.binomial_log_above(*row)) for row in rows]
    yield compare_tails("lr_binomial", at_own_k(score_counts, *columns), exact, BOUND, **inputs)

    *data, _ = counts(rng, int(50_000 * effort))
    result, inputs = score_counts(*data, KS), dict(zip(names, data, strict=False))
    yield monotone("lr_binomial", result, **inputs)
    rows = np.transpose(data)
    alone = [score_counts(*row, KS).log_probability_above for row in rows[:500]]
    together = result.log_probability_above[: len(alone)]
    yield worst("lr_binomial: in a batch", "alone", together, alone, BOUND, **inputs)

    def log_lower(i, deviance):
        with mp.workdps(oracle.DIGITS):
            return oracle.binomial_log_above(*rows[i], mp.exp(-mp.mpf(deviance) / 2))

    result = score_counts(*rows[: int(1000 * effort)].T, 1, quantiles=LEVELS)
    yield from compare_quantiles("lr_binomial", result, int(60 * effort), log_lower, **inputs)

    inputs, checked = dict(zip(names, counts(rng, TRACED_ROWS), strict=True)), int(40 * effort)
    inputs["k"][:checked] = log_uniform(rng, 1e-4, 1e2, checked)
    steps = dict.fromkeys(("a", "k"), [mp.mpf(1e-6)] * checked)
    steps["null"] = [mp.mpf(1e-9) * (1 - null) for null in inputs["null"][:checked]]
    traced = functools.partial(score_counts, module=kernels)
    yield from compare_slopes("lr_binomial", traced, oracle.binomial_log_above, inputs, steps)


def log_gamma_tail(x, a, is_upper):
    if x <= 0:
        return 0.0 if is_upper else -np.inf
    return float(oracle.log_gamma_tails(x, a)[int(is_upper)])


def search_closed_forms(rng, effort):
    n = int(200 * effort)
    dimension = np.round(mixed(rng, log_uniform(rng, 1, 20, n), log_uniform(rng, 1, 1e9, n)))
    p, k = np.exp(-log_uniform(rng, 2e-16, 706, n)), rng.choice(KS, n)
    with jax.enable_x64(True):
        statistic = np.asarray(chi_square_statistic(p, dimension))
    inputs = {"p": p, "dimension": dimension, "k": k}
    rows = np.c_[statistic / 2, dimension / 2, np.log(k)]
    log_p = [log_gamma_tail(x, a, True) for x, a, _ in rows]
    yield worst("lr_asymptotic: statistic", "oracle", log_p, np.log(p), BOUND, **inputs)
    exact = [log_gamma_tail(x + log_k, a, True) for x, a, log_k in rows]
    fields = at_own_k(evidax.lr_asymptotic, p, dimension, k)
    yield compare_tails("lr_asymptotic", fields, exact, BOUND, **inputs)
    result = evidax.lr_asymptotic(p, dimension, quantiles=LEVELS)

    def log_lower(i, d):
        return log_gamma_tail((statistic[i] - d) / 2, dimension[i] / 2, True)

    yield from compare_quantiles("lr_asymptotic", result, n // 4, log_lower, **inputs)

    f, _, df, k = regressions(rng, n, 1)
    t = mixed(rng, f**0.5, f**0.5, log_uniform(rng, 1e-130, 1e30, n))
    other = t * mixed(rng, 0, -1, 1 + 1e-12, rng.normal(0, 1, n)).clip(-1e30 / t, 0.99e30 / t)
    mean, inputs = (t - other) * (t + other), {"t": t, "t_alternative": other, "df": df, "k": k}

    def score(t, other, df, k, **options):
        return evidax.lr_normal(t, df, k, t_alternative=other, **options)

    def log_lower(i, d):
        if mean[i] == 0:
            return 0.0 if d >= 0 else -np.inf
        return log_gamma_tail(d / mean[i] * df[i] / 2, df[i] / 2, mean[i] < 0)

    exact = [log_lower(i, -2 * np.log(k[i])) for i in range(n)]
    name = "specified alternative"
    yield compare_tails(name, at_own_k(score, t, other, df, k), exact, BOUND, **inputs)
    result = score(t, other, df, 1, quantiles=LEVELS)
    yield from compare_quantiles(name, result, n // 4, log_lower, **inputs)


def search_p_values(rng, effort):
    f, _, df, _ = regressions(rng, int(150 * effort), 1, (1, 1e15 - 1))
    t, df = f**0.5, df.round()
    exact = [oracle.log_beta_tails(np.log(r[0] / r[1]), 0.5, r[1] / 2)[1] for r in np.c_[f, df]]
    got = evidax.compare_ttest(t, df + 1).log_p_value
    yield worst("compare_ttest: log p", "oracle", got, exact, BOUND, t=t, df=df)

    @mp.workdps(oracle.DIGITS)
    def log_p(x, n, null):
        logit = mp.log(null / (1 - mp.mpf(null)))
        sides = ((x, logit), (n - x, -logit))
        tails = [oracle.log_beta_tails(s, hits, n - hits + 1)[0] for hits, s in sides if hits]
        return min(0, mp.log(2) + min(tails))

    x, n, null, *_ = counts(rng, int(150 * effort))
    got, exact = evidax.compare_binomial(x, n, null).log_p_value, list(map(log_p, x, n, null))
    yield worst("compare_binomial: log p", "oracle", got, exact, BOUND, x=x, n=n, null=null)


def search_raw_data(rng, effort):
    """Rounding the data moves F by 1e-16 over the shares of x and y that are left over."""
    studies, n, p = int(40 * effort), 12, 4
    apart, noise = (log_uniform(rng, 1e-5, 1, (studies, 1)) for _ in "xy")
    x = rng.normal(size=(studies, n, 1)) + apart[..., None] * rng.normal(size=(studies, n, p))
    y = x[..., 0] + noise * rng.normal(size=(studies, n)) + 100
    units, offsets = 2.0 ** rng.integers(-450, 450, (studies, 1, p)), [0, 1e6, 0, -3]
    x += offsets
    inputs = {"apart": apart[:, 0], "noise": noise[:, 0]}
    exact = [oracle.partial_f(y[i], x[i], [0, 1, 2, 3], [1, 3]) for i in range(studies)]
    got = evidax.lr_regression_from_data(y, x * units, tested=[1, 3]).f
    yield worst("lr_regression_from_data: F", "oracle", got, exact, 1e-8, **inputs)

    result, exact = evidax.lr_elimination(y, x * units, k=1e-300, threshold=1), []
    for i in range(studies):
        model, steps = list(range(p)), []
        while model:
            steps.append(min((oracle.partial_f(y[i], x[i], model, [j]), j) for j in model))
            model.remove(steps[-1][1])
        exact.append(steps)
    got = np.stack([result.step_f, result.step_predictor], -1)
    got = np.where(np.isnan(got) & result.ok[:, None, None], exact, got)  # after the last step
    yield worst("lr_elimination: F and order", "oracle", got, exact, 1e-8, **inputs)


def search_simulation(rng, effort):
    """The error in standard errors, of which the largest should be under 5."""
    n = int(3000 * effort)
    for name, score, columns in (
        ("lr_normal", score_regression, regressions(rng, n, 1, (1, 1e15))),
        ("lr_regression", score_regression, regressions(rng, n, 1000, (1, 1e15))),
        ("lr_binomial", score_counts, counts(rng, n)),
    ):
        exact = at_own_k(score, *columns)["probability_below"]
        found = at_own_k(score, *columns, method="monte-carlo", draws=4096)
        z = (found["probability_below"] - exact) / found["mc_error"]
        yield worst(f"{name}: Monte Carlo z", "exact", z, 0 * exact, 5, row=np.transpose(columns))


def search_both_rules(rng, effort):
    """A mean is a regression of dimension 1, for which the kernel takes the general rule."""
    f, dimension, df, k = regressions(rng, int(200_000 * effort), 1)
    with jax.enable_x64(True):
        general = jax.jit(jax.vmap(kernels.lr_regression))(f, dimension, df, k)
    fields = at_own_k(score_regression, f, dimension, df, k)
    got = np.c_[fields["probability_below"], fields["log_probability_above"]]
    yield worst(
        "lr_normal", "lr_regression", got, np.transpose(general[:2]), BOUND, f=f, df=df, k=k
    )


def run(rng, effort):
    yield from search_regressions(rng, effort, "lr_normal", 1)
    yield from search_regressions(rng, effort, "lr_regression", 1000)
    yield from search_both_rules(rng, effort)
    yield from search_counts(rng, effort)
    yield from search_closed_forms(rng, effort)
    yield from search_p_values(rng, effort)
    yield from search_raw_data(rng, effort)
    yield from search_simulation(rng, effort)
