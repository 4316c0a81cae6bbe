"""Order restrictions on any NumPyro model, on draws from any posterior, or on estimates."""

import functools
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from evidax.analyses.order.spec.shared import DEFAULT_TOLERANCE, IMPRECISE, OrderOptions
from evidax.analyses.user_models.kernels.sites import pick
from evidax.analyses.user_models.scoring.estimates import Estimates, NormalPosterior
from evidax.analyses.user_models.scoring.given_draws import GivenDraws
from evidax.analyses.user_models.scoring.prior_share import (
    PriorShare,
    counted_prior,
    given_prior,
    simulated_prior,
)
from evidax.analyses.user_models.scoring.site_hypotheses import (
    PosteriorShare,
    SiteHypotheses,
    broadcast,
)
from evidax.analyses.user_models.scoring.user_model import (
    BoundModel,
    refuse_datasets,
    result_fields,
)
from evidax.analyses.user_models.spec import ModelOrderResult
from evidax.sampling.chains import Row
from evidax.sampling.counting import Counted, join
from evidax.sampling.sampler import Data, Sampler, Steps
from evidax.sampling.tempering import Tempering, with_rare
from evidax.spec.columns import Floats, Mask
from evidax.spec.hypotheses.walls import Region
from evidax.spec.jobs import warn_of_problems
from evidax.spec.problems import NOT_COMPUTABLE, ArgumentError, Cause
from evidax.spec.sampling import SamplerOptions


def order_test_from_model(
    model: Any,
    hypothesis: str,
    data: Data | tuple[Any, ...] | None = None,
    *,
    datasets: Data | None = None,
    covariance: Any = None,
    posterior: Any = None,
    prior: Any = None,
    prior_probability: ArrayLike | None = None,
    log_bf_e0: ArrayLike | None = None,
    rivals: Sequence[str] | None = None,
    prior_weights: Sequence[float] | None = None,
    likelihood: Sequence[str] | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
    draws: int = SamplerOptions.draws,
    warmup: int = SamplerOptions.warmup,
    chains: int = SamplerOptions.chains,
    seed: int = 0,
) -> ModelOrderResult:
    """B_re = Pr[restriction | y] / Pr[restriction], with any model as the encompassing one.

    Args:
        model: A NumPyro model; or posterior draws, as a dict by site, a data frame or an `MCMC`
            that has run; or, with `covariance`, estimates by name.
        hypothesis: Inequalities in latent or deterministic sites, such as "beta[0] > beta[1] > 0".
            Several, separated by ";", add a last axis to the results.
        data: The model's arguments, as a dict, a tuple or a data frame.
        datasets: Further arguments, as arrays with a row per data set. Each row gets a result.
        covariance: That of the estimates, which then stand for a normal posterior. The prior is
            centred on the hypotheses' boundary, with a multiple of this covariance.
        posterior: Draws to use instead of running NUTS, while the model gives the prior.
        prior: Draws from the prior, to use instead of simulating the model's.
        prior_probability: Each hypothesis's prior probability, to use instead. One of these two is
            needed unless there is a model with a proper prior, or estimates.
        log_bf_e0: The encompassing model's log Bayes factor against a null, which gives B_r0.
        rivals: What joins the hypotheses in `model_probabilities`: any of "null", "encompassing"
            and "complement". By default the first two, or without `log_bf_e0` the second.
        prior_weights: Those of the hypotheses and then of the rivals; equal by default.
        likelihood: The sites that make up the likelihood; needed if the model has factors.
        tolerance: With estimates, the error allowed in a log probability.
        draws, warmup, chains, seed: How to run NUTS. `draws` counts those of each chain.

    A probability too small to count is found by tempering the model. Without a model it is NaN, as
    are its Bayes factors, and `log_bf_re_upper` and its like hold bounds.

    >>> import evidax, numpy as np
    >>> own = {"mu": np.random.default_rng(0).normal([0, 1, 2], 0.5, (4, 10_000, 3))}
    >>> result = evidax.order_test_from_model(own, "mu[0] < mu[1] < mu[2]", prior_probability=1 / 6)
    >>> print(np.exp(result.log_bf_re).round(1))
    5.1
    """
    if rivals is None:
        rivals = ("encompassing",) if log_bf_e0 is None else ("null", "encompassing")
    options = OrderOptions(
        hypothesis=hypothesis,
        method="nuts" if covariance is None else "integrate",
        tolerance=tolerance,
        rivals=cast("tuple[str, ...]", rivals),  # the options check lists, and make them tuples
        prior_weights=cast("tuple[float, ...] | None", prior_weights),
        draws=draws,
        warmup=warmup,
        chains=chains,
        seed=seed,
    )
    if "null" in rivals and log_bf_e0 is None:
        raise ArgumentError("rivals", "can include the null only with log_bf_e0")
    if prior_probability is not None and prior is not None:
        raise ArgumentError("prior", "cannot go with prior_probability")
    source: _Sampled | _Estimated
    if covariance is None:
        source = _Sampled(model, data, datasets, posterior, likelihood, options)
    elif callable(model) or any(other is not None for other in (data, datasets, posterior)):
        raise ArgumentError("covariance", "goes with estimates, not with a model, data or draws")
    else:
        source = _Estimated(Estimates(model, covariance), options)
    test, shape = source.test, source.shape
    e0 = None if log_bf_e0 is None else broadcast("log_bf_e0", log_bf_e0, shape).reshape(-1, 1)

    if prior_probability is not None:
        before = given_prior(test.prior_probabilities(prior_probability, shape), test.with_rest)
    elif prior is not None:
        before = counted_prior(
            test.count(test.steps("prior", GivenDraws.read("prior", prior, chains)))
        )
    else:
        before = source.prior()
    after = source.posterior()

    result = ModelOrderResult(
        shape=shape,
        options=options,
        method=f"Restrictions of {after.source}, with prior probabilities {before.source}. "
        f"{test.models.describe()}",
        problems=test.problems(after, before, e0),
        **result_fields(test.fields(after, before, e0), shape, source.given),
    )
    return warn_of_problems(result)


