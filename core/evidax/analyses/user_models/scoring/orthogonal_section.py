"""The deviance of a user's model, with the nuisance parameters φ made orthogonal to the tested θ.

ψ = φ − Bθ is uncorrelated with θ, where B is the slope of φ on θ in the posterior. Holding ψ, the
null moves φ by B(θ₁ − θ). One slope cannot serve random effects, whose tie to θ varies with their
variance, nor a ridge that bends, so such coordinates are integrated out at each draw.
In a normal linear model the two ways give the same deviance.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.sparse.csgraph import connected_components

from evidax.analyses.user_models.kernels.conditional import Conditional
from evidax.analyses.user_models.kernels.marginal import POINTS, log_integrals
from evidax.analyses.user_models.kernels.sites import pick
from evidax.analyses.user_models.scoring.user_model import BoundModel, over_draws
from evidax.engine.compiling import cautious_jit
from evidax.sampling.chains import Row, stream_seed
from evidax.sampling.sampler import Data, Sites
from evidax.spec.columns import Floats, Indices, Mask
from evidax.spec.problems import ArgumentError

# The log prior of non-centred random effects varies over the draws by about ½ for each entry.
# That of coefficients, which the data settle, varies by far less.
_TELLING_PRIOR = 0.15
# How far a coordinate follows θ, in standard deviations given all the others. Above the first it
# lies on a ridge so narrow that any bend would matter. Below the second a bend does not matter,
# and a slope that could be noise is none.
_RIDGE, _SLIGHT = 1.0, 0.1
_NOISE, _BATCHES = 4.0, 20  # standard errors of a slope, and the runs of draws that give them
_EDGE = 30.0  # NumPyro clips a value on its support's boundary to beyond this, unconstrained
_LARGEST_BLOCK = 200  # each draw factorises a matrix of this size several times
_CLEARLY_BETTER, _MOST_ASTRAY = 1.0, 0.02  # a deviance, and a share of the draws


class Deviances(NamedTuple):
    """D at each draw; and D from each half of the points with which anything was integrated."""

    values: Floats
    halves: Floats
    is_orthogonal: bool


class OrthogonalSection:
    """`track` gives what `deviances` needs of each draw: θ, and then the position."""

    def __init__(self, bound: BoundModel, conditional: Conditional, seed: int) -> None:
        self._bound, self._conditional, self._seed = bound, conditional, bound.seed(seed)
        self._kept = [*bound.with_role("latent"), *(entry.site for entry in conditional.tested)]
        self.width = len(conditional.tested) + conditional.size
        self._slopes = over_draws(self._slope_and_priors)
        self._log_densities = over_draws(self._log_density)
        self._interactions = cautious_jit(self._interacting)
        self._with_tested = cautious_jit(conditional.with_tested)

    def track(self, sites: Sites, row: Data) -> Array:
        position = self._conditional.position({n: sites[n] for n in self._kept}, row)
        return jnp.concatenate([pick(sites, self._conditional.tested), position])

    def deviances(self, draws: Floats, row: Row, null: Floats, other: Floats | None) -> Deviances:
        """From (draws, width) tracked values, against `other` or else against each draw's θ."""
        if not np.isfinite(draws).all():
            return Deviances(draws[:, 0] * np.nan, draws[:, :2] * np.nan, True)
        thetas, positions = np.hsplit(draws, [len(null)])
        points = [null] if other is None else [null, other]
        scores, priors = self._slopes(row, (positions, thetas), self._bound.draws_at_once())
        tested, targets = self._on_free_scale(thetas, positions, points, row)
        slopes, integrated = self._plan(tested, positions, scores, priors)
        blocks = self._blocks(integrated, positions[0], thetas[0], row)
        slopes[:, integrated & ~np.isin(np.arange(len(integrated)), blocks)] = 0

        def log_density(positions: Floats, thetas: Floats) -> Floats:
            shared = row, blocks, stream_seed(row, self._seed)
            each = (
                positions,
                np.broadcast_to(thetas, (len(draws), len(null))),
                np.arange(len(draws)),
            )
            size = self._bound.draws_at_once(4 * blocks.shape[1] + POINTS * bool(blocks.size))
            return np.asarray(self._log_densities(shared, each, size))

        at_null, *at_other = (
            log_density(positions + (target - tested) @ slopes, point)
            for point, target in zip(points, targets, strict=True)
        )
        against = at_other[0] if at_other else log_density(positions, thetas)
        with np.errstate(invalid="ignore"):
            values = 2 * (np.logaddexp(*against.T) - np.logaddexp(*at_null.T))
            halves = 2 * (against - at_null)
        is_missing = np.isnan(values)
        if is_missing.any():  # at every draw, the null is invalid; at some, no mode was found
            return Deviances(values, halves, bool(is_missing.all()))
        return Deviances(
            values, halves, other is not None or _is_in_one_tail(values, thetas - null)
        )

    def _on_free_scale(
        self, thetas: Floats, positions: Floats, points: list[Floats], row: Row
    ) -> tuple[Floats, Floats]:
        """θ's draws and fixed values, unconstrained like φ unless a value is on a boundary."""
        tested, targets = thetas.copy(), np.array(points)
        with jax.enable_x64(True):
            free = np.array([self._with_tested(positions[0], point, row) for point in points])
        for column, place in enumerate(map(self._conditional.place_of, self._conditional.tested)):
            if place is not None and (np.abs(free[:, place]) < _EDGE).all():
                tested[:, column], targets[:, column] = positions[:, place], free[:, place]
        return tested, targets

    def _plan(
        self, tested: Floats, positions: Floats, scores: Floats, priors: Mapping[str, Floats]
    ) -> tuple[Floats, Mask]:
        """B, with zeros for what is held; and the coordinates to integrate out."""
        model = self._conditional
        random_effects = model.covering(
            name for vector in model.vectors if self._is_random(vector, priors) for name in vector
        )
        scored = model.scored & ~random_effects & np.isfinite(scores).all(0)
        slopes, errors = _regress(positions, tested, scores[:, scored])
        precision = np.where(scored, np.nan_to_num(scores).std(0), 1 / _sd(positions))
        follows = (tested @ slopes).std(0) * precision
        is_held = (follows < _SLIGHT) & (np.abs(slopes) <= _NOISE * errors).all(0)
        if random_effects.any():  # a shared parameter would join them all in one block
            integrated = random_effects
        else:
            curved = np.hstack([tested, (tested - tested.mean(0)) ** 2])
            curve = curved @ _regress(positions, curved, scores[:, scored])[0]
            bends = (curve - tested @ slopes).std(0) * precision > _SLIGHT
            integrated = scored & ((follows > _RIDGE) | (bends & model.covering(model.partners)))
        slopes[:, is_held | ~model.movable] = 0
        return slopes, integrated

    def _is_random(self, vector: list[str], priors: Mapping[str, Floats]) -> bool:
        if set(vector) <= set(self._conditional.hierarchical):
            return True
        variance = np.var(sum(priors[name] for name in vector))
        is_telling = variance > _TELLING_PRIOR * self._conditional.covering(vector).sum()
        return is_telling and all(self._bound.sites[name].is_real for name in vector)

    def _blocks(self, integrated: Mask, position: Floats, theta: Floats, row: Row) -> Indices:
        """The coordinates that interact, a row for each set. Those without any density are out."""
        if not integrated.any():
            return np.zeros((0, 0), np.intp)
        with jax.enable_x64(True):
            interacts = np.asarray(self._interactions(position, theta, row))
        places = np.flatnonzero(integrated & interacts.diagonal())
        count, labels = connected_components(interacts[np.ix_(places, places)], directed=False)
        sizes = np.bincount(labels)
        if sizes.max(initial=0) > _LARGEST_BLOCK:
            raise ArgumentError(
                "model",
                f"has {sizes.max():,} linked latent variables, and at most {_LARGEST_BLOCK} can be "
                "integrated out; write the likelihood with them integrated out, as a "
                "MultivariateNormal is for normal random effects",
            )
        blocks = np.full((count, sizes.max(initial=0)), len(position))
        blocks[np.arange(blocks.shape[1]) < sizes[:, None]] = places[np.argsort(labels)]
        return blocks

    def _slope_and_priors(self, row: Data, draw: tuple[Array, Array]) -> Any:
        return jax.grad(self._conditional.log_density, has_aux=True)(*draw, row)

    def _interacting(self, position: Array, theta: Array, row: Data) -> Array:
        bend = jax.linearize(lambda x: self._slope_and_priors(row, (x, theta))[0], position)[1]
        places = jnp.arange(len(position))
        interacts: Array = lax.map(lambda place: bend(1.0 * (places == place)) != 0, places)
        return interacts

    def _log_density(self, shared: tuple[Data, Array, Array], draw: tuple[Array, ...]) -> Array:
        (row, blocks, stream), (position, theta, number) = shared, draw

        def log_density(position: Array) -> Array:
            return self._conditional.log_density(position, theta, row)[0]

        if not blocks.size:
            return jnp.full(2, log_density(position))
        # The two hypotheses share a draw's random numbers, so most of the noise cancels.
        key = jax.random.fold_in(jax.random.wrap_key_data(stream, impl="threefry2x32"), number)
        return log_integrals(log_density, position, blocks, key)


