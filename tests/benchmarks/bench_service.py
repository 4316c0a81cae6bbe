"""The t test through a real server, beside the same call in this process."""

import evidax
from evidax_service import Client
from tests.benchmarks.harness import Line, measure, rate_line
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
    case, share = f"t test, {ROWS:,} a request", remote.rate / local.rate
    yield rate_line(case, local)
    yield rate_line(case, remote, error(remote.values, local.values), 3e6)
    yield Line(case, "gRPC", f"{share:.2f} of the in-process rate", None, "⅓", share >= 1 / 3)
