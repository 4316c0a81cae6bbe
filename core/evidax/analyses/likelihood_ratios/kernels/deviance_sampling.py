"""Monte Carlo for the posterior of the deviance, from uniform numbers alone.

Cheng's log-logistic proposals turn a uniform number into a gamma or a beta variate, with a
chance of acceptance. `draw` accepts or rejects. `simulate` keeps the chance as a weight, so
that its uniform numbers can be spread evenly: each replicate is a randomly shifted
golden-ratio lattice, and the replicates' scatter gives the standard error.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from evidax.analyses.likelihood_ratios.kernels.deviance import PosteriorRatio, for_valid_k
from evidax.numerics import beta
from evidax.numerics.elementary import log
from evidax.numerics.log_concave import expm1
from evidax.numerics.quasi_random import row_key, shifts, to_uniform

DRAWS_PER_CHUNK = 1024
# Fewer would leave the standard error too uncertain, and more would coarsen each lattice.
_REPLICATES = 64
_GOLDEN_FRACTION = np.uint32(2654435769)
_MOST_ATTEMPTS = 1000  # each succeeds with a chance above 0.15


class Proposal(NamedTuple):
    value: Array
    chance: Array  # of acceptance


class Simulable(Protocol):
    def propose(self, first: Array, second: Array) -> Proposal:
        """A deviance from two independent uniform numbers."""


def propose_gamma(uniform: Array, a: Array) -> Proposal:
    """Gamma(a)/a."""
    sharpness = jnp.where(a > 1, jnp.sqrt(2 * a - 1), a)
    offset = beta.logit(uniform) / sharpness
    growth = expm1(offset)
    return Proposal(jnp.exp(offset), _chance(uniform, a * (growth - offset)))


def propose_beta(uniform: Array, a: Array, b: Array) -> Proposal:
    """The logit of Beta(a, b)."""
    smaller = jnp.minimum(a, b)
    sharpness = jnp.where(smaller > 1, jnp.sqrt((2 * a * b - a - b) / (a + b - 2)), smaller)
    offset = beta.logit(uniform) / sharpness
    return Proposal(beta.mode(a, b) + offset, _chance(uniform, beta.drop(offset, a, b)))


def _chance(uniform: Array, drop: Array) -> Array:
    """The target's density over the proposal's. Cheng's sharpness puts its peak at the mode."""
    return jnp.exp(-drop) / (4 * uniform * (1 - uniform))


@jax.jit
def simulate(distribution: Simulable, k: Array, seed: Array, draws: Array) -> PosteriorRatio:
    """Pr[LR < k | y] and its standard error, in memory that does not grow with the draws."""
    points = -(-draws // _REPLICATES)

    def one(row: Any, limit: Array) -> PosteriorRatio:
        first, second = shifts(row_key(seed, jnp.stack(row)), 0, 2, _REPLICATES)

        def add_point(index: Array, sums: Array) -> Array:
            uniform = jnp.minimum((index + to_uniform(first)) / points, 1 - 1e-16)
            turned = second + index.astype(jnp.uint32) * _GOLDEN_FRACTION
            deviance, weight = row.propose(uniform, to_uniform(turned))
            # As one complex number, the two sums come from one loop.
            below = jnp.where(deviance > limit, weight, 0)
            return sums + lax.complex(below, weight - below)

        sums = lax.fori_loop(0, points, add_point, jnp.zeros(_REPLICATES, complex))
        return _pool(sums.real, sums.imag)

    return for_valid_k(_over_rows(one, distribution, -2 * log(k)), k)


def _pool(below: Array, above: Array) -> PosteriorRatio:
    """The estimate from each replicate's weight on either side of k."""
    total = below.sum() + above.sum()
    share = below.sum() / total
    residuals = (below * (1 - share) - above * share) / total
    # The heaviest possible draw is added, since replicates can agree by chance, as with no hits.
    variance = residuals @ residuals * (_REPLICATES / (_REPLICATES - 1)) + 1 / total**2
    return PosteriorRatio(share, jnp.log(above.sum() / total), jnp.sqrt(variance))


@jax.jit
def draw(distribution: Simulable, chunk: Array, seed: Array) -> Array:
    """That chunk of each row's independent draws of the deviance, on a new last axis."""

    def one(row: Any, chunk: Array) -> Array:
        key = row_key(seed, jnp.stack(row))

        def attempt(state: tuple[Array, Array]) -> tuple[Array, Array]:
            count, draws = state
            stream = (chunk + 1) * _MOST_ATTEMPTS + count
            first, second, verdict = to_uniform(shifts(key, stream, 3, DRAWS_PER_CHUNK))
            deviance, chance = row.propose(first, second)
            return count + 1, jnp.where(jnp.isnan(draws) & (verdict < chance), deviance, draws)

        def is_unfinished(state: tuple[Array, Array]) -> Array:
            return (state[0] < _MOST_ATTEMPTS) & jnp.isnan(state[1]).any()

        initial = (jnp.zeros(()), jnp.full(DRAWS_PER_CHUNK, jnp.nan))
        return lax.while_loop(is_unfinished, attempt, initial)[1]

    return jnp.asarray(_over_rows(one, distribution, chunk))


def _over_rows(one: Callable[[Any, Array], Any], distribution: Simulable, values: Array) -> Any:
    for _ in values.shape:
        one = jax.vmap(one)
    return one(*_without_derivatives((distribution, values)))


@jax.custom_jvp
def _without_derivatives(arguments: Any) -> Any:
    return arguments


@_without_derivatives.defjvp
def _refuse(arguments: Any, tangents: Any) -> NoReturn:
    raise TypeError('a count of draws has no derivative: use method="exact"')
