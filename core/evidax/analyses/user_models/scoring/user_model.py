"""A user's NumPyro model with its data."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

import jax
import numpy as np
from narwhals.dependencies import is_into_dataframe
from numpy.typing import NDArray

from evidax.analyses.user_models.kernels.sites import (
    Model,
    Role,
    Site,
    describe_sites,
    with_idle_entries_held,
)
from evidax.analyses.user_models.scoring.given_draws import GivenDraws
from evidax.analyses.user_models.scoring.user_data import by_name, in_one_order, numeric, readings
from evidax.engine.compiling import cautious_jit, with_own_arrays
from evidax.sampling.chains import LANES, Row, sample_rows, stream_seed
from evidax.sampling.quiet import numpyro
from evidax.sampling.sampler import Data, Sampler, Steps, Track
from evidax.spec.columns import Floats
from evidax.spec.hypotheses.algebra import advice_on
from evidax.spec.problems import ArgumentError
from evidax.spec.results import freeze
from evidax.spec.sampling import SamplerOptions

_MAX_DEPTH = 10
# Many data sets run this many chains abreast, unless their data or draws would fill the memory.
_WIDE_LANES, _MOST_NUMBERS_WHEN_WIDE, _MOST_KEPT_WHEN_WIDE = 32, 50_000, 500_000
_NUMBERS_AT_ONCE = 2**22  # across the sites of all the draws that are evaluated together
_MOST_DRAWS_AT_ONCE = 2**14


class BoundModel:
    """A model with the arguments that all data sets share, and a row of the others for each."""

    def __init__(
        self, model: Model, data: Data | tuple[Any, ...] | None, datasets: Data | None
    ) -> None:
        if not callable(model):
            raise ArgumentError("model", f"must be a NumPyro model, not {type(model).__name__}")
        args, kwargs = (data, {}) if isinstance(data, tuple) else ((), by_name(data))
        if kwargs is None and data is not None:
            message = "must be a dict, a tuple or a data frame of the model's arguments"
            raise ArgumentError("data", message)
        if kwargs and is_into_dataframe(data):  # a frame has identifiers and notes too
            taken = inspect.signature(model).parameters
            if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in taken.values()):
                kwargs = {name: column for name, column in kwargs.items() if name in taken}
        self.name = getattr(model, "__name__", type(model).__name__)
        self._columns, self.shape = ({}, ()) if datasets is None else _stacked(datasets)
        if twice := (kwargs or {}).keys() & self._columns.keys():
            raise ArgumentError("datasets", f"repeats {min(twice)!r}, which is also in data")
        self._bind(model, (args, kwargs or {}))

    def _bind(self, model: Model, arguments: Any) -> None:
        errors = []
        for args, kwargs in readings(arguments):
            self._shared = {"args": args, "kwargs": kwargs}
            self.function = with_own_arrays(functools.partial(model, *args, **kwargs))
            try:
                with jax.enable_x64(True):
                    self.sites = describe_sites(self.function, next(self.rows()))
                return
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                errors.append(error)
        raise errors[0]

    def rows(self) -> Iterator[Row]:
        for row in range(math.prod(self.shape)):
            yield {name: values[row] for name, values in self._columns.items()}

    def with_role(self, *roles: Role) -> dict[str, Site]:
        return {name: site for name, site in self.sites.items() if site.role in roles}

    @property
    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: s.shape for name, s in self.with_role("latent", "deterministic").items()}

    @property
    def numbers(self) -> int:
        """How many numbers one draw of all the sites has."""
        return sum(math.prod(site.shape) for site in self.sites.values())

    def draws_at_once(self, copies: int = 1) -> int:
        """How many draws to evaluate together, if each needs this many copies of the sites."""
        numbers = max(self.numbers, 1) * max(copies, 1)
        return int(np.clip(_NUMBERS_AT_ONCE // numbers, 1, _MOST_DRAWS_AT_ONCE))

    def likelihood_terms(self, named: Sequence[str] | None) -> list[str]:
        """The sites that make up the likelihood. Whether a factor does, only the user knows."""
        candidates = list(self.with_role("observed", "factor"))
        if named is None and (factors := list(self.with_role("factor"))):
            raise ArgumentError(
                "likelihood",
                f"must list the sites that make up the likelihood, out of {candidates}, since the "
                f"factor {factors[0]!r} could also be part of the prior",
            )
        terms = candidates if named is None else [named] if isinstance(named, str) else named
        for term in terms:
            if term not in candidates:
                advice = advice_on(str(term), candidates)
                raise ArgumentError("likelihood", f"{term!r} is not an observed site; {advice}")
        return list(dict.fromkeys(terms))

    def seed(self, seed: int) -> int:
        """A seed that also depends on the shared data, which rows do not carry."""
        leaves = map(numeric, jax.tree.leaves(self._shared))
        numbers = {"shared": [leaf for leaf in leaves if leaf is not None]}
        return int(stream_seed(numbers, seed).view(np.uint64)[0]) >> 1

    def obstacle_to_sampling(self) -> ArgumentError | None:
        if not self.with_role("observed", "factor"):
            return ArgumentError("data", "leaves the model with no observed site")
        if not (latent := self.with_role("latent")):
            return ArgumentError("model", "has no latent site")
        if discrete := [name for name, site in latent.items() if site.is_discrete]:
            remedy = "sum it out, or pass your own draws as `posterior`"
            return ArgumentError(
                "model", f"NUTS cannot move the discrete {discrete[0]!r}; {remedy}"
            )
        return None

    def sampler(
        self, track: Track, options: SamplerOptions, without: Sequence[str] = ()
    ) -> Sampler:
        """NUTS for the posterior, or `without` the likelihood's sites for the prior.

        It is compiled for this call alone: a model may read variables that have changed since the
        last one.
        """
        model = with_idle_entries_held(numpyro.handlers.block(self.function, hide=list(without)))
        return Sampler(model, track, warmup=options.warmup_steps, max_depth=_MAX_DEPTH)

    def sample(self, sampler: Sampler, options: SamplerOptions, tracked: int) -> Iterator[Steps]:
        """Each data set's posterior draws of the sampler's `tracked` quantities."""
        if obstacle := self.obstacle_to_sampling():
            raise obstacle
        is_wide = self.shape and max(self.numbers, options.draws) <= _MOST_NUMBERS_WHEN_WIDE
        is_wide = is_wide and tracked * options.draws <= _MOST_KEPT_WHEN_WIDE
        lanes = _WIDE_LANES if is_wide else LANES
        return sample_rows(sampler, self.rows(), self.reseeded(options), lanes)

    def reseeded(self, options: SamplerOptions) -> SamplerOptions:
        return replace(options, seed=self.seed(options.seed))


def over_draws(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any, int], Any]:
    """Make a JAX function of (shared, one draw) a NumPy one of (shared, draws, most at once)."""
    compiled = cautious_jit(jax.vmap(function, (None, 0)))

    def call(shared: Any, draws: Any, most: int) -> Any:
        count = len(jax.tree.leaves(draws)[0])
        parts = math.ceil(count / most)
        chosen = np.resize(np.arange(count), (parts, math.ceil(count / parts)))
        with jax.enable_x64(True):
            found = [compiled(shared, jax.tree.map(itemgetter(some), draws)) for some in chosen]
        return jax.tree.map(lambda *arrays: np.concatenate(arrays)[:count], *found)

    return call


def result_fields(
    values: Mapping[str, Floats], shape: tuple[int, ...], given: GivenDraws | None
) -> dict[str, Any]:
    """Read-only fields, from arrays over rows. Bare draws say nothing of divergences."""
    fields = {name: freeze(np.array(a).reshape(shape + a.shape[1:])) for name, a in values.items()}
    return {**fields, "divergences": None} if given and given.diverged is None else fields


def refuse_datasets(datasets: Data | None) -> None:
    if datasets is not None:
        raise ArgumentError("datasets", "cannot go with given draws, which are of one data set")


def _stacked(datasets: Data) -> tuple[dict[str, NDArray[Any]], tuple[int, ...]]:
    if not (named := by_name(datasets)):
        raise ArgumentError("datasets", "must map arguments to arrays with a row per data set")
    columns = {}
    for name, values in in_one_order("datasets", named).items():
        if (array := numeric(values)) is None or not array.ndim or not len(array):
            message = f"{name!r} must be an array of numbers with a row per data set"
            raise ArgumentError("datasets", message)
        columns[name] = array
    if len(shapes := {array.shape[:1] for array in columns.values()}) > 1:
        raise ArgumentError("datasets", "needs the same number of rows in every array")
    return columns, shapes.pop()