def _regress(positions: Floats, tested: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The slopes of each coordinate on θ, and their standard errors.

    The density's slopes in φ are uncorrelated with θ, by Stein's identity. As further predictors
    they change nothing but the noise, of which they leave none if the posterior is normal.
    """
    predictors, outcomes = (a - a.mean(0) for a in (np.hstack([tested, scores]), positions))
    units = _sd(predictors)
    weights = np.linalg.pinv(predictors / units, rtol=1e-10) / units[:, None]
    coefficients = weights @ outcomes
    residuals, weights = outcomes - predictors @ coefficients, weights[: tested.shape[1]]
    runs = np.array_split(np.arange(len(outcomes)), _BATCHES)
    variances = sum((weights[:, run] @ residuals[run]) ** 2 for run in runs)
    return coefficients[: tested.shape[1]], np.sqrt(variances)


def _is_in_one_tail(deviances: Floats, distances: Floats) -> bool:
    """Whether the draws that clearly beat the null lie on one side of it, as they must.

    Under orthogonality Pr[LR < 1] is part of one tail of θ's posterior, whatever the prior.
    Otherwise the null fits badly because φ does not suit it, and draws on all sides beat it.
    """
    distances = distances / _sd(distances)
    better = distances[deviances > _CLEARLY_BETTER]
    if not len(better):
        return True
    side = np.linalg.pinv(np.atleast_2d(np.cov(distances.T)), rtol=1e-10) @ better.mean(0)
    return bool(np.count_nonzero(better @ side < 0) <= _MOST_ASTRAY * len(deviances))


def _sd(values: Floats) -> Floats:
    """Of each column, or 1 for a constant one."""
    sds = values.std(0)
    return np.where(sds > 0, sds, 1)
