"""Look into a user's NumPyro model: its sites, its prior and its likelihood."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evidax.engine.compiling import ONE_MODEL_AT_A_TIME
from evidax.sampling.quiet import distributions, numpyro
from evidax.sampling.sampler import Data, Sites

Model = Callable[..., object]
Role = Literal["latent", "deterministic", "observed", "factor"]
Message = dict[str, Any]  # what NumPyro records of a site

_WRAPPERS = {"ExpandedDistribution", "Independent", "MaskedDistribution"}
_SYMMETRIC = _WRAPPERS | {"Normal", "LogNormal", "MultivariateNormal", "Cauchy", "Laplace"}


@dataclass(frozen=True)
class Site:
    role: Role
    shape: tuple[int, ...]
    is_discrete: bool = False
    is_joint: bool = False  # its entries constrain one another, as those of a simplex do
    is_proper: bool = True  # a draw from its distribution is a draw from the model's density
    is_real: bool = False  # its entries may be any real numbers
    is_symmetric: bool = False  # it is observed, and its location is orthogonal to its scale


@dataclass(frozen=True)
class Entry:
    """One number of a site."""

    site: str
    index: tuple[int, ...]

    @property
    def name(self) -> str:
        return f"{self.site}[{','.join(map(str, self.index))}]" if self.index else self.site


def entries_by_name(shapes: Mapping[str, tuple[int, ...]], text: str) -> dict[str, Entry]:
    """All entries of the sites that occur in the text, and the first entry of each other site."""
    entries = (
        Entry(site, index)
        for site, shape in shapes.items()
        for index in np.ndindex(shape if site in text else (1,) * len(shape))
        if math.prod(shape)
    )
    return {entry.name: entry for entry in entries}


def pick(sites: Sites, entries: Iterable[Entry]) -> Array:
    """The entries' values as a vector."""
    return jnp.array([jnp.asarray(sites[entry.site])[entry.index] for entry in entries], float)


def describe_sites(model: Model, data: Data) -> dict[str, Site]:
    """The model's sample and deterministic sites. Nothing is computed."""
    sites = {}

    def record(data: Data) -> None:
        for name, message in _trace_start(model, data, jax.random.key(0)).items():
            if message["type"] in ("sample", "deterministic"):
                sites[name] = _describe(message)

    jax.eval_shape(record, data)
    return sites


def draw_from_prior(model: Model, data: Data, key: Array) -> Sites:
    """One draw of every site, for a model whose latent sites are all proper."""
    messages = _trace(numpyro.handlers.seed(model, key), data)
    return {name: message["value"] for name, message in messages.items()}


def draw_start(model: Model, data: Data, key: Array) -> Sites:
    """Valid values of the sample sites, whether or not the prior is proper."""
    messages = _trace_start(model, data, key)
    return {name: m["value"] for name, m in messages.items() if m["type"] == "sample"}


def with_idle_entries_held(model: Model) -> Model:
    """`obs_mask` leaves a latent entry without any density beside each observed value.

    Nothing reads those entries, but chains would drift in them for ever. Here they are normal.
    """

    def held(**data: Any) -> None:
        for name, message in _trace(model, data).items():
            if is_imputed(name, message):
                for mask, fn in _masks(message["fn"]):
                    transform = distributions.biject_to(fn.support)
                    free = transform.inv(message["value"])
                    squares = (free**2).sum(tuple(range(-transform.domain.event_dim, 0)))
                    each = -squares / 2 - transform.log_abs_det_jacobian(free, message["value"])
                    numpyro.factor(f"_{name}_idle", jnp.where(mask, 0, each).sum())

    return held


def is_imputed(name: str, message: Message) -> bool:
    """Whether this is the site in which `obs_mask` keeps missing values."""
    is_latent = message["type"] == "sample" and not message["is_observed"]
    return is_latent and name.endswith("_unobserved") and bool(_masks(message["fn"]))


