"""Time every analysis through every interface: `python -m tests.benchmarks.matrix ttest`.

The first call is that of a new process with nothing compiled, the import of JAX included.
"""

import argparse
import functools
import json
import os
import sys
import tempfile
from typing import NamedTuple

from evidax import analyses
from evidax_service import Client
from tests.benchmarks.harness import run_process
from tests.benchmarks.matrix import calls
from tests.benchmarks.matrix.tables import command_for
from tests.load.studies import call_with
from tests.service.servers import Server

_MOST_ROWS = 1_000_000
_HEADERS = (
    *("analysis", "first call", "one study, ms: arrays; frame; gRPC", "large batch"),
    *("arrays", "frame", "gRPC", "command", "peak MB: arrays; command"),
)


class Timing(NamedTuple):
    cold: float
    warm: float
    megabytes: float


def in_python(way, name, rows):
    process = run_process([sys.executable, "-m", calls.__name__, way, name, str(rows)])
    return Timing(*json.loads(process.output), process.megabytes)


def command_line(name, rows, folder):
    arguments = command_for(name, calls.studies(name, rows), folder)
    cold, warm = (run_process(arguments, folder) for _ in range(2))
    return Timing(cold.seconds, warm.seconds, warm.megabytes)


def over_grpc(name, sizes):
    with (
        Server("--analyses", name, environment={"EVIDAX_CACHE": os.environ["EVIDAX_CACHE"]}) as own,
        Client(own.address) as client,
    ):
        call = functools.partial(call_with, getattr(client, name), name)
        return [
            calls.cold_and_warm(functools.partial(call, calls.studies(name, rows)))[1]
            for rows in sizes
        ]


def cells_of(name, seconds, folder):
    """For one study, and for as many as take about `seconds` from arrays."""
    one, some = (in_python("library", name, rows) for rows in (1, 1000))
    each = max(some.warm - one.warm, 1e-6) / 1000
    rows = int(float(f"{min(seconds / each, _MOST_ROWS):.1g}"))
    many, command = in_python("library", name, rows), command_line(name, rows, folder)
    frames = [in_python("frame", name, size).warm for size in (1, rows)]
    served = over_grpc(name, (1, rows))
    return (
        f"`{name}`",
        f"{one.cold:.1f} s",
        "; ".join(_rounded(1e3 * own) for own in (one.warm, frames[0], served[0])),
        f"{rows:,}",
        *(f"{_rounded(own)} s" for own in (many.warm, frames[1], served[1], command.warm)),
        f"{many.megabytes:,.0f}; {command.megabytes:,.0f}",
    )


def _rounded(value):
    return f"{float(f'{value:.2g}'):g}"


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("names", nargs="*", default=list(analyses.ANALYSES))
parser.add_argument("--seconds", type=float, default=2, help="for the large batch")
arguments = parser.parse_args()
print("|", " | ".join(_HEADERS), "|\n" + "| --- " * len(_HEADERS) + "|")
for name in arguments.names:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EVIDAX_CACHE"] = folder
        print("|", " | ".join(cells_of(name, arguments.seconds, folder)), "|", flush=True)
