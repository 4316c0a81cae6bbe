"""Whole runs of the command line, with a warm compilation cache."""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.harness import Line, rscript, run_process

EVIDAX = Path(sys.executable).with_name("evidax")

WRITE_FILES = """
import pyarrow as pa, pyarrow.csv, pyarrow.parquet
from tests.benchmarks.workloads import t_tests
t, n1, n2 = t_tests(10_000_000)
table = pa.table({"t": t.round(3), "n1": n1.astype(int), "n2": n2.astype(int)})
pyarrow.parquet.write_table(table, "%(folder)s/large.parquet")
pyarrow.csv.write_csv(table, "%(folder)s/large.csv")
pyarrow.csv.write_csv(table[:604], "%(folder)s/small.csv")
"""
IN_R = """
library(BayesFactor); d <- read.csv("small.csv")
d$log_bf10 <- mapply(function(t, n1, n2) ttest.tstat(t, n1, n2)$bf, d$t, d$n1, d$n2)
write.csv(d, "r.csv")
"""


def whole_process(command, folder, runs=3):
    """The median seconds and the peak megabytes, after a run that fills the caches."""
    _, *timed = (run_process(command, folder) for _ in range(runs + 1))
    return statistics.median(run.seconds for run in timed), max(run.megabytes for run in timed)


def run():
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-c", WRITE_FILES % {"folder": folder}], check=True)
        seconds, _ = whole_process([EVIDAX, "--help"], folder)
        yield Line("--help", "evidax", f"{seconds:.2f} s", None, "0.3 s", seconds <= 0.3)

        ours, _ = whole_process([EVIDAX, "ttest", "small.csv", "-o", "out.csv"], folder)
        if r := rscript():
            theirs, _ = whole_process([r, "-e", IN_R.strip()], folder)
            yield Line("604-row CSV", "BayesFactor", f"{theirs:.2f} s")
            yield Line("604-row CSV", "evidax", f"{ours:.2f} s", None, "half", ours <= theirs / 2)
        else:
            yield Line("604-row CSV", "evidax", f"{ours:.2f} s")

        for kind, target in (("parquet", 3.5), ("csv", 7)):
            command = [EVIDAX, "ttest", f"large.{kind}", "-o", f"out.{kind}"]
            seconds, megabytes = whole_process(command, folder)
            figure, met = (
                f"{seconds:.1f} s, {megabytes:.0f} MB",
                seconds <= target and megabytes < 1e3,
            )
            yield Line(f"10 M-row {kind}", "evidax", figure, None, f"{target} s, 1 GB", met)
