"""The default t test beside pingouin and BayesFactor."""

import sys

import numpy as np

import evidax
from tests.benchmarks.harness import Line, compare, measure, measure_in_r, run_process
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

    def with_pingouin(rows):
        with np.errstate(all="ignore"):
            studies = zip(t[:rows], n1.astype(int), n2.astype(int), strict=False)
            factors = [
                pingouin.bayesfactor_ttest(a, b, c or None, r=2**-0.5) for a, b, c in studies
            ]
            return np.log(np.array(factors, float))

    def ours(rows=STUDIES, **options):
        some = [column[:rows] for column in columns]
        return measure(lambda: evidax.ttest(*some, **options).log_bf10, rows)

    error_of, peer = error_for(0), measure(lambda: with_pingouin(len(t)), len(t), "pingouin")
    two_sided, one_sided = ours(), ours(alternative="greater")
    yield from compare("t test, two-sided", two_sided, peer, error_of, 600)
    in_r = "ttest.tstat(t[i], n1[i], n2[i], nullInterval = {})$bf"
    peer_in_r = measure_in_r(in_r.format("NULL"), t=t, n1=n1, n2=n2)
    yield from compare("t test, two-sided", two_sided, peer_in_r, error_of)
    peer_in_r = measure_in_r(in_r.format("c(0, Inf)"), t=t, n1=n1, n2=n2)
    yield from compare("t test, one-sided", one_sided, peer_in_r, error_for(1), 7000)
    for rows in (1, 1000):
        yield compare(f"t test, {rows:,} a call", ours(rows), peer, error_of)[-1]

    for side, plain in (("two-sided", two_sided), ("greater", one_sided)):
        ratio = plain.rate / ours(alternative=side, gradient=True).rate
        case = f"t test, {side}, with gradient"
        yield Line(case, "evidax", f"{ratio:.2f}× the time", None, "1.2×", ratio <= 1.2)

    process = run_process([sys.executable, "-c", MEMORY_SCRIPT])
    extra = process.megabytes - int(process.output) / 1e6
    figure = f"{extra:.0f} MB beyond inputs and outputs"
    yield Line("t test, 10 M studies", "evidax", figure, None, "500 MB", extra <= 500)
