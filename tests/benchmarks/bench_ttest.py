"""The default t test beside pingouin and BayesFactor."""

import functools
import sys

import jax
import numpy as np

import evidax
from evidax.analyses.ttests.kernels import jzs_quick
from tests.benchmarks.harness import (
    Line,
    compare,
    measure,
    measure_in_r,
    rate_line,
    run_process,
    time_ratio,
)
from tests.benchmarks.workloads import t_tests
from tests.oracles.jzs import log_bf_and_gradient
from tests.support import error

STUDIES, PEER_STUDIES = 1_000_000, 2000

MEMORY_SCRIPT = """
import evidax
from tests.benchmarks.workloads import t_tests
columns = t_tests(10_000_000)
result = evidax.ttest(*columns, gradient=True)
arrays = sum(a.nbytes for a in (*columns, result.log_bf10, result.dlog_bf10_dscale))
print(arrays)
"""


def run():
    import pingouin

    columns = t_tests(STUDIES)
    t, n1, n2 = few = [column[:PEER_STUDIES] for column in columns]

    def error_for(sign):
        exact = [log_bf_and_gradient(*row, 2**-0.5, sign)[0] for row in np.transpose(few)]
        return lambda values: error(values[: len(exact)], exact[: len(values)])

    # Its integrand is plain Python, which NumPy's scalars would slow severalfold.
    numbers = [(a, int(b), int(c) or None) for a, b, c in np.transpose(few).tolist()]

    def with_pingouin(study):
        try:
            return pingouin.bayesfactor_ttest(*study, r=2**-0.5)
        except ZeroDivisionError:  # where the Bayes factor overflows
            return np.nan

    def loop():
        return np.log(list(map(with_pingouin, numbers)))

    def ours(rows=STUDIES, **options):
        some = [column[:rows] for column in columns]
        return measure(lambda: evidax.ttest(*some, **options).log_bf10, rows)

    error_of = error_for(0)
    peer = measure(loop, len(t), "pingouin")
    two_sided, one_sided = ours(), ours(alternative="greater")
    yield from compare("t test, two-sided", two_sided, peer, error_of, 1500)
    in_r = "ttest.tstat(t[i], n1[i], n2[i], nullInterval = {})$bf"
    peer_in_r = measure_in_r(in_r.format("NULL"), t=t, n1=n1, n2=n2)
    yield from compare("t test, two-sided", two_sided, peer_in_r, error_of)
    peer_in_r = measure_in_r(in_r.format("c(0, Inf)"), t=t, n1=n1, n2=n2)
    yield from compare("t test, one-sided", one_sided, peer_in_r, error_for(1), 7000)
    yield rate_line("t test, one-sided", one_sided, at_least=12e6)
    yield compare("t test, 1,000 a call", ours(1000), peer, error_of)[-1]

    def singly():
        return [evidax.ttest(*study).log_bf10 for study in numbers]

    alone, ratio = measure(singly, len(t)), time_ratio(loop, singly)
    figure = f"{alone.rate:,.0f}/s, {ratio:.2f}× pingouin"
    yield Line("t test, one a call", "evidax", figure, error_of(alone.values), "1×", ratio >= 1)
    yield from _arithmetic(two_sided)

    for side in ("two-sided", "greater"):
        call = functools.partial(evidax.ttest, *columns, alternative=side)
        ratio = time_ratio(functools.partial(call, gradient=True), call)
        case = f"t test, {side}, with gradient"
        yield Line(case, "evidax", f"{ratio:.2f}× the time", None, "1.2×", ratio <= 1.2)

    process = run_process([sys.executable, "-c", MEMORY_SCRIPT])
    extra = process.megabytes - int(process.output) / 1e6
    figure = f"{extra:.0f} MB beyond inputs and outputs"
    yield Line("t test, 10 M studies", "evidax", figure, None, "500 MB", extra <= 500)


def _arithmetic(whole_call):
    """The quick rule's operations a second, beside those of a large matrix product."""
    with jax.enable_x64(True):
        quick = jax.jit(lambda *row: jzs_quick.log_bayes_factor(*row, None)[0])
        operations = quick.lower(*[1.0] * 4).cost_analysis()["flops"]
    matrix = np.random.default_rng(0).random((3000, 3000))
    limit = measure(lambda: matrix @ matrix, 2 * len(matrix) ** 3).rate
    yield Line("float64 matrix product", "NumPy", f"{limit / 1e9:.0f} GFLOP/s")
    done = operations * whole_call.rate
    figure = f"{operations:.0f} operations a study, {done / 1e9:.0f} GFLOP/s, {done / limit:.0%}"
    yield Line("t test, two-sided", "evidax", figure)
