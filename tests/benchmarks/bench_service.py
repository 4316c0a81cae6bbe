"""The t test through a real server, beside the same call in this process."""

import numpy as np

import evidax
from evidax.analyses.ttests.scoring import jzs
from evidax_service import Client
from tests.benchmarks.harness import Line, measure, rate_line, time_ratio
from tests.benchmarks.workloads import t_tests
from tests.service.servers import Server
from tests.support import error

ROWS = 100_000


def run():
    columns = t_tests(ROWS, seed=1)
    local = measure(lambda: evidax.ttest(*columns).log_bf10, ROWS, "in this process")
    with Server("--analyses", "ttest") as server, Client(server.address) as client:
        server.wait_for("serving")
        remote = measure(lambda: client.ttest(*columns).log_bf10, ROWS, "gRPC")
        one = measure(lambda: client.ttest(2.0, 20), 1, "gRPC")
        share = time_ratio(lambda: evidax.ttest(*columns), lambda: client.ttest(*columns), 100)
    case = f"t test, {ROWS:,} a request"
    yield rate_line(case, local)
    yield rate_line(case, remote, error(remote.values, local.values), 3e6)
    yield Line(case, "gRPC", f"{share:.2f} of the in-process rate", None, "⅓", share >= 1 / 3)

    # Merging small requests could save no more than the kernel's own call.
    rows = [column[:1] for column in (*columns, np.ones(1))]
    kernel = measure(lambda: jzs.bayes_factor_fields(rows, 0, False), 1)
    figure = f"{1e6 / one.rate:.0f} µs, of which the kernel takes {1e6 / kernel.rate:.0f} µs"
    yield Line("t test, 1 a request", "gRPC", figure)
