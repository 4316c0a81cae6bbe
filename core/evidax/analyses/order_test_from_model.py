"""Order restrictions on any NumPyro model, or on draws from any posterior."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from evidax.analyses.counting import Counted, count, join
from evidax.analyses.prior_share import PriorShare, counted_prior, given_prior, simulated_prior
from evidax.analyses.screening import first_causes
from evidax.analyses.user_model import BoundModel, GivenDraws, refuse_datasets, result_fields
from evidax.models.sampler import Data, Steps
from evidax.models.user import entries_by_name, pick
from evidax.vocabulary import model_results
from evidax.vocabulary.columns import Column, Floats, Indices, Mask
from evidax.vocabulary.hypotheses import mentioned_names, parse_hypotheses, refuse_equalities
from evidax.vocabulary.jobs import warn_of_problems
from evidax.vocabulary.model_results import ModelOrderResult
from evidax.vocabulary.order import ModelSet, OrderOptions
from evidax.vocabulary.problems import ArgumentError, Cause
from evidax.vocabulary.sampling import SamplerOptions


def order_test_from_model(
    model: Any,
    hypothesis: str,
    data: Data | tuple[Any, ...] | None = None,
    *,
    datasets: Data | None = None,
    posterior: Any = None,
    prior: Any = None,
    prior_probability: ArrayLike | None = None,
    log_bf_e0: ArrayLike | None = None,
    rivals: Sequence[str] | None = None,
    prior_weights: Sequence[float] | None = None,
    likelihood: Sequence[str] | None = None,
    draws: int = SamplerOptions.draws,
    warmup: int = SamplerOptions.warmup,
    chains: int = SamplerOptions.chains,
    seed: int = 0,
) -> ModelOrderResult:
    """B_re = Pr[restriction | y] / Pr[restriction], with any model as the encompassing one.

    Args:
        model: A NumPyro model; or posterior draws, as a dict by site or an `MCMC` that has run.
        hypothesis: Inequalities in latent or deterministic sites, such as "beta[0] > beta[1] > 0".
            Several, separated by ";", add a last axis to the results.
        data: The model's arguments, as a dict or a tuple.
        datasets: Further arguments, as arrays with a row per data set. Each row gets a result.
        posterior: Draws to use instead of running NUTS, while the model gives the prior.
        prior: Draws from the prior, to use instead of simulating the model's.
        prior_probability: Each hypothesis's prior probability, to use instead. One of these two is
            needed unless there is a model with a proper prior.
        log_bf_e0: The encompassing model's log Bayes factor against a null, which gives B_r0.
        rivals: What joins the hypotheses in `model_probabilities`: any of "null", "encompassing"
            and "complement". By default the first two, or without `log_bf_e0` the second.
        prior_weights: Those of the hypotheses and then of the rivals; equal by default.
        likelihood: The sites that make up the likelihood; needed if the model has factors.
        draws, warmup, chains, seed: How to run NUTS. `draws` counts those of each chain.

    Where no draw meets a hypothesis, its Bayes factors are upper bounds and the status says so.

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
        method="nuts",
        rivals=cast("tuple[str, ...]", rivals),  # the options check lists, and make them tuples
        prior_weights=cast("tuple[float, ...] | None", prior_weights),
        draws=draws,
        warmup=warmup,
        chains=chains,
        seed=seed,
    )
    if "null" in rivals and log_bf_e0 is None:
        raise ArgumentError("rivals", "can include the null only with log_bf_e0")
    bound, given = _sources(model, data, datasets, posterior, options)
    test = _Test(options, given.shapes if given else bound.parameter_shapes if bound else {})
    shape = bound.shape if bound else ()
    e0 = None if log_bf_e0 is None else _spread("log_bf_e0", log_bf_e0, shape).reshape(-1, 1)

    if prior_probability is not None and prior is not None:
        raise ArgumentError("prior", "cannot go with prior_probability")
    if prior_probability is not None:
        before = given_prior(test.prior_probabilities(prior_probability, shape))
    elif prior is not None:
        before = counted_prior(test.count_given("prior", GivenDraws.read("prior", prior, chains)))
    elif bound:
        before = simulated_prior(
            bound, likelihood, test.entries, test.constraints, test.events, seed
        )
    else:
        raise ArgumentError("prior_probability", "is needed with draws, unless `prior` has its own")

    if given:
        after = test.count_given("posterior", given)
    else:
        assert bound
        after = test.count(bound.sample(lambda sites, _: pick(sites, test.entries), options))

    values = test.fields(after, before, e0) | after.diagnostics
    result = ModelOrderResult(
        shape=shape,
        options=options,
        method=f"Restrictions of {f'the model {bound.name}' if bound else 'a posterior'}, from "
        f"{after.draws:,} {'given draws' if given else 'NUTS draws'}, with prior probabilities "
        f"{before.source}. {test.models.describe()}",
        problems=_problems(after, before, e0),
        **result_fields(values, shape, given),
    )
    return warn_of_problems(result)


