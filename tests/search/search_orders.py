"""Order tests of group means and of slopes, at every padded size.

Exact fields are held against other analyses. Simulated ones are held against quadrature, counted
draws, symmetry, and sums: a region is the union of its parts, however small it is.
"""

import math
import warnings
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

import evidax
from tests.oracles.order import brute_force, log_all_positive, orthogonal_data, zellner
from tests.search.harness import Worst, worst
from tests.support import log_uniform

TOLERANCE = 0.01
MOST_ERRORS = 8  # the bound on an error over its stated size, which has the tails of t with 7 df


def run(rng, effort):
    with warnings.catch_warnings(action="ignore", category=evidax.StatusWarning):
        yield from _exact_fields(rng, int(10_000 * effort))
        yield from _sums_of_orders(rng, effort)
        yield from _slopes(rng, effort)


def designs(rng, count, groups):
    """Half are realistic. The rest reach the limits on sizes, effects and scales."""
    wild = rng.random((count, 1)) < 0.5
    sizes = log_uniform(rng, 1, 3e4, (count, 1)) * log_uniform(rng, 1, 3e4, (count, groups))
    sizes = np.where(rng.random((count, 1)) < 0.2, sizes[:, :1], sizes)
    sizes = sizes ** rng.choice([0.03, 0.3, 1], (count, 1))
    ns = np.where(wild, sizes, np.round(log_uniform(rng, 5, 300, (count, groups))))
    is_huge = wild & (rng.random((count, 1)) < 0.5)
    effect = np.where(is_huge, log_uniform(rng, 1e-3, 1e7, (count, 1)), 2 / ns**0.5)
    means = rng.normal(size=(count, groups)) * effect
    means[::3].sort(1)
    scale = np.where(wild[:, 0], log_uniform(rng, 1e-6, 1e6, count), rng.uniform(0.1, 2.2, count))
    return {"means": means, "sds": rng.uniform(0.7, 1.4, ns.shape), "ns": ns, "scale": scale}


