"""One data set in a new process, on the second run, beside starting JAX and beside R."""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from evidax import analyses
from tests.benchmarks.harness import Line, rscript
from tests.benchmarks.matrix.calls import studies
from tests.benchmarks.matrix.tables import command_for
from tests.load.studies import call_with
from tests.service.servers import EVIDAX

JAX = [sys.executable, "-c", "import jax; jax.devices()"]
SCRIPT = """
import pickle, evidax
arguments, options = pickle.load(open("call", "rb"))
print(evidax.%s(*arguments, **options))
"""
REPORTS = {"ttest": "t_tests.csv", "meta": "effects.csv", "robust-meta": "small_studies.csv"}
IN_R = {
    "order_test": (
        "BayesFactor",
        "d <- data.frame(y = rnorm(90), g = gl(3, 30)); bf <- anovaBF(y ~ g, d)\n"
        "s <- posterior(bf, iterations = 10000); mean(s[, 2] < s[, 3] & s[, 3] < s[, 4])",
    ),
    "meta_analysis": ("metafor", "rma(c(.4, .1, .3, .2, .5), sei = c(.2, .1, .2, .3, .2))"),
}
_TURNS = 3


def seconds_in_turns(commands, folder):
    """Each command's median. They take turns, after a first run that compiles."""

    def seconds(command):
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return time.perf_counter() - start

    _, *turns = ([seconds(command) for command in commands] for _ in range(_TURNS + 1))
    return [statistics.median(own) for own in zip(*turns, strict=True)]


def run():
    with tempfile.TemporaryDirectory() as folder:
        for name in os.environ.get("ANALYSES", "").split() or analyses.ANALYSES:
            yield from _one(name, folder)
        for command, file in REPORTS.items():
            path = Path("docs/examples/data", file).absolute()
            (seconds,) = seconds_in_turns([[*EVIDAX, command, path, "--report", "r.html"]], folder)
            yield Line(
                f"{command} --report", "evidax", f"{seconds:.2f} s", None, "2 s", seconds <= 2
            )


def _one(name, folder):
    columns = studies(name, 1)
    call = call_with(lambda *arguments, **options: (arguments, options), name, columns)
    Path(folder, "call").write_bytes(pickle.dumps(call))
    commands = {
        "JAX": JAX,
        "script": [sys.executable, "-c", SCRIPT % name],
        "command": [own for own in command_for(name, columns, folder) if own != "--no-posterior"],
    }
    package, code = IN_R.get(name, (None, ""))
    if package and (r := rscript(package)):
        commands[package] = [r, "-e", f"library({package}); " + code.replace("\n", "; ")]
    times = dict(zip(commands, seconds_in_turns(commands.values(), folder), strict=True))
    jax = times.pop("JAX")
    for way, seconds in times.items():
        figure = f"{seconds:.2f} s, {seconds / jax:.2f}× JAX"
        target = () if way == package else ("1.75×", seconds <= 1.75 * jax)
        yield Line(name, way, figure, None, *target)
