"""The posterior likelihood ratio under any NumPyro model."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from evidax.analyses.counting import count, join
from evidax.analyses.user_model import BoundModel, GivenDraws, refuse_datasets, result_fields
from evidax.models.compiling import cautious_jit
from evidax.models.diagnostics import quantile_error
from evidax.models.sampler import Data, Sites, Steps
from evidax.models.user import Entry, Model, draw_start, entries_by_name, log_likelihood
from evidax.vocabulary.columns import Floats
from evidax.vocabulary.hypothesis_algebra import advice_on
from evidax.vocabulary.jobs import warn_of_problems
from evidax.vocabulary.likelihood_ratio import DEFAULT_K, ratio_fields
from evidax.vocabulary.model_results import ModelRatioOptions, ModelRatioResult
from evidax.vocabulary.problems import ArgumentError
from evidax.vocabulary.sampling import SamplerOptions

Point = dict[Entry, float]
_PROBES = 4  # parameter values at which the likelihood must respond to each fixed entry


def lr_from_model(
    model: Model,
    data: Data | tuple[Any, ...] | None,
    null: Mapping[str, ArrayLike],
    k: ArrayLike = DEFAULT_K,
    *,
    alternative: Mapping[str, ArrayLike] | None = None,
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

    The nuisance parameters φ are all the other latent sites. LR depends on how they are defined,
    so make them orthogonal to θ: in a regression, centre and orthogonalise the predictors.

    Args:
        model: A NumPyro model.
        data: Its arguments, as a dict or a tuple.
        null: θ₁, by site or by entry: `{"beta": 0}` or `{"beta[1]": 0}`.
        k: A number, or a list that adds a last axis to the results.
        alternative: θ₂ for the same sites, which makes LR = L(θ₁, φ) / L(θ₂, φ).
        datasets: Further arguments, as arrays with a row per data set. Each row gets a result.
        posterior: Draws to use instead of running NUTS: a dict by site, or an `MCMC` that has run.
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
    _require_effect(bound, terms, first)

    def deviance(sites: Sites, row: Data) -> Array:
        latent = {name: sites[name] for name in bound.with_role("latent")}
        at_null = log_likelihood(bound.function, row, terms, latent, first)
        return 2 * (log_likelihood(bound.function, row, terms, latent, second) - at_null)[None]

    if posterior is None:
        given, rows = None, bound.sample(deviance, options)
    else:
        refuse_datasets(datasets)
        given = GivenDraws.read("posterior", posterior, options.chains)
        rows = iter([given.steps(_at_draws(deviance, bound, given))])

    counts, summaries = [], []
    for steps in rows:
        counts.append(count(steps, [steps.values[..., 0] > -2 * math.log(x) for x in options.k]))
        summaries.append(_summarise(steps, options))
    counted = join(counts)
    per_k = {
        "probability_below": np.exp(counted.log_probability),
        "log_probability_above": counted.log_complement,
        "mc_error": counted.standard_error,
        "hits": counted.hits,
    }
    values = {name: array.reshape(-1, *options.k_shape) for name, array in per_k.items()}
    values |= {name: np.stack([row[name] for row in summaries]) for name in summaries[0]}
    against = _written(second) if second else "any value"
    source = "given draws" if given else "NUTS draws"
    result = ModelRatioResult(
        shape=bound.shape,
        options=options,
        method=f"Posterior likelihood ratio of {_written(first)} against {against} in the model "
        f"{bound.name}, from {counted.draws:,} {source}.",
        problems=counted.problems(),
        **result_fields(values | counted.diagnostics, bound.shape, given),
    )
    return warn_of_problems(result)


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


def _require_effect(bound: BoundModel, terms: list[str], null: Point) -> None:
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
                raise ArgumentError(
                    "null",
                    f"the likelihood does not depend on {site!r} once the other latent sites are "
                    "given; write the model so that it does, as a non-centred one does on its mean",
                )


def _at_draws(
    deviance: Callable[[Sites, Data], Array], bound: BoundModel, given: GivenDraws
) -> Floats:
    sites = bound.with_role("latent")
    if not sites:
        raise ArgumentError("model", "has no latent site")
    given.require("posterior", {name: site.shape for name, site in sites.items()})
    latent = {
        name: given.sites[name].reshape(-1, *site.shape).astype(int if site.is_discrete else float)
        for name, site in sites.items()
    }

    def at_all(latent: Sites) -> Any:
        return jax.lax.map(
            lambda sites: deviance(sites, {}), latent, batch_size=bound.draws_at_once
        )

    with jax.enable_x64(True):
        return np.asarray(cautious_jit(at_all)(latent)).reshape(given.chains, -1, 1)


def _summarise(steps: Steps, options: ModelRatioOptions) -> dict[str, Floats]:
    """One row's quantiles and draws, so that no other draws need be kept."""
    deviances, levels = steps.values.ravel(), np.array(options.quantiles)
    summary = {"deviance_draws": deviances} if options.keep_draws else {}
    if levels.size:
        # D is infinite where the null is impossible, so quantiles are draws and not interpolated.
        summary["deviance_quantiles"] = np.quantile(deviances, levels, method="inverted_cdf")
        summary["log_lr_quantiles"] = np.quantile(-deviances / 2, levels, method="inverted_cdf")
        errors = [quantile_error(steps.values[..., 0], level) for level in options.quantiles]
        summary["deviance_quantile_errors"] = np.array(errors)
    return summary


def _written(point: Point) -> str:
    shown = [f"{entry.name} = {value:g}" for entry, value in point.items()]
    return ", ".join(shown if len(shown) <= 4 else [*shown[:3], "..."])
