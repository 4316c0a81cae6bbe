"""Time the calls of one interface. As a script, it does so in a process of their own."""

import json
import statistics
import sys
import time
import warnings

import numpy as np

from tests.benchmarks.matrix.tables import table_of
from tests.load.studies import MAKERS, call_with

_SEED = 808


def studies(name, rows):
    return MAKERS[name][0](np.random.default_rng(_SEED), rows)


def seconds_of(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def cold_and_warm(call):
    """The seconds of the first call, and the median of those that fit in the next half second."""
    cold, warm = seconds_of(call), []
    while sum(warm) < 0.5:
        warm.append(seconds_of(call))
    return cold, statistics.median(warm)


def library(name, rows):
    import evidax

    columns = studies(name, rows)
    return lambda: call_with(getattr(evidax, name), name, columns)


def frame(name, rows):
    import pandas as pd

    import evidax.tables

    table, options = table_of(name, studies(name, rows))
    table = pd.DataFrame(table)
    warnings.simplefilter("ignore", evidax.tables.TableNote)
    return lambda: evidax.tables.score(table, name, **options)


if __name__ == "__main__":
    way, name, rows = globals()[sys.argv[1]], sys.argv[2], int(sys.argv[3])
    print(json.dumps(cold_and_warm(way(name, rows))))
