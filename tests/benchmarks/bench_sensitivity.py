"""A full sensitivity summary of many two-sided t tests."""

import numpy as np
from scipy import optimize

import evidax
from tests.benchmarks.harness import measure, rate_line
from tests.benchmarks.workloads import t_tests
from tests.oracles.jzs import log_bf_and_gradient
from tests.support import error

STUDIES, CHECKED = 100_000, 50


def largest_log_bf(t, n1, n2):
    def loss(log_scale):
        return -log_bf_and_gradient(t, n1, n2, np.exp(log_scale))[0]

    edges = np.log([0.01, 2])
    return -min(optimize.minimize_scalar(loss, bounds=edges).fun, *map(loss, edges))


def run():
    columns = t_tests(STUDIES)
    timing = measure(lambda: evidax.sensitivity(evidax.ttest, *columns).log_bf_max, STUDIES)
    exact = [largest_log_bf(*row) for row in np.transpose(columns)[:CHECKED]]
    yield rate_line("sensitivity, t test", timing, error(timing.values[:CHECKED], exact), 100_000)