class _Test:
    """The hypotheses of one call, over sites of these shapes, and the models that it compares."""

    def __init__(self, options: OrderOptions, shapes: Mapping[str, tuple[int, ...]]) -> None:
        known = entries_by_name(shapes, options.hypothesis)
        names = mentioned_names(options.hypothesis, among=list(known))
        self.entries = [known[name] for name in names]
        self._shapes = {entry.site: shapes[entry.site] for entry in self.entries}
        self._hypotheses = parse_hypotheses(options.hypothesis, names)
        refuse_equalities(
            self._hypotheses,
            "draws never meet an equality; use bounds such as -0.1 < a - b < 0.1, or make it the "
            "null and give log_bf_e0",
        )
        self.constraints = [c for each in self._hypotheses for c in each.constraints]
        self._axis = (len(self._hypotheses),) if len(self._hypotheses) > 1 else ()
        self._rivals = options.rivals or ()
        texts = tuple(hypothesis.text for hypothesis in self._hypotheses)
        self.models = ModelSet.weighted(texts, self._rivals, options.prior_weights)

    def events(self, values: Floats) -> list[Mask]:
        """Where each hypothesis holds and then, if it is a rival, where none does."""
        holds = [hypothesis.holds(values) for hypothesis in self._hypotheses]
        return [*holds, ~np.any(holds, axis=0)] if "complement" in self._rivals else holds

    def prior_probabilities(self, given: ArrayLike, shape: tuple[int, ...]) -> Floats:
        """Those of the events, from those of the hypotheses."""
        each = _spread("prior_probability", given, shape + self._axis)
        each = each.reshape(-1, len(self._hypotheses))
        if "complement" in self._rivals and self._axis:
            message = "can include the complement of several hypotheses only with prior draws"
            raise ArgumentError("rivals", message)
        return np.hstack([each, 1 - each]) if "complement" in self._rivals else each

    def count(self, rows: Iterable[Steps]) -> Counted:
        def count_row(steps: Steps) -> Counted:
            values = np.where(np.isfinite(steps.values), steps.values, np.nan)
            return count(steps._replace(values=values), self.events(values))

        return join(map(count_row, rows))

    def count_given(self, argument: str, given: GivenDraws) -> Counted:
        given.require(argument, self._shapes)
        return self.count([given.steps(np.stack([given.of(e) for e in self.entries], -1))])

    def fields(self, after: Counted, before: PriorShare, e0: Floats | None) -> dict[str, Floats]:
        """The result's fields, but for the diagnostics, with a leading axis over rows."""
        log_bf_re = after.log_probability - before.log_probability
        # An error in a probability moves its log and its complement's in opposite directions.
        odds_errors = (part.mc_error + part.complement_mc_error for part in (after, before))
        by_event = {
            "log_bf_re": log_bf_re,
            "log_bf_rc": log_bf_re - (after.log_complement - before.log_complement),
            "log_posterior_probability": after.log_probability,
            "log_prior_probability": before.log_probability,
            "log_complement_probability": after.log_complement,
            "mc_error": np.hypot(after.mc_error, before.mc_error),
            "complement_mc_error": after.complement_mc_error,
            "rc_mc_error": np.hypot(*odds_errors),
            "hits": after.hits,
        }
        if e0 is not None:
            e0 = np.where(np.isfinite(e0), e0, np.nan)
            by_event |= {"log_bf_e0": e0, "log_bf_r0": log_bf_re + e0}
        own = np.s_[:, : len(self._hypotheses)]
        fields = {
            name: np.broadcast_to(array, log_bf_re.shape)[own].reshape(-1, *self._axis)
            for name, array in by_event.items()
        }
        over_null = None if e0 is None else e0[:, 0]
        shares = self.models.probabilities(log_bf_re[own], over_null, log_bf_re[:, -1])
        return {**fields, "model_probabilities": shares}


def _sources(
    model: Any, data: Any, datasets: Data | None, posterior: Any, options: SamplerOptions
) -> tuple[BoundModel | None, GivenDraws | None]:
    """The model, the draws, or both."""
    if callable(model) and posterior is None:
        return BoundModel(model, data, datasets), None
    refuse_datasets(datasets)
    if callable(model):
        return BoundModel(model, data, None), GivenDraws.read(
            "posterior", posterior, options.chains
        )
    if data is not None or posterior is not None:
        raise ArgumentError("model", "must be a NumPyro model to go with `data` or `posterior`")
    return None, GivenDraws.read("model", model, options.chains)


def _problems(after: Counted, before: PriorShare, log_bf_e0: Floats | None) -> dict[Cause, Indices]:
    faults = dict(before.faults)
    if log_bf_e0 is not None:
        faults[model_results.BAD_LOG_BF_E0] = ~np.isfinite(log_bf_e0[:, 0])
    for cause, rows in after.faults().items():
        faults[cause] = faults.get(cause, False) | rows
    faults[model_results.ALL_PRIOR_HITS] = np.asarray(np.isnan(before.log_complement).any(1))
    return first_causes(
        {cause: np.broadcast_to(rows, len(after.hits)) for cause, rows in faults.items()}
    )


def _spread(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = Column(name, "", typical=1.0).to_array(values)
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ArgumentError(name, f"has shape {array.shape}, where {shape} is needed") from None
