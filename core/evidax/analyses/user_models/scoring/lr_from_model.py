"""The posterior likelihood ratio under any NumPyro model."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from evidax.analyses.likelihood_ratios.spec.shared import DEFAULT_K, ratio_fields
from evidax.analyses.user_models.kernels.conditional import Conditional
from evidax.analyses.user_models.kernels.sites import (
    Entry,
    Model,
    draw_start,
    entries_by_name,
    log_densities,
    log_likelihood,
    pick,
)
from evidax.analyses.user_models.scoring.given_draws import GivenDraws
from evidax.analyses.user_models.scoring.orthogonal_section import Deviances, OrthogonalSection
from evidax.analyses.user_models.scoring.user_model import (
    BoundModel,
    over_draws,
    refuse_datasets,
    result_fields,
)
from evidax.analyses.user_models.spec import (
    ALL_BELOW,
    NOT_ORTHOGONAL,
    RESTS_ON_PRIORS,
    ModelRatioOptions,
    ModelRatioResult,
)
from evidax.engine.screening import first_causes
from evidax.sampling.chains import Row
from evidax.sampling.counting import Counted, count, join
from evidax.sampling.diagnostics import quantile_error
from evidax.sampling.sampler import Data, Sites, Steps, Track
from evidax.spec.columns import Floats
from evidax.spec.hypotheses.algebra import advice_on
from evidax.spec.jobs import warn_of_problems
from evidax.spec.problems import ArgumentError
from evidax.spec.sampling import SamplerOptions

Point = dict[Entry, float]
_PROBES = 4  # parameter values at which the likelihood must respond to each fixed entry
# Half the points raise the noise in D, and so the bias that it gives a probability, by √2 or more.
_BIAS_PER_CHANGE, _MOST_BIAS = 1 / (2**0.5 - 1), 0.05
_PER_K = (
    "probability_below",
    "mc_error",
    "hits",
    "log_probability_above",
    "log_probability_above_upper",
)


def lr_from_model(
    model: Model,
    data: Data | tuple[Any, ...] | None,
    null: Mapping[str, ArrayLike],
    k: ArrayLike = DEFAULT_K,
    *,
    alternative: Mapping[str, ArrayLike] | None = None,
    orthogonalise: bool = True,
    datasets: Data | None = None,
    posterior: Any = None,
    likelihood: Sequence[str] | None = None,
    quantiles: ArrayLike = (),
    keep_draws: bool = False,
    draws: int = SamplerOptions.draws,
    warmup: int = SamplerOptions.warmup,
    chains: int = SamplerOptions.chains,
    seed: int = 0,
) -> ModelRatioResult:
    """Pr[LR < k | y], where LR = L(θ₁, φ) / L(θ, φ) at each posterior draw of (θ, φ).

    The nuisance parameters φ are made orthogonal to θ, and random effects and missing values are
    integrated out, so that the result does not depend on how the model is written.

    Args:
        model: A NumPyro model.
        data: Its arguments, as a dict, a tuple or a data frame.
        null: θ₁, by site or by entry: `{"beta": 0}` or `{"beta[1]": 0}`.
        k: A number, or a list that adds a last axis to the results.
        alternative: θ₂ for the same sites, which makes LR = L(θ₁, φ) / L(θ₂, φ).
        orthogonalise: With False, φ is every other latent site as it is written and drawn.
        datasets: Further arguments, as arrays with a row per data set. Each row gets a result.
        posterior: Draws to use instead of running NUTS: a dict by site, a data frame, or an
            `MCMC` that has run.
        likelihood: The sites that make up the likelihood; needed if the model has factors.
        quantiles: The levels of the quantiles of LR and of D = −2 log LR to give.
        keep_draws: Also give `deviance_draws`, chain after chain.
        draws, warmup, chains, seed: How to run NUTS. `draws` counts those of each chain.

    >>> import evidax, numpy as np, numpyro, numpyro.distributions as dist
    >>> def model(mean):
    ...     mu = numpyro.sample("mu", dist.Normal(0, 100))
    ...     numpyro.sample("mean", dist.Normal(mu, 1), obs=mean)
    >>> own = {"mu": np.random.default_rng(0).normal(1.96, 1, 100_000)}
    >>> result = evidax.lr_from_model(model, {"mean": 1.96}, {"mu": 0}, k=1, posterior=own)
    >>> print(result.probability_below.round(2))
    0.95
    """
    options = ModelRatioOptions(
        **ratio_fields(k, quantiles),
        keep_draws=keep_draws,
        orthogonalise=orthogonalise,
        draws=draws,
        warmup=warmup,
        chains=chains,
        seed=seed,
    )
    bound = BoundModel(model, data, datasets)
    first = _point("null", null, bound)
    second = {} if alternative is None else _point("alternative", alternative, bound)
    if second and second.keys() != first.keys():
        raise ArgumentError("alternative", "must give values for the same entries as null")
    if second == first:
        raise ArgumentError("alternative", "must differ from null")
    if not (terms := bound.likelihood_terms(likelihood)):
        raise ArgumentError("data", "leaves the model with no observed site")
    given = None
    if posterior is not None:
        refuse_datasets(datasets)
        given = GivenDraws.read("posterior", posterior, options.chains)

    counts, summaries, tangled, on_priors = [], [], [], []
    thresholds = -2 * np.log(options.k)
    for steps, deviances in _deviances(bound, terms, first, second, given, options):
        by_chain = deviances.values.reshape(steps.diverged.shape)
        steps = steps._replace(values=np.dstack([by_chain, steps.values]))
        below = [by_chain > threshold for threshold in thresholds]
        counted = count(steps, [*below, *(~mask for mask in below)])
        bias = _bias(deviances, thresholds)
        tangled.append(not deviances.is_orthogonal or bias.max() > _MOST_BIAS)
        on_priors.append(deviances.rests_on_priors)
        summary = _probabilities(counted, bias) | _quantiles(by_chain, options)
        is_sound = counted.is_sound[0] and not tangled[-1] and not on_priors[-1]
        summaries.append({name: np.where(is_sound, a, np.nan) for name, a in summary.items()})
        counts.append(counted)

    counted = join(counts)
    values = {name: np.stack([row[name] for row in summaries]) for name in summaries[0]}
    for name in _PER_K:
        values[name] = values[name].reshape(-1, *options.k_shape)
    if np.isnan(values["log_probability_above_upper"]).all():
        del values["log_probability_above_upper"]
    is_sampled = counted.is_sound | np.isnan(counted.r_hat)
    faults = {
        RESTS_ON_PRIORS: np.array(on_priors) & is_sampled,
        NOT_ORTHOGONAL: np.array(tangled) & is_sampled,
        **counted.faults(),
        ALL_BELOW: (counted.hits[:, len(thresholds) :] == 0).any(1),
    }
    against = _written(second) if second else "any value"
    result = ModelRatioResult(
        shape=bound.shape,
        options=options,
        method=f"Posterior likelihood ratio of {_written(first)} against {against} in the model "
        f"{bound.name}, with the nuisance parameters "
        f"{'made orthogonal' if orthogonalise else 'as written'}, from {counted.draws:,} "
        f"{'given' if given else 'NUTS'} draws.",
        problems=first_causes(faults),
        **result_fields(values | counted.diagnostics, bound.shape, given),
    )
    return warn_of_problems(result)


def _deviances(
    bound: BoundModel,
    terms: list[str],
    null: Point,
    alternative: Point,
    given: GivenDraws | None,
    options: ModelRatioOptions,
) -> Iterator[tuple[Steps, Deviances]]:
    """Each data set's draws of θ, and their deviances."""

    def tracked(track: Track, width: int) -> Iterator[tuple[Steps, Row]]:
        if given:
            return iter([(_at_draws(track, bound, given), {})])
        runs = bound.sample(bound.sampler(track, options), options, width)
        return zip(runs, bound.rows(), strict=True)

    def as_written(sites: Sites, row: Data) -> Array:
        latent = {name: sites[name] for name in bound.with_role("latent")}
        at_null, against = (
            log_likelihood(bound.function, row, terms, latent, point)
            for point in (null, alternative)
        )
        return jnp.append(pick(sites, null), 2 * (against - at_null))

    conditional = _conditional(bound, terms, null) if options.orthogonalise else None
    if conditional is None:
        _require_effect(bound, terms, null, is_orthogonal=options.orthogonalise)
        for steps, _ in tracked(as_written, len(null) + 1):
            values = steps.values[..., -1].ravel()
            deviances = Deviances(values, values[:, None], is_orthogonal=True)
            yield steps._replace(values=steps.values[..., :-1]), deviances
        return
    _require_effect(bound, terms + conditional.hierarchical, null, is_orthogonal=True)
    section = OrthogonalSection(bound, conditional, options.seed)
    other = np.array([alternative[entry] for entry in null]) if alternative else None
    for steps, row in tracked(section.track, section.width):
        draws = steps.values.reshape(-1, section.width)
        deviances = section.deviances(draws, row, np.array(list(null.values())), other)
        yield steps._replace(values=steps.values[..., : len(null)]), deviances


