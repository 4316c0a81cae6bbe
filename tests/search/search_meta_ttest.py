"""The meta-analytic t test: tables against exact likelihoods, sequences against separate calls."""

import jax
import numpy as np

import evidax
from tests.search.effect_models import VALUE, Verdicts, as_prior, hypotheses, priors, quietly
from tests.search.harness import worst
from tests.search.t_studies import design, mixture, spread, studies
from tests.support import log_uniform


def run(rng, effort):
    yield from _groups_of_one(rng, int(10_000 * effort))
    yield from _by_kernel(rng, int(4000 * effort))
    yield from _by_oracle(rng, int(15 * effort))
    yield from _sequences(rng, int(300 * effort))


def _groups(rng, count, size):
    """t, n1 and n2, each of shape (count, size).

    A group is wild, or shares an effect, which may lie at the edge of a table's cell.
    """
    wild, n1, n2 = (column.reshape(count, size) for column in studies(rng, count * size))
    small = rng.random((count, 1)) < 0.5
    n1, n2 = (np.where(small & (n > 500), np.round(np.log(n + 1)), n) for n in (n1, n2))
    edge = 1.5 * 3.0 ** rng.integers(0, 5, count) * (1 + rng.choice([0, 1e-6, -0.01], count))
    effect = mixture(rng, edge, *(spread(rng, count, (0.02, 2), (1e-6, 1e3)) for _ in range(2)))
    effect, (effective, df) = (effect * rng.choice([-1, 1], count))[:, None], design(n1, n2)
    t = rng.normal(effect * np.sqrt(effective)) / np.sqrt(rng.chisquare(df) / df)
    return np.array([np.where(rng.random((count, 1)) < 0.25, wild, t), n1, n2])


def _score(groups, prior, **options):
    _, count, size = groups.shape
    columns, labels = groups.reshape(3, -1), np.repeat(np.arange(count), size)
    return quietly(evidax.meta_ttest, *columns, group=labels, prior=as_prior(*prior), **options)


def _groups_of_one(rng, count):
    groups, prior = _groups(rng, count, 1), priors(rng, count, False)
    exact = quietly(evidax.ttest, *groups[..., 0], prior=as_prior(*prior)).log_bf10
    where = {"study": groups[..., 0].T, "prior": np.transpose(prior)}
    got = _score(groups, prior).log_bf10
    yield worst("meta_ttest log_bf10, groups of 1", "ttest", got, exact, VALUE, **where)


def _by_kernel(rng, count):
    groups, prior = _groups(rng, count, 5), priors(rng, count, False)
    for side in ("two-sided", "less"):
        got = _score(groups, prior, alternative=side).log_bf10
        with jax.enable_x64(True):
            exact = evidax.kernels.meta_ttest(*groups, prior=as_prior(*prior), alternative=side)
        where = {"studies": groups.transpose(1, 2, 0), "prior": np.transpose(prior)}
        yield worst(f"meta_ttest log_bf10, {side}", "the kernel", got, exact, VALUE, **where)


def _by_oracle(rng, count):
    """Large groups repeat a few studies, which the oracle computes once."""
    verdicts = Verdicts([], [], [])
    for normal in (False, True):
        for options in hypotheses(rng):
            groups, prior = _groups(rng, count, 3), np.array(priors(rng, count, normal))
            for row, copies in enumerate(np.round(log_uniform(rng, 0.1, 3334, count))):
                group = np.tile(groups[:, row], max(1, int(copies)))
                own = prior[:, row].tolist()
                result = _score(group[:, None], own, gradient=True, posterior=True, **options)
                verdicts.judge(result, 0, group.T, own)
    yield from verdicts.worst("meta_ttest")


def _sequences(rng, count, size=5):
    groups, prior = _groups(rng, count, size), priors(rng, count, False)
    result = _score(groups, prior, cumulative=True, leave_one_out=True)
    for field, subsets in (
        ("cumulative_log_bf10", [groups[..., : k + 1] for k in range(size)]),
        ("leave_one_out_log_bf10", [np.delete(groups, k, -1) for k in range(size)]),
    ):
        expected = np.transpose([_score(subset, prior).log_bf10 for subset in subsets])
        got, where = getattr(result, field).reshape(count, size), groups.transpose(1, 2, 0)
        yield worst(f"meta_ttest {field}", "separate calls", got, expected, VALUE, studies=where)
