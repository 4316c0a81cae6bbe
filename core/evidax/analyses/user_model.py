"""A user's NumPyro model with its data, and draws that the user already has."""

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import ArrayLike, NDArray

from evidax.analyses.chains import LANES, Row, sample_rows, stream_seed
from evidax.models.compiling import with_own_arrays
from evidax.models.sampler import Data, Sampler, Sites, Steps
from evidax.models.user import Entry, Model, Role, Site, describe_sites
from evidax.vocabulary.columns import Floats
from evidax.vocabulary.hypothesis_algebra import advice_on
from evidax.vocabulary.problems import ArgumentError
from evidax.vocabulary.results import freeze
from evidax.vocabulary.sampling import MAX_CHAINS, MIN_DRAWS, SamplerOptions

_ACCEPTANCE = 0.9  # above NumPyro's 0.8: somewhat slower, with far fewer divergences
_MAX_DEPTH = 10
# Many data sets run this many chains abreast, unless their data or draws would fill the memory.
_WIDE_LANES, _MOST_NUMBERS_WHEN_WIDE = 32, 50_000
_NUMBERS_AT_ONCE = 2**22  # across the sites of all the draws that are evaluated together
_MOST_DRAWS_AT_ONCE = 2**14


class BoundModel:
    """A model with the arguments that all data sets share, and a row of the others for each."""

    def __init__(
        self, model: Model, data: Data | tuple[Any, ...] | None, datasets: Data | None
    ) -> None:
        if not callable(model):
            raise ArgumentError("model", f"must be a NumPyro model, not {type(model).__name__}")
        if not isinstance(data, Mapping | tuple | None):
            raise ArgumentError("data", "must be a dict or a tuple of the model's arguments")
        args, kwargs = (data, {}) if isinstance(data, tuple) else ((), dict(data or {}))
        self.function = with_own_arrays(functools.partial(model, *args, **kwargs))
        self.name = getattr(model, "__name__", type(model).__name__)
        self._shared = {"args": args, "kwargs": kwargs}
        self._columns, self.shape = ({}, ()) if datasets is None else _stacked(datasets)
        if twice := kwargs.keys() & self._columns.keys():
            raise ArgumentError("datasets", f"repeats {min(twice)!r}, which is also in data")
        with jax.enable_x64(True):
            self.sites = describe_sites(self.function, next(self.rows()))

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

    @property
    def draws_at_once(self) -> int:
        return int(np.clip(_NUMBERS_AT_ONCE // max(self.numbers, 1), 1, _MOST_DRAWS_AT_ONCE))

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
        leaves = map(_numeric, jax.tree.leaves(self._shared))
        numbers = {"shared": [leaf for leaf in leaves if leaf is not None]}
        return int(stream_seed(numbers, seed).view(np.uint64)[0]) >> 1

    def sample(
        self, track: Callable[[Sites, Data], Array], options: SamplerOptions
    ) -> Iterator[Steps]:
        """Each data set's posterior draws of the tracked quantities.

        The sampler is compiled for this call alone: a model may read variables that have changed
        since the last one.
        """
        if not self.with_role("observed", "factor"):
            raise ArgumentError("data", "leaves the model with no observed site")
        if not (latent := self.with_role("latent")):
            raise ArgumentError("model", "has no latent site")
        if discrete := [name for name, site in latent.items() if site.is_discrete]:
            remedy = "sum it out, or pass your own draws as `posterior`"
            raise ArgumentError("model", f"NUTS cannot move the discrete {discrete[0]!r}; {remedy}")
        sampler = Sampler(
            self.function,
            track,
            warmup=options.warmup_steps,
            acceptance=_ACCEPTANCE,
            max_depth=_MAX_DEPTH,
        )
        is_wide = self.shape and max(self.numbers, options.draws) <= _MOST_NUMBERS_WHEN_WIDE
        options = replace(options, seed=self.seed(options.seed))
        return sample_rows(sampler, self.rows(), options, _WIDE_LANES if is_wide else LANES)


@dataclass(frozen=True)
class GivenDraws:
    """Draws by site, with leading axes (chains, draws)."""

    sites: dict[str, Floats]
    diverged: NDArray[np.bool_] | None

    @classmethod
    def read(cls, argument: str, source: Any, chains: int) -> "GivenDraws":
        """From a NumPyro `MCMC` that has run, or from a mapping of names to arrays.

        An array's first axis is over chains if it is short, and otherwise over the draws of that
        many `chains`, one after another.
        """
        diverged = None
        if hasattr(source, "get_samples"):
            diverged = source.get_extra_fields(group_by_chain=True).get("diverging")
            source = source.get_samples(group_by_chain=True)
        if not hasattr(source, "keys") or not len(source.keys()):
            raise ArgumentError(argument, "must map the names of sites to arrays of their draws")
        arrays = {str(name): _real(argument, name, source[name]) for name in source}
        length = len(next(iter(arrays.values())))
        axes = 2 if length <= MAX_CHAINS else 1
        leading, *others = {array.shape[:axes] for array in arrays.values()}
        if others:
            raise ArgumentError(argument, "needs the same number of draws of every site")
        if len(leading) < axes or not length or leading[-1] < MIN_DRAWS:
            raise ArgumentError(argument, f"needs at least {MIN_DRAWS} draws in each chain")
        if axes == 1:
            chains = chains if length % chains == 0 and length >= chains * MIN_DRAWS else 1
            leading = (chains, length // chains)
        sites = {name: a.reshape(leading + a.shape[axes:]) for name, a in arrays.items()}
        return cls(sites, None if diverged is None else np.asarray(diverged))

    @property
    def chains(self) -> int:
        return len(next(iter(self.sites.values())))

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: draws.shape[2:] for name, draws in self.sites.items()}

    def require(self, argument: str, shapes: Mapping[str, tuple[int, ...]]) -> None:
        for name, shape in shapes.items():
            if self.shapes.get(name) != shape:
                raise ArgumentError(argument, f"needs draws of {name!r}, each of shape {shape}")

    def of(self, entry: Entry) -> Floats:
        by_entry = np.moveaxis(self.sites[entry.site], (0, 1), (-2, -1))
        return np.asarray(by_entry[entry.index])

    def steps(self, values: Floats) -> Steps:
        """Quantities worked out from these draws, as a sampler would have left them."""
        diverged = np.zeros(values.shape[:2], bool) if self.diverged is None else self.diverged
        return Steps(values, values[..., :0], diverged)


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
    if not isinstance(datasets, Mapping) or not datasets:
        raise ArgumentError("datasets", "must map arguments to arrays with a row per data set")
    columns = {}
    for name, values in datasets.items():
        if (array := _numeric(values)) is None or not array.ndim or not len(array):
            message = f"{name!r} must be an array of numbers with a row per data set"
            raise ArgumentError("datasets", message)
        columns[name] = array
    if len(shapes := {array.shape[:1] for array in columns.values()}) > 1:
        raise ArgumentError("datasets", "needs the same number of rows in every array")
    return columns, shapes.pop()


def _real(argument: str, name: object, values: ArrayLike) -> Floats:
    if (array := _numeric(values)) is None or not array.ndim:
        raise ArgumentError(argument, f"the draws of {name!r} must be an array of real numbers")
    return array.astype(np.float64, copy=False)


def _numeric(values: Any) -> NDArray[Any] | None:
    """Real numbers as an array, with float64 for floats and NaN where masked; otherwise None."""
    try:
        array = np.asarray(values)
    except (TypeError, ValueError):
        return None
    if array.dtype.kind not in "biuf":
        return None
    if np.ma.is_masked(values):
        return np.where(np.ma.getmaskarray(values), np.nan, array.astype(np.float64))
    return array.astype(np.float64, copy=False) if array.dtype.kind == "f" else array