class _Sampled:
    """A model, draws, or both."""

    def __init__(
        self,
        model: Any,
        data: Any,
        datasets: Data | None,
        posterior: Any,
        likelihood: Sequence[str] | None,
        options: OrderOptions,
    ) -> None:
        if not callable(model) and (data is not None or posterior is not None):
            raise ArgumentError("model", "must be a NumPyro model to go with `data` or `posterior`")
        argument, draws = ("posterior", posterior) if callable(model) else ("model", model)
        self.given = None
        if draws is not None or not callable(model):
            refuse_datasets(datasets)
            self.given = GivenDraws.read(argument, draws, options.chains)
        self._bound = bound = BoundModel(model, data, datasets) if callable(model) else None
        self._likelihood, self._options = likelihood, options
        shapes = self.given.shapes if self.given else bound.parameter_shapes if bound else {}
        self.test, self.shape = SiteHypotheses(options, shapes), bound.shape if bound else ()

    def prior(self) -> PriorShare:
        if not self._bound:
            message = "is needed with draws, unless `prior` has its own"
            raise ArgumentError("prior_probability", message)
        test = self.test
        hypotheses = test.entries, test.constraints, test.events, test.regions
        return simulated_prior(self._bound, self._likelihood, *hypotheses, self._options)

    def posterior(self) -> PosteriorShare:
        bound, test = self._bound, self.test
        if self.given:
            counted = self._measure(test.steps("posterior", self.given), {})
        else:
            assert bound
            runs = bound.sample(self._sampler, self._options, len(test.entries))
            counted = join(map(self._measure, runs, bound.rows()))
        source = (
            f"{f'the model {bound.name}' if bound else 'a posterior'}, from {counted.draws:,} "
            f"{'given draws' if self.given else 'NUTS draws, and by tempering where few hit'}"
        )
        logs, errors = counted.log_probability, counted.mc_error
        return PosteriorShare(source, logs, errors, counted.faults(), counted)

    @functools.cached_property
    def _sampler(self) -> Sampler:
        assert self._bound
        return self._bound.sampler(lambda sites, _: pick(sites, self.test.entries), self._options)

    def _measure(self, steps: Steps, row: Row) -> Counted:
        bound, test = self._bound, self.test
        if not bound or bound.obstacle_to_sampling() or not test.fits(bound.parameter_shapes):
            return test.count(steps)
        tempering = Tempering(self._sampler, row, bound.reseeded(self._options), len(test.entries))

        def measure(region: Region) -> tuple[float, float]:
            # Beside given draws, a model may have stand-in data and be meant for its prior alone.
            if self.given and not tempering.resembles(steps.values):
                return np.nan, np.nan
            return tempering.log_probability(region)

        return with_rare(test.count(steps), test.regions, measure)


class _Estimated:
    """Estimates with their covariance."""

    shape: tuple[int, ...] = ()
    given = None

    def __init__(self, estimates: Estimates, options: OrderOptions) -> None:
        self.test = SiteHypotheses(options, dict.fromkeys(estimates.names, ()))
        self._normal = estimates.normal([entry.name for entry in self.test.entries])
        self._options = options

    def prior(self) -> PriorShare:
        if not (centred := self._normal.on_boundary(self.test.cells)):
            raise ArgumentError(
                "prior_probability",
                "is needed, since the hypotheses' boundaries have no point in common, so that "
                "their probabilities depend on the prior's width",
            )
        return PriorShare("from a normal prior centred on the boundary", *self._integrate(centred))

    def posterior(self) -> PosteriorShare:
        source = "a normal posterior with the given estimates and covariance, by integration"
        return PosteriorShare(source, *self._integrate(self._normal))

    def _integrate(self, normal: NormalPosterior) -> tuple[Floats, Floats, dict[Cause, Mask]]:
        test, options = self.test, self._options
        allowed = options.tolerance / 2**0.5  # the prior's error and the posterior's share it
        logs, errors = normal.log_probabilities(test.cells, test.with_rest, allowed, options.seed)
        failed, imprecise = ~np.isfinite(logs), ~(errors <= options.tolerance)
        faults = {NOT_COMPUTABLE: np.array([failed.any()]), IMPRECISE: np.array([imprecise.any()])}
        return np.where(failed, np.nan, logs), errors, faults
