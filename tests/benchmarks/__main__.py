"""Run the benchmarks, or those named: `python -m tests.benchmarks ttest`."""

import importlib
import sys
from importlib.metadata import version
from pathlib import Path

import jax

available = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
print(f"jax {version('jax')} on {jax.devices()[0].device_kind}\n")
print("| case | tool | measured | worst error | target |\n| --- | --- | --- | --- | --- |")
for name in sys.argv[1:] or available:
    for line in importlib.import_module(f"tests.benchmarks.bench_{name}").run():
        print(line, flush=True)
