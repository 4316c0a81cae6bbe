"""The deviance of a user's model, with the nuisance parameters φ made orthogonal to the tested θ.

ψ = φ − Bθ is orthogonal to θ, where B is the slope of φ on θ along the likelihood's ridge. Holding
ψ, the null moves φ by B(θ₁ − θ). One slope cannot serve random effects, whose tie to θ varies with
their variance, nor a ridge that bends, so such coordinates are integrated out at each draw.
In a normal linear model the two ways give the same deviance.

The distribution of random effects is part of the likelihood. Any other prior is left out: with an
uncentred predictor, the misfit of the intercept's prior at θ₁ would pass for evidence.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.sparse.csgraph import connected_components

from evidax.analyses.user_models.kernels.conditional import Conditional
from evidax.analyses.user_models.kernels.marginal import POINTS, log_integrals
from evidax.analyses.user_models.kernels.sites import pick
from evidax.analyses.user_models.scoring import ties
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
_NOISE = 4.0  # standard errors of a slope
_EDGE = 30.0  # NumPyro clips a value on its support's boundary to beyond this, unconstrained
_LARGEST_BLOCK = 200  # each draw factorises a matrix of this size several times
_ROUNDING = 1e-10
_MOST_FROM_PRIORS = 0.75  # of θ's precision, by way of the priors of φ
_REACH = 100.0  # posterior sds, which keep an integral finite where the likelihood is flat


class Deviances(NamedTuple):
    """D at each draw; and D from each half of the points with which anything was integrated."""

    values: Floats
    halves: Floats
    is_orthogonal: bool
    rests_on_priors: bool = False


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
        model, at_once = self._conditional, self._bound.draws_at_once()

        def slopes_under(counted: Collection[str], positions: Floats) -> Any:
            counts = {name: name in counted for name in model.with_priors}
            return self._slopes((row, counts), (positions, thetas), at_once)

        (scores, _), priors = slopes_under(model.with_priors, positions)
        tested, targets = self._on_free_scale(thetas, positions, points, row)
        random = [
            name
            for vector in model.vectors
            if self._is_random(vector, priors, tested, positions, slopes_under)
            for name in vector
        ]
        counts = {name: name in model.hierarchical + random for name in model.with_priors}
        of_priors = scores - slopes_under(model.hierarchical + random, positions)[0][0]
        slopes, integrated = self._plan(tested, positions, scores, of_priors, random)
        if ties.share_of_priors(tested, np.nan_to_num(of_priors) @ slopes.T) > _MOST_FROM_PRIORS:
            return Deviances(np.zeros(len(draws)), np.zeros((len(draws), 2)), True, True)
        is_flat = ~model.covering(name for name in counts if counts[name])
        tether = is_flat / (_REACH * ties.spreads(positions))
        blocks = self._blocks(integrated, positions[0], thetas[0], (row, counts))
        slopes[:, integrated & ~np.isin(np.arange(len(integrated)), blocks)] = 0

        def log_density(positions: Floats, thetas: Floats) -> Floats:
            shared = (row, counts), blocks, tether, stream_seed(row, self._seed)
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
            values, halves, other is not None or ties.is_in_one_tail(values, thetas - null)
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
        self,
        tested: Floats,
        positions: Floats,
        scores: Floats,
        of_priors: Floats,
        random: list[str],
    ) -> tuple[Floats, Mask]:
        """B, with zeros for what is held; and the coordinates to integrate out."""
        model = self._conditional
        random_effects = model.covering(
            name for name in random if name in model.hierarchical or self._bound.sites[name].is_real
        )
        scored = model.scored & ~random_effects & np.isfinite(scores).all(0)
        slopes, errors = ties.regress(positions, tested, scores[:, scored])
        precision = np.where(scored, np.nan_to_num(scores).std(0), 1 / ties.spreads(positions))
        is_noise, line = (np.abs(slopes) <= _NOISE * errors).all(0), tested @ slopes
        residuals = (positions - line)[:, scored]
        slopes[:, scored] = ties.without_priors(slopes[:, scored], residuals, of_priors[:, scored])
        follows = (tested @ slopes).std(0) * precision
        is_held = (follows < _SLIGHT) & is_noise
        if random_effects.any():  # a shared parameter would join them all in one block
            integrated = random_effects
        else:
            curved = np.hstack([tested, (tested - tested.mean(0)) ** 2])
            curve = curved @ ties.regress(positions, curved, scores[:, scored])[0]
            bends = (curve - line).std(0) * precision > _SLIGHT
            is_held |= (apart := model.covering(model.apart))
            is_tied = (follows > _RIDGE) | (bends & model.covering(model.partners))
            integrated = scored & is_tied & ~apart
        slopes[:, is_held | ~model.movable] = 0
        return slopes, integrated

    def _is_random(
        self,
        vector: list[str],
        priors: Mapping[str, Floats],
        tested: Floats,
        positions: Floats,
        slopes_under: Callable[[list[str], Floats], Any],
    ) -> bool:
        model, own = self._conditional, self._conditional.covering(vector)
        if set(vector) <= set(model.hierarchical):
            return True
        if np.var(sum(priors[name] for name in vector)) <= _TELLING_PRIOR * own.sum():
            return False
        sites = (self._bound.sites[entry.site] for entry in model.tested)
        if any(site.role == "latent" and not site.is_real for site in sites):
            return True  # θ may be their scale
        shift = np.zeros(model.size)
        shift[own] = ties.shift_of_intercepts(positions[:, own], tested)
        if not shift.any():
            return True
        # They are deviations from θ, and no intercepts, if the shift does just what θ does.
        slopes = (slopes_under(model.hierarchical, at)[0] for at in (positions, positions + shift))
        with np.errstate(all="ignore"):
            before, after = (in_theta / (in_phi @ shift)[:, None] for in_phi, in_theta in slopes)
            return bool((np.median(abs(after / before - 1), 0) < _ROUNDING).any())

    def _blocks(self, integrated: Mask, position: Floats, theta: Floats, given: Any) -> Indices:
        """The coordinates that interact, a row for each set. Those without any density are out."""
        if not integrated.any():
            return np.zeros((0, 0), np.intp)
        with jax.enable_x64(True):
            interacts = np.asarray(self._interactions(position, theta, given))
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

    def _slope_and_priors(self, given: Any, draw: tuple[Array, Array]) -> Any:
        return jax.grad(self._conditional.log_density, (0, 1), has_aux=True)(*draw, *given)

    def _interacting(self, position: Array, theta: Array, given: Any) -> Array:
        bend = jax.linearize(lambda x: self._slope_and_priors(given, (x, theta))[0][0], position)[1]
        places = jnp.arange(len(position))
        interacts: Array = lax.map(lambda place: bend(1.0 * (places == place)) != 0, places)
        return interacts

    def _log_density(self, shared: tuple[Any, ...], draw: tuple[Array, ...]) -> Array:
        (given, blocks, tether, stream), (position, theta, number) = shared, draw

        def log_density(moved: Array) -> Array:
            pull = (((moved - position) * tether) ** 2).sum() / 2
            value: Array = self._conditional.log_density(moved, theta, *given)[0] - pull
            return value

        if not blocks.size:
            return jnp.full(2, log_density(position))
        # The two hypotheses share a draw's random numbers, so most of the noise cancels.
        key = jax.random.fold_in(jax.random.wrap_key_data(stream, impl="threefry2x32"), number)
        return log_integrals(log_density, position, blocks, key)
