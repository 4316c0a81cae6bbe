"""Simulated studies that several benchmarks use."""

import numpy as np

from tests.support import log_uniform


def t_tests(studies, seed=2027):
    """t, n1 and n2: n log-uniform from 8 to 5,000, effects N(0, 0.3²), half with two groups."""
    rng = np.random.default_rng(seed)
    columns = np.empty((3, studies))
    for t, n1, n2 in (columns[:, i : i + 100_000] for i in range(0, studies, 100_000)):
        n1[:] = np.round(log_uniform(rng, 8, 5000, len(t)))
        n2[:] = n1 * rng.integers(2, size=len(t))
        size, df = np.where(n2 > 0, n1 / 2, n1), np.where(n2 > 0, 2 * n1 - 2, n1 - 1)
        t[:] = rng.normal(rng.normal(0, 0.3, len(t)) * size**0.5) / (rng.chisquare(df) / df) ** 0.5
    return tuple(columns)
