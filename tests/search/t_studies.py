"""Random t tests over the whole domain, and the checks that the searches of t tests share."""

import numpy as np

from tests.support import log_uniform


def mixture(rng, *candidates):
    """Each entry comes from one of the candidates, chosen at random."""
    return np.choose(rng.integers(len(candidates), size=np.shape(candidates[0])), candidates)


def spread(rng, count, typical, whole):
    """Log-uniform over the `typical` range or the `whole` one, or at an end of the latter."""
    usual = [log_uniform(rng, *typical, count) for _ in range(4)]
    wide = [log_uniform(rng, *whole, count) for _ in range(3)]
    return mixture(rng, *usual, *wide, rng.choice(whole, count))


def design(n1, n2):
    """The effective sample size and the degrees of freedom."""
    return np.where(n2 > 0, n1 * n2 / (n1 + n2), n1), np.where(n2 > 0, n1 + n2 - 2, n1 - 1)


def studies(rng, count):
    """t, n1 and n2."""
    n1, other = (spread(rng, count, (2, 500), (2, 1e15)) for _ in range(2))
    n1 = mixture(rng, np.round(n1), np.round(n1), n1)
    n2 = mixture(rng, 0 * n1, n1, np.round(other))
    effect = log_uniform(rng, 0.01, 5, count) * np.sqrt(design(n1, n2)[0])
    size = mixture(rng, effect, spread(rng, count, (0.1, 30), (1e-12, 1e30)))
    return size * rng.choice([-1, 0, 1], count, p=[0.49, 0.02, 0.49]), n1, n2


def suspects(rng, got, other, count):
    """The rows where two methods differ most, and as many at random, for an oracle to judge."""
    differences = np.nan_to_num(np.abs(got - other) / np.maximum(1, np.abs(other)), nan=np.inf)
    return np.r_[np.argsort(-differences)[: count // 2], rng.integers(len(got), size=count // 2)]


def slope(function, x, step):
    """A central difference whose error is of the fourth order in the step."""
    near, far = (function(x + k * step) - function(x - k * step) for k in (1, 2))
    return (8 * near - far) / (12 * step)
