"""Analyses beside what a Python or R user would write for them, on the load run's studies."""

import numpy as np
from scipy import special, stats

import evidax
from tests.benchmarks.harness import compare, measure, measure_in_r
from tests.load.studies import MAKERS, call_with

LOOPED = 200
SCALES = np.geomspace(0.01, 2, 12).tolist()
SLOPES_IN_R = """
d <- data.frame(y = y[i, ], a = as.vector(scale(a[i, ])), b = as.vector(scale(b[i, ])))
draws <- posterior(lmBF(y ~ a + b, d), iterations = 10000)
log(mean(draws[, "a"] > draws[, "b"]))
"""


def looped(tool, function):
    def timed(columns):
        lists = (c[:LOOPED].tolist() if c.ndim == 1 else c[:LOOPED] for c in columns)
        rows = list(zip(*lists, strict=True))
        return measure(lambda: [function(*row) for row in rows], len(rows), tool)

    return timed


def on_arrays(tool, function):
    return lambda columns: measure(lambda: function(*columns), len(columns[0]), tool)


def log_binomial(k, n, null):
    return special.betaln(k + 1, n - k + 1) - k * np.log(null) - (n - k) * np.log1p(-null)


def eliminate_by_p_value(y, x):
    design = np.c_[np.ones(len(y)), x]
    while (df := len(y) - design.shape[1]) < len(y) - 1:
        slopes, (residual,), *_ = np.linalg.lstsq(design, y)
        f = (slopes**2 / np.diag(np.linalg.inv(design.T @ design)) * df / residual)[1:]
        if special.fdtrc(1, df, f.min()) < 0.05:
            break
        design = np.delete(design, f.argmin() + 1, 1)
    return design.shape[1]


def slopes_in_r(columns):
    y, x = (column[:40] for column in columns)
    return measure_in_r(SLOPES_IN_R, y=y, a=x[..., 0], b=x[..., 1])


def run():
    from pingouin import bayesfactor_binom, bayesfactor_pearson, bayesfactor_ttest

    def curve(t, n):
        return [bayesfactor_ttest(t, n, r=scale) for scale in SCALES]

    def t_and_p(t, n):
        return bayesfactor_ttest(t, n), 2 * special.stdtr(n - 1, -abs(t))

    def count_and_p(k, n, null):
        return log_binomial(k, n, null), stats.binomtest(k, n, null).pvalue

    for name, studies, baseline in (
        ("correlation", 10**6, looped("pingouin", bayesfactor_pearson)),
        ("binomial", 10**6, looped("pingouin", bayesfactor_binom)),
        ("binomial", 10**6, on_arrays("SciPy's betaln", log_binomial)),
        ("restrict", 10**6, on_arrays("NumPy, unchecked", lambda bf, p: np.log(bf * p / 0.5))),
        ("order_regression", 10**5, slopes_in_r),
        ("lr_elimination", 10**5, looped("a NumPy loop", eliminate_by_p_value)),
        ("compare_ttest", 10**6, looped("pingouin and SciPy, no ratio", t_and_p)),
        ("compare_binomial", 10**6, looped("SciPy, no ratio", count_and_p)),
        ("sensitivity", 10**5, looped("pingouin, the curve alone", curve)),
    ):
        columns = MAKERS[name][0](np.random.default_rng(2027), studies)
        ours = measure(lambda n=name, c=columns: call_with(getattr(evidax, n), n, c), studies)
        yield from compare(name, ours, baseline(columns), lambda values: None)