def _masks(distribution: Any) -> list[tuple[Any, Any]]:
    """The innermost mask, if any, with the distribution that it covers."""
    masked = (d for d in _layers(distribution) if isinstance(d, distributions.MaskedDistribution))
    return [(layer._mask, layer.base_dist) for layer in masked][-1:]


def log_likelihood(
    model: Model, data: Data, terms: list[str], latent: Sites, fixed: Mapping[Entry, Any]
) -> Array:
    """The summed log density of the sites `terms`, at `latent` but for the `fixed` entries."""
    return total(*log_densities(model, data, latent, fixed), terms)


def log_densities(
    model: Model, data: Data, latent: Sites | Callable[[Message], Any], fixed: Mapping[Entry, Any]
) -> tuple[Sites, dict[str, Message]]:
    """Each sample site's log density, and the trace. `latent` gives the values of sites.

    Deterministic sites are worked out afresh, so a fixed entry reaches all that depend on it.
    """

    def value_of(message: Message) -> Any:
        name = message["name"]
        value = latent(message) if callable(latent) else latent.get(name, message["value"])
        for entry, number in fixed.items():
            if entry.site == name:
                value = jnp.asarray(value, float).at[entry.index].set(number)
        return value

    section = numpyro.handlers.substitute(numpyro.handlers.seed(model, 0), substitute_fn=value_of)
    with ONE_MODEL_AT_A_TIME:
        densities, messages = numpyro.infer.util.compute_log_probs(section, (), data, {})
    return densities, messages


def total(densities: Sites, messages: Mapping[str, Message], terms: list[str]) -> Array:
    """The sum over the sites `terms`; NaN if one of them has an invalid parameter."""
    is_valid = jnp.array([_has_valid_parameters(messages[term]["fn"]) for term in terms]).all()
    return jnp.where(is_valid, sum(densities[term] for term in terms), jnp.nan)


def _has_valid_parameters(distribution: Any) -> Array:
    """NumPyro clips some invalid parameters, so that a probability of 2 would pass for 1."""
    valid = jnp.array(True)
    for layer in _layers(distribution):
        if isinstance(layer, distributions.MaskedDistribution | distributions.Unit):
            break
        for name, constraint in layer.arg_constraints.items():
            if name in vars(layer) and not distributions.constraints.is_dependent(constraint):
                valid &= jnp.all(constraint(getattr(layer, name)))
    return valid


def _layers(distribution: Any) -> Iterator[Any]:
    """A distribution and those that it wraps."""
    while distribution is not None:
        yield distribution
        distribution = getattr(distribution, "base_dist", None)


def _trace_start(model: Model, data: Data, key: Array) -> dict[str, Message]:
    seeded, start = numpyro.handlers.seed(model, key), numpyro.infer.init_to_uniform
    return _trace(numpyro.handlers.substitute(seeded, substitute_fn=start), data)


def _trace(model: Model, data: Data) -> dict[str, Message]:
    with ONE_MODEL_AT_A_TIME:
        return dict(numpyro.handlers.trace(model).get_trace(**data))


def _describe(message: Message) -> Site:
    shape = np.shape(message["value"])
    if message["type"] == "deterministic":
        return Site("deterministic", shape)
    layers = list(_layers(message["fn"]))
    if message["is_observed"]:
        role: Role = "factor" if isinstance(layers[-1], distributions.Unit) else "observed"
        is_symmetric = _SYMMETRIC.issuperset(type(layer).__name__ for layer in layers)
        return Site(role, shape, is_symmetric=is_symmetric)
    support = message["fn"].support
    while isinstance(support, distributions.constraints.independent):
        support = support.base_constraint
    is_weighted = message["scale"] is not None
    is_flat = any(map(_is_flat, layers)) and not is_imputed(message["name"], message)
    is_proper, is_real = not (is_weighted or is_flat), support == distributions.constraints.real
    return Site("latent", shape, support.is_discrete, support.event_dim > 0, is_proper, is_real)


def _is_flat(distribution: object) -> bool:
    return isinstance(
        distribution, distributions.ImproperUniform | distributions.MaskedDistribution
    )
