"""Order tests beside BayesFactor's `anovaBF` with 10,000 posterior draws."""

import numpy as np

import evidax
from tests.benchmarks.harness import compare, measure, measure_in_r, rate_line
from tests.support import log_uniform

STUDIES, PEER_STUDIES = 20_000, 40

IN_R = """
group <- factor(rep(seq_along(ns[i, ]), ns[i, ]))
y <- unlist(lapply(seq_along(ns[i, ]), function(k)
    means[i, k] + sds[i, k] * as.vector(scale(seq_len(ns[i, k])))))
draws <- posterior(anovaBF(y ~ group, data.frame(y, group)), iterations = 10000)
effects <- draws[, 1 + seq_along(ns[i, ])]
log(mean(rowSums(effects[, -1] > effects[, -ncol(effects)]) == ncol(effects) - 1))
"""


def one_way_designs(studies, groups, seed=2027):
    """Sizes log-uniform from 8 to 200, and a linear trend whose whole range is N(0.3, 0.5²) sds."""
    rng = np.random.default_rng(seed)
    ns = np.round(log_uniform(rng, 8, 200, (studies, groups)))
    trend = rng.normal(0.3, 0.5, (studies, 1)) * np.linspace(0, 1, groups)
    return rng.normal(trend, ns**-0.5), np.sqrt(rng.chisquare(ns - 1) / (ns - 1)), ns


def run():
    for groups, share, target in ((4, 1, 10_000), (8, 4, 2000), (12, 10, None)):
        yield from _increasing(groups, STUDIES // share, target)


def _increasing(groups, studies, target):
    columns = one_way_designs(studies, groups)
    means, sds, ns = few = [column[:PEER_STUDIES] for column in columns]
    hypothesis = " < ".join(f"m{k + 1}" for k in range(groups))
    precise = evidax.order_test(*few, hypothesis, tolerance=1e-3, seed=1).log_posterior_probability

    def error_of(values):
        """Root mean square, against a run ten times as precise; infinite where no draw hit."""
        return np.sqrt(np.mean((values[: len(precise)] - precise) ** 2))

    case = f"order of {groups} groups"
    ours = measure(
        lambda: evidax.order_test(*columns, hypothesis).log_posterior_probability, studies
    )
    yield rate_line(case, ours, error_of(ours.values), target)
    if groups == 4:
        peer = measure_in_r(IN_R, means=means, sds=sds, ns=ns)
        yield from compare(case, ours, peer, error_of, 250) if peer else ()