def _conditional(bound: BoundModel, terms: list[str], null: Point) -> Conditional | None:
    """None if there is no nuisance parameter to make orthogonal."""
    with jax.enable_x64(True):
        model = Conditional(bound.function, next(bound.rows()), bound.sites, terms, list(null))
    if not model.nuisance and not model.movable.any():
        return None
    involved = [*model.nuisance, *(entry.site for entry in null)]
    if discrete := [name for name in involved if bound.sites[name].is_discrete]:
        raise ArgumentError(
            "model",
            f"nothing can be made orthogonal to the discrete {discrete[0]!r}; sum it out, as "
            "MixtureSameFamily does for the classes of a mixture",
        )
    return model


def _point(argument: str, values: Mapping[str, ArrayLike], bound: BoundModel) -> Point:
    """The value of each entry that the caller fixes, by its own name or by its site's."""
    if not isinstance(values, Mapping) or not values:
        raise ArgumentError(argument, 'must give the values of sites, as in {"beta[1]": 0}')
    shapes = bound.parameter_shapes
    entries = entries_by_name(shapes, " ".join(map(str, values)))
    point: Point = {}
    for name, value in values.items():
        if name in shapes:
            chosen, shape = [Entry(name, i) for i in np.ndindex(shapes[name])], shapes[name]
        elif (compact := str(name).replace(", ", ",")) in entries:
            chosen, shape = [entries[compact]], ()
        else:
            advice = advice_on(str(name), list(entries))
            raise ArgumentError(argument, f"unknown site {name!r}; {advice}")
        try:
            numbers = np.broadcast_to(np.asarray_chkfinite(value, np.float64), shape)
        except (TypeError, ValueError):
            message = f"{name!r} needs a finite number, or an array of them of shape {shape}"
            raise ArgumentError(argument, message) from None
        point |= zip(chosen, numbers.ravel().tolist(), strict=True)
    for name in {entry.site for entry in point}:
        fixed = sum(entry.site == name for entry in point)
        if bound.sites[name].is_joint and fixed < math.prod(shapes[name]):
            message = f"the entries of {name!r} constrain one another, so give all of them"
            raise ArgumentError(argument, message)
    return point


