"""Order restrictions on any NumPyro model, on draws from any posterior, or on estimates."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from evidax.analyses.chains import Row
from evidax.analyses.counting import Counted, count, join
from evidax.analyses.estimates import Estimates, Normal
from evidax.analyses.given_draws import GivenDraws
from evidax.analyses.prior_share import PriorShare, counted_prior, given_prior, simulated_prior
from evidax.analyses.screening import first_causes
from evidax.analyses.tempering import Tempering, with_rare
from evidax.analyses.user_data import by_name
from evidax.analyses.user_model import BoundModel, refuse_datasets, result_fields
from evidax.models.sampler import Data, Sampler, Steps
from evidax.models.user import entries_by_name, pick
from evidax.vocabulary import model_results, sampling
from evidax.vocabulary.columns import Column, Floats, Indices, Mask
from evidax.vocabulary.hypotheses import mentioned_names, parse_hypotheses, refuse_equalities
from evidax.vocabulary.jobs import warn_of_problems
from evidax.vocabulary.model_results import ModelOrderResult
from evidax.vocabulary.order import DEFAULT_TOLERANCE, IMPRECISE, ModelSet, OrderOptions
from evidax.vocabulary.problems import NOT_COMPUTABLE, ArgumentError, Cause
from evidax.vocabulary.walls import Region, cell_of, contested
from evidax.vocabulary.sampling import SamplerOptions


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
    e0 = None if log_bf_e0 is None else _spread("log_bf_e0", log_bf_e0, shape).reshape(-1, 1)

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


class _Posterior(NamedTuple):
    """Arrays of shape (rows, events)."""

    source: str
    log_probability: Floats
    mc_error: Floats
    faults: dict[Cause, Mask]
    counted: Counted | None = None


class _Test:
    """The hypotheses of one call, over sites of these shapes, and the models that it compares.

    Its events are the regions that `contested` lists.
    """

    def __init__(self, options: OrderOptions, shapes: Mapping[str, tuple[int, ...]]) -> None:
        known = entries_by_name(shapes, options.hypothesis)
        names = mentioned_names(options.hypothesis, among=list(known))
        self.entries = [known[name] for name in names]
        self._shapes = {entry.site: shapes[entry.site] for entry in self.entries}
        self._hypotheses = parse_hypotheses(options.hypothesis, names)
        refuse_equalities(
            self._hypotheses,
            "draws never meet an equality, nor does a normal posterior; use bounds such as "
            "-0.1 < a - b < 0.1, or make it the null and give log_bf_e0",
        )
        self.constraints = [c for each in self._hypotheses for c in each.constraints]
        self._axis = (len(self._hypotheses),) if len(self._hypotheses) > 1 else ()
        rivals = options.rivals or ()
        self._texts = tuple(hypothesis.text for hypothesis in self._hypotheses)
        self.models = ModelSet.weighted(self._texts, rivals, options.prior_weights)
        self.with_rest = "complement" in rivals
        self.cells = [cell_of(h.inequalities, h.inequality_bounds) for h in self._hypotheses]
        self.regions = contested(self.cells, self.with_rest)
        size = len(self._hypotheses)
        self._inside, self._outside = np.s_[:, :size], np.s_[:, size : 2 * size]

    def events(self, values: Floats) -> list[Mask]:
        """Unlike the regions, these tell < from ≤, which matters for discrete sites."""
        holds = [hypothesis.holds(values) for hypothesis in self._hypotheses]
        rest = [~np.any(holds, axis=0)] if self.with_rest else []
        return [*holds, *(~mask for mask in holds), *rest]

    def prior_probabilities(self, given: Any, shape: tuple[int, ...]) -> Floats:
        """One for each hypothesis: in their order, or labelled with their texts."""
        labelled = by_name(given) or {}
        if self._axis and not all(label.isdigit() for label in labelled):
            if labelled.keys() != set(self._texts):
                raise ArgumentError("prior_probability", f"needs the labels {self._texts}")
            given = np.stack([labelled[text] for text in self._texts], -1)
        each = _spread("prior_probability", given, shape + self._axis)
        if self._axis and np.shape(given)[-1:] != self._axis:
            message = f"needs one number for each of the {len(self._texts)} hypotheses"
            raise ArgumentError("prior_probability", message)
        return each.reshape(-1, len(self._texts))

    def fits(self, shapes: Mapping[str, tuple[int, ...]]) -> bool:
        return self._shapes.items() <= shapes.items()

    def count(self, steps: Steps) -> Counted:
        values = np.where(np.isfinite(steps.values), steps.values, np.nan)
        return count(steps._replace(values=values), self.events(values))

    def steps(self, argument: str, given: GivenDraws) -> Steps:
        given.require(argument, self._shapes)
        return given.steps(np.stack([given.of(entry) for entry in self.entries], -1))

    def fields(self, after: _Posterior, before: PriorShare, e0: Floats | None) -> dict[str, Floats]:
        """The result's fields, with a leading axis over rows."""
        inside, outside, counted = self._inside, self._outside, after.counted
        gains = after.log_probability - before.log_probability
        # An error in a probability moves its log and its complement's in opposite directions.
        odds_errors = (part.mc_error[inside] + part.mc_error[outside] for part in (after, before))
        each = {
            "log_bf_re": gains[inside],
            "log_bf_rc": gains[inside] - gains[outside],
            "log_posterior_probability": after.log_probability[inside],
            "log_prior_probability": before.log_probability[inside],
            "log_complement_probability": after.log_probability[outside],
            "mc_error": np.hypot(after.mc_error, before.mc_error)[inside],
            "complement_mc_error": after.mc_error[outside],
            "rc_mc_error": np.hypot(*odds_errors),
        }
        if e0 is not None:
            e0 = np.where(np.isfinite(e0), e0, np.nan)
            each |= {"log_bf_e0": e0, "log_bf_r0": gains[inside] + e0}
        if counted:
            most = counted.log_bound - before.log_probability
            bounds = {
                "log_bf_r0_upper": most[inside] + (np.nan if e0 is None else e0),
                "log_bf_re_upper": most[inside],
                "log_bf_rc_upper": most[inside] - gains[outside],
                "log_bf_rc_lower": gains[inside] - most[outside],
            }
            each |= {name: bound for name, bound in bounds.items() if not np.isnan(bound).all()}
            each["hits"] = counted.hits[inside]
        fields = {
            name: np.broadcast_to(array, gains[inside].shape).reshape(-1, *self._axis)
            for name, array in each.items()
        }
        over_null = None if e0 is None else e0[:, 0]
        shares = self.models.probabilities(gains[inside], over_null, gains[:, -1])
        return {**fields, "model_probabilities": shares, **(counted.diagnostics if counted else {})}

    def problems(
        self, after: _Posterior, before: PriorShare, e0: Floats | None
    ) -> dict[Cause, Indices]:
        def unmeasured(logs: Floats) -> list[Mask]:
            """Any hypothesis or their rest, and any hypothesis's complement."""
            others = np.delete(logs, self._outside[1], axis=1)
            return [np.asarray(np.isnan(part).any(1)) for part in (others, logs[self._outside])]

        faults = dict(before.faults)
        faults[model_results.NO_PRIOR_HITS], no_outside = unmeasured(before.log_probability)
        if e0 is not None:
            faults[model_results.BAD_LOG_BF_E0] = ~np.isfinite(e0[:, 0])
        for cause, rows in after.faults.items():
            faults[cause] = faults.get(cause, False) | rows
        faults[sampling.NO_HITS], faults[sampling.ALL_HITS] = unmeasured(after.log_probability)
        faults[model_results.ALL_PRIOR_HITS] = no_outside
        size = len(after.log_probability)
        return first_causes({cause: np.broadcast_to(mask, size) for cause, mask in faults.items()})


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
        self.test, self.shape = _Test(options, shapes), bound.shape if bound else ()

    def prior(self) -> PriorShare:
        if not self._bound:
            message = "is needed with draws, unless `prior` has its own"
            raise ArgumentError("prior_probability", message)
        test = self.test
        hypotheses = test.entries, test.constraints, test.events, test.regions
        return simulated_prior(self._bound, self._likelihood, *hypotheses, self._options)

    def posterior(self) -> _Posterior:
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
        return _Posterior(source, logs, errors, counted.faults(), counted)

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
        self.test = _Test(options, dict.fromkeys(estimates.names, ()))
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

    def posterior(self) -> _Posterior:
        source = "a normal posterior with the given estimates and covariance, by integration"
        return _Posterior(source, *self._integrate(self._normal))

    def _integrate(self, normal: Normal) -> tuple[Floats, Floats, dict[Cause, Mask]]:
        test, options = self.test, self._options
        allowed = options.tolerance / 2**0.5  # the prior's error and the posterior's share it
        logs, errors = normal.log_probabilities(test.cells, test.with_rest, allowed, options.seed)
        failed, imprecise = ~np.isfinite(logs), ~(errors <= options.tolerance)
        faults = {NOT_COMPUTABLE: np.array([failed.any()]), IMPRECISE: np.array([imprecise.any()])}
        return np.where(failed, np.nan, logs), errors, faults


def _spread(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = Column(name, "", typical=1.0).to_array(values)
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ArgumentError(name, f"has shape {array.shape}, where {shape} is needed") from None
