"""Informed, interval and meta-analytic t tests beside BayesFactor."""

import numpy as np

import evidax
from tests.benchmarks.harness import compare, measure, measure_in_r, rate_line
from tests.benchmarks.workloads import t_tests
from tests.oracles.noncentral import log_bf
from tests.support import error

STUDIES, PEER_STUDIES, CHECKED = 400_000, 200, 20
GROUP_SIZE = 20
DEFAULT_PRIOR = (0, 2**-0.5, 1)


def run():
    yield from _t_tests()
    yield from _meta_analyses()


def _judge(exact):
    return lambda values: error(values[: len(exact)], exact)


def _t_tests():
    columns = t_tests(STUDIES)
    t, n1, n2 = (column[:PEER_STUDIES] for column in columns)
    in_r = "ttest.tstat(t[i], n1[i], n2[i], nullInterval = c(-0.1, 0.1))$bf"
    peer = measure_in_r(in_r, t=t, n1=n1, n2=n2)
    inside, outside = (-0.1, 0.1), [(-np.inf, -0.1), (0.1, np.inf)]
    cases = {
        "interval": ({"interval": inside}, (DEFAULT_PRIOR, [inside])),
        "interval null": ({"null_interval": inside}, (DEFAULT_PRIOR, outside, inside)),
        "informed": ({"prior": evidax.StudentT(3, 0.102, 0.35)}, ((0.35, 0.102, 3),)),
    }
    for case, (options, model) in cases.items():
        ours = measure(lambda options=options: evidax.ttest(*columns, **options).log_bf10, STUDIES)
        error_of = _judge([log_bf([study], *model) for study in np.c_[t, n1, n2][:CHECKED]])
        lines = compare(f"t test, {case}", ours, peer, error_of, 500)
        yield from lines if case == "interval" else lines[-1:]  # the peer ran only that case


def _meta_analyses():
    groups = STUDIES // GROUP_SIZE
    rng = np.random.default_rng(2027)
    n = rng.integers(20, 200, (groups, GROUP_SIZE)).astype(float)
    t = rng.normal(rng.normal(0, 0.3, (groups, 1)) * np.sqrt(n))
    labels = np.repeat(np.arange(groups), GROUP_SIZE)
    ours = measure(lambda: evidax.meta_ttest(t.ravel(), n.ravel(), group=labels).log_bf10, groups)
    in_r = "meta.ttestBF(t[i, ], n[i, ])@bayesFactor$bf"
    peer = measure_in_r(in_r, t=t[:PEER_STUDIES], n=n[:PEER_STUDIES])
    exact = [log_bf(np.c_[t[i], n[i], 0 * n[i]], DEFAULT_PRIOR) for i in range(3)]
    yield from compare(f"meta t test, {GROUP_SIZE} studies", ours, peer, _judge(exact), 300)

    t, n = t.ravel()[:10_000], n.ravel()[:10_000]
    in_turn = measure(lambda: evidax.meta_ttest(t, n, cumulative=True, leave_one_out=True), len(t))
    yield rate_line("meta t test, cumulative and leave-one-out of 10,000", in_turn)