def _require_effect(bound: BoundModel, terms: list[str], null: Point, is_orthogonal: bool) -> None:
    """Refuse a site that the likelihood ignores, given the others: it would leave LR at 1."""

    def is_ignored(site: str, row: Data, key: Array) -> Array:
        latent = draw_start(bound.function, row, key)
        own = {entry: value for entry, value in null.items() if entry.site == site}
        # NaN shows a dependence even where these data happen to multiply the site by zero.
        free, *others = (
            log_likelihood(bound.function, row, terms, latent, point)
            for point in ({}, own, dict.fromkeys(own, jnp.nan))
        )
        return jnp.isfinite(free) & jnp.allclose(jnp.array(others), free, rtol=1e-13, atol=0)

    with jax.enable_x64(True):
        probe = jax.jit(jax.vmap(is_ignored, (None, None, 0)), static_argnums=0)
        keys = jax.random.split(jax.random.key(0), _PROBES)
        for site in dict.fromkeys(entry.site for entry in null):
            if np.all(probe(site, next(bound.rows()), keys)):
                message = f"the likelihood does not depend on {site!r}"
                if is_orthogonal:
                    message += (
                        "; compute the likelihood from it, as with two means written m ± diff / 2"
                    )
                else:
                    message += (
                        " once the other latent sites are given; leave `orthogonalise` on to have "
                        "random effects integrated out"
                    )
                raise ArgumentError("null", message)


