"""Search each analysis's domain for its largest error: `python -m tests.search ttest`.

A module `search_NAME` has `run(rng, effort)`, which yields `Worst` records. Its numbers of cases
are in proportion to `effort`.
"""

import argparse
import importlib
import sys
from pathlib import Path

import numpy as np

available = sorted(p.stem.removeprefix("search_") for p in Path(__file__).parent.glob("search_*"))
parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("names", nargs="*", default=available, help=", ".join(available))
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--effort", type=float, default=1.0)
arguments = parser.parse_args()

print("| quantity | against | cases | worst error | bound | at |\n" + "| --- " * 6 + "|")
broken = False
for name in arguments.names:
    search = importlib.import_module(f"tests.search.search_{name}")
    for finding in search.run(np.random.default_rng(arguments.seed), arguments.effort):
        print(finding, flush=True)
        broken |= not finding.holds
sys.exit(broken)
