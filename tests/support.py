"""Reading the reference tables, and comparing with them."""

import json
from pathlib import Path

import numpy as np

from evidax import analyses

KNOWN_ANSWERS = [known for name in analyses.ANALYSES for known in analyses.known_answers(name)]
REFERENCE = Path(__file__).parent / "reference"


def reference_table(name):
    return np.genfromtxt(REFERENCE / name, delimiter=",", names=True, dtype=None, encoding="utf-8")


def reference_records(name):
    return [json.loads(line) for line in (REFERENCE / name).read_text().splitlines()]


def error(got, expected):
    """The largest |got − expected| / max(1, |expected|); NaN if any value is."""
    expected = np.asarray(expected)
    return np.max(np.abs(np.asarray(got) - expected) / np.maximum(1, np.abs(expected)))


def log_uniform(rng, lower, upper, size=None):
    return np.exp(rng.uniform(np.log(lower), np.log(upper), size))


def batches(rows, size):
    """Index arrays of exactly `size` entries that together cover all the rows."""
    return [np.arange(start, start + size) % rows for start in range(0, rows, size)]