def _at_draws(track: Track, bound: BoundModel, given: GivenDraws) -> Steps:
    sites = bound.with_role("latent")
    if not sites:
        raise ArgumentError("model", "has no latent site")
    given.require("posterior", {name: site.shape for name, site in sites.items()})
    latent = {
        name: given.sites[name].reshape(-1, *site.shape).astype(int if site.is_discrete else float)
        for name, site in sites.items()
    }

    def at_draw(row: Data, latent: Sites) -> Array:
        messages = log_densities(bound.function, row, latent, {})[1]
        return track({name: message["value"] for name, message in messages.items()}, row)

    values = over_draws(at_draw)({}, latent, bound.draws_at_once())
    return given.steps(values.reshape(*given.sites[next(iter(sites))].shape[:2], -1))


def _bias(deviances: Deviances, thresholds: Floats) -> Floats:
    """How far the noise of integration may have moved each probability."""
    whole, half = (
        np.mean(values.reshape(-1, 1) > thresholds, axis=0)
        for values in (deviances.values, deviances.halves)
    )
    return np.asarray(_BIAS_PER_CHANGE * np.abs(half - whole))


def _probabilities(counted: Counted, bias: Floats) -> dict[str, Floats]:
    """The fields `_PER_K` of one row. A share of 0 or 1 has its 95% bound for an error."""
    size = len(bias)
    hits, share = counted.hits[0, :size], counted.hits[0, :size] / counted.draws
    error = np.where(
        hits > 0, share * counted.mc_error[0, :size], np.exp(counted.log_bound[0, :size])
    )
    above = counted.log_probability[0, size:], counted.log_bound[0, size:]
    return dict(zip(_PER_K, (share, np.hypot(error, bias), hits, *above), strict=True))


def _quantiles(by_chain: Floats, options: ModelRatioOptions) -> dict[str, Floats]:
    """One row's quantiles and draws, so that no other draws need be kept."""
    deviances, levels = by_chain.ravel(), np.array(options.quantiles)
    summary = {"deviance_draws": deviances} if options.keep_draws else {}
    if levels.size:
        # D is infinite where the null is impossible, so quantiles are draws and not interpolated.
        summary["deviance_quantiles"] = np.quantile(deviances, levels, method="inverted_cdf")
        summary["log_lr_quantiles"] = np.quantile(-deviances / 2, levels, method="inverted_cdf")
        errors = [quantile_error(by_chain, level) for level in options.quantiles]
        summary["deviance_quantile_errors"] = np.array(errors)
    return summary


def _written(point: Point) -> str:
    shown = [f"{entry.name} = {value:g}" for entry, value in point.items()]
    return ", ".join(shown if len(shown) <= 4 else [*shown[:3], "..."])