def _exact_fields(rng, count):
    study = designs(rng, count, 2)
    (means, sds, ns, scale), (n1, n2) = study.values(), study["ns"].T
    got = evidax.order_test(hypothesis="m1 > m2", gradient=True, **study)
    variance = ((ns - 1) * sds**2).sum(1) / (n1 + n2 - 2)
    t = (means[:, 0] - means[:, 1]) / np.sqrt(variance * (1 / n1 + 1 / n2))
    prior = evidax.Cauchy(scale * 2**0.5)
    greater, less, both = (
        evidax.ttest(t, n1, n2, alternative=side, prior=prior, gradient=True)
        for side in ("greater", "less", "two-sided")
    )
    kept = both.status == "ok"  # the t test's domain is narrower
    slopes = [result.dlog_bf10_dscale * 2**0.5 for result in (greater, less, both)]
    for name, exact, bound in (
        ("log_posterior_probability", greater.log_bf10 - both.log_bf10 - math.log(2), 1e-8),
        ("log_bf_rc", greater.log_bf10 - less.log_bf10, 1e-8),
        ("dlog_bf_rc_dscale", slopes[0] - slopes[1], 1e-7),
    ):
        unit = scale if name.startswith("d") else np.ones(count)
        # Where log_bf_e0 is huge, the reference is a difference that has lost its digits.
        usable = kept & (np.abs(both.log_bf10) < 1e6 * np.maximum(1, np.abs(exact * unit)))
        pair = ((values * unit)[usable] for values in (getattr(got, name), exact))
        yield worst(f"one inequality, {name}", "ttest", *pair, bound, **_rows(study, usable))

    found = {"log_bf_e0": [], "dlog_bf_e0_dscale": []}
    for groups in (2, 3, 4, 5, 7, 9, 13, 20):
        study = designs(rng, count // groups, groups)
        study["ns"][::5, 2:] *= rng.random(groups - 2) < 0.7
        study["ns"][:, 0] += 1e-3
        got = evidax.order_test(hypothesis="m1 > m2", gradient=True, **study)
        exact = evidax.anova(gradient=True, **study)
        for name, bound in zip(found, (1e-9, 1e-7), strict=True):
            pair = getattr(got, name), getattr(exact, name.replace("_e0", "10"))
            found[name].append(worst(f"{name}, 2 to 20 groups", "anova", *pair, bound, **study))
    for each in found.values():
        yield replace(max(each, key=lambda w: w.error), cases=sum(w.cases for w in each))


def _sums_of_orders(rng, effort):
    for groups, count in ((3, 3000), (4, 3000), (6, 500), (7, 250), (12, 80), (20, 10)):
        study = designs(rng, int(count * effort), groups)
        *rest, last = (f"m{k + 1}" for k in range(groups))
        # The last group takes one of these places in the order of the others.
        places = [[*rest[:k], last, *rest[k:]] for k in range(groups)]
        hypotheses = ";".join(" < ".join(order) for order in (rest, *places))
        result = evidax.order_test(hypothesis=hypotheses, gradient=True, **study)
        yield from _whole_and_parts(f"orders of {groups} groups", result, study)

    for hypotheses, groups, count in (
        ("m1 < (m2, m3) < m4; m1 < m2 < m3 < m4; m1 < m3 < m2 < m4", 4, 500),
        ("m1 = m2 < m3; m1 = m2 < m3 & m4 < m3; m1 = m2 < m3 < m4", 4, 1000),
        ("m2 > m1; m4 - m3 > m2 - m1 > 0; m4 - m3 < m2 - m1 > 0", 4, 1000),
    ):
        study = designs(rng, int(count * effort), groups)
        result = evidax.order_test(hypothesis=hypotheses, gradient=True, **study)
        yield from _whole_and_parts(hypotheses.split(";")[0], result, study)

    study = designs(rng, int(2000 * effort), 3)
    hypotheses = "m1 < m2 < m3; m1 > m2; m1 < m2 > m3"
    result = evidax.order_test(hypothesis=hypotheses, **study)
    logs, errors = result.log_posterior_probability, result.mc_error
    total, error, _ = _sum(logs[:, 1:], errors[:, 1:])
    mistakes = result.log_complement_probability[:, 0] - total
    error = np.hypot(error, result.complement_mc_error[:, 0])
    yield from _simulated("log(1 − P)", "the other regions", mistakes, error, result.status, study)


def _whole_and_parts(name, result, study):
    """The first hypothesis is the union of the others."""
    logs, errors = result.log_posterior_probability, result.mc_error
    total, error, shares = _sum(logs[:, 1:], errors[:, 1:])
    mistakes, error = total - logs[:, 0], np.hypot(error, errors[:, 0])
    yield from _simulated(f"log P, {name}", "its parts", mistakes, error, result.status, study)
    slopes = result.dlog_posterior_probability_dscale * study["scale"][:, None]
    summed = (shares * slopes[:, 1:]).sum(1)
    yield worst(f"d log P / d log scale, {name}", "its parts", summed, slopes[:, 0], 0.2, **study)


def _slopes(rng, effort):
    mistakes, errors, statuses, inputs = [], [], [], []
    for predictors in (2, 3, 4, 6, 11, 12, 20, 40):
        hypothesis = f"({', '.join(f'x{k + 1}' for k in range(predictors))}) > 0"
        for _ in range(math.ceil(effort * 60 / predictors)):
            n = predictors + 1 + int(log_uniform(rng, 1, 2000))
            t = rng.normal(rng.normal(), 1, predictors) * log_uniform(rng, 0.1, 1e3)
            scale = log_uniform(rng, 1e-4, 1e3)
            result = evidax.order_regression(*orthogonal_data(t, n, rng), hypothesis, scale=scale)
            exact = log_all_positive(t, n - 1, n, scale) + predictors * math.log(2)
            mistakes.append(result.log_bf_re - exact)
            errors.append(result.mc_error)
            statuses.append(result.status)
            inputs.append((t, n, scale))
    study = dict(zip(("t", "n", "scale"), zip(*inputs, strict=True), strict=True))
    found = map(np.array, (mistakes, errors, statuses))
    yield from _simulated("log_bf_re, 2 to 40 positive slopes", "quadrature", *found, study)

    count = int(150 * effort)
    units = log_uniform(rng, 1e-3, 1e3, (count, 1, 6))
    shared = rng.normal(size=(count, 50, 1)) * log_uniform(rng, 0.1, 100, (count, 1, 1))
    x = rng.normal(size=(count, 50, 6)) + shared
    y = (x * rng.normal(0, 0.3, (count, 1, 6))).sum(-1) + rng.normal(size=(count, 50))
    whole = "x1 > x2 > x3 > x4 > x5"
    hypotheses = f"{whole}; {whole} > x6; {whole} < x6"
    result = evidax.order_regression(y, x * units, hypotheses, coefficients="raw", gradient=True)
    study = {"units": units[:, 0], "scale": np.full(count, 2**0.5 / 4)}
    yield from _whole_and_parts("raw slopes in units up to 1e6 apart", result, study)

    rows, pairs = np.eye(9)[:4] - np.eye(9, k=2)[:4], []
    for _ in range(math.ceil(5 * effort)):
        x = rng.normal(size=(60, 9)) + rng.normal(size=(60, 1))
        y = x @ np.linspace(0.4, -0.4, 9) + rng.normal(size=60)
        result = evidax.order_regression(y, x, "x1 > x3 > x5 & x2 > x4 > x6", coefficients="raw")
        log_bf, posterior, prior = brute_force(y, x, zellner(x), 2**0.5 / 4, rows, 1_000_000)
        pairs.append((result.log_bf_r0 - log_bf, np.log(posterior / prior)))
    yield worst("log_bf_r0, 9 correlated slopes", "counted draws", *np.transpose(pairs), 0.04)


def _sum(logs, errors):
    """The log of a sum of estimates, its standard error, and each one's share."""
    total = logsumexp(logs, axis=1)
    shares = np.exp(logs - total[:, None])
    return total, np.linalg.norm(shares * errors, axis=1) + 1e-13 * np.abs(total), shares


def _simulated(quantity, reference, mistakes, errors, status, study):
    """A row with a status has no excuse: it counts as infinitely wrong."""
    mistakes, zeros = np.where(status == "ok", mistakes, np.nan), np.zeros(len(mistakes))
    ratios = mistakes / (errors + 1e-9)  # the stated error leaves out rounding

    def root_mean_square(name, values, bound):
        size = np.sqrt(np.nanmean(values**2))
        return Worst(f"{name}, root mean square", reference, len(values), size, bound, {})

    yield root_mean_square(quantity, mistakes, TOLERANCE)
    yield worst(quantity, reference, mistakes, zeros, 6 * TOLERANCE, **study)
    yield root_mean_square("the same over its stated error", ratios, 1.25)
    yield worst("the same over its stated error", reference, ratios, zeros, MOST_ERRORS, **study)


def _rows(study, kept):
    return {name: values[kept] for name, values in study.items()}
