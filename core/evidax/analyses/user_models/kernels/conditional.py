"""A user's model given its tested entries θ: p(y, φ | θ), on one unconstrained vector."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from evidax.analyses.user_models.kernels.sites import (
    Entry,
    Message,
    Model,
    Site,
    draw_start,
    log_densities,
    total,
)
from evidax.sampling.quiet import distributions, eval_provenance
from evidax.sampling.sampler import Data, Sites
from evidax.spec.columns import Indices, Mask

_STEM = re.compile(r"[^\d_.\[]*")
_FEWEST_IN_LOOP = 3


class Conditional:
    """The sites of a model, sorted by what they are to the tested entries.

    A position holds every continuous latent site and every tested site. θ is passed beside it.
    """

    def __init__(
        self,
        model: Model,
        row: Data,
        sites: Mapping[str, Site],
        terms: list[str],
        tested: Sequence[Entry],
    ) -> None:
        self._model, self._sites, self._terms, self.tested = model, sites, terms, tested
        latent = [name for name, site in sites.items() if site.role == "latent"]
        own = list(dict.fromkeys(entry.site for entry in tested))

        def start(row: Data) -> Sites:
            drawn = draw_start(model, row, jax.random.key(0))
            messages = log_densities(model, row, drawn, {})[1]
            return {name: messages[name]["value"] for name in latent + own}

        values = jax.eval_shape(start, row)
        self._continuous = [n for n in dict.fromkeys(latent + own) if not sites[n].is_discrete]
        free = jax.eval_shape(self._unconstrained, values, row)
        self._shapes = {name: free[name].shape for name in self._continuous}
        ends = np.cumsum([0, *map(math.prod, self._shapes.values())])
        self.size = int(ends[-1])
        self.places = dict(zip(self._shapes, map(np.arange, ends, ends[1:]), strict=False))

        def reads(**values: Array) -> tuple[Sites, Sites, list[Array]]:
            densities, messages = log_densities(model, row, values, {})
            observed = [messages[name]["fn"] for name in terms if sites[name].role == "observed"]
            return densities, {n: messages[n]["value"] for n in own}, jax.tree.leaves(observed)

        parents, _, parameters = eval_provenance(reads, **values)
        sources = eval_provenance(reads, **{name: values[name] for name in latent})[1]
        parents = {**sources, **parents}
        # LR leaves θ's prior out. It can be told from φ's only in a site that depends on no other.
        self._roots = [name for name in own if parents[name] == {name}]
        self._upstream = _ancestors(own, parents) - set(self._roots)
        read = _ancestors(terms, {**parents, **dict.fromkeys(own, frozenset())})
        self.nuisance = [name for name in latent if name in read and name not in own]
        self.priors = [name for name in self.nuisance if name not in self._upstream]
        self.with_priors = self.priors + self._roots
        self.hierarchical = [name for name in self.priors if parents[name] - {name}]
        # The sites that make up a mean, say, together with θ. A variance beside it is not one.
        self.partners = set().union(*(names for names in parameters if names & set(own)))
        linked = {name: frozenset().union(*(p for p in parameters if name in p)) for name in sites}
        is_symmetric = all(sites[name].is_symmetric for name in terms) and not self.hierarchical
        # Those that are orthogonal to θ by the model's form, unless there are random effects.
        self.apart = set(self.nuisance) - _ancestors(own, linked) if is_symmetric else set()
        self._own = own
        self._factors = [
            name
            for name, site in sites.items()
            if site.role in ("observed", "factor")
            and name not in terms
            and not parents[name] & self._upstream
        ]

    @property
    def vectors(self) -> list[list[str]]:
        """The nuisance sites of several entries, and those that a loop names z1, z2, ..."""
        vectors, loops = [], dict[str, list[str]]()
        for name in self.priors:
            if len(self.places[name]) > 1:
                vectors.append([name])
            else:
                loops.setdefault(_STEM.findall(name)[0], []).append(name)
        return vectors + [loop for loop in loops.values() if len(loop) >= _FEWEST_IN_LOOP]

    @property
    def movable(self) -> Mask:
        """The coordinates of φ."""
        movable = self.covering(self.nuisance + self._own)
        for entry in self.tested:
            if entry.site in self.places:
                is_joint = self._sites[entry.site].is_joint
                movable[self.places[entry.site] if is_joint else self.place_of(entry)] = False
        return movable

    @property
    def scored(self) -> Mask:
        """The coordinates in which the slope of `log_density` is the posterior's."""
        return self.movable & ~self.covering(self._upstream)

    def covering(self, sites: Iterable[str]) -> Mask:
        mask = np.zeros(self.size, bool)
        for name in self.places.keys() & set(sites):
            mask[self.places[name]] = True
        return mask

    def place_of(self, entry: Entry) -> Indices | None:
        """A tested entry's coordinate, if it has one to itself."""
        if entry.site not in self.places or self._sites[entry.site].is_joint:
            return None
        return np.asarray(self.places[entry.site].reshape(self._shapes[entry.site])[entry.index])

    def position(self, values: Sites, row: Data) -> Array:
        free = self._unconstrained(values, row)
        return jnp.concatenate([jnp.ravel(free[name]) for name in self._continuous])

    def with_tested(self, position: Array, theta: Array, row: Data) -> Array:
        """The position, with θ in the tested entries' own coordinates."""
        messages = self._evaluate(position, theta, row)[1]
        return self.position({name: messages[name]["value"] for name in self._continuous}, row)

    def log_density(
        self, position: Array, theta: Array, row: Data, counts: Mapping[str, Any]
    ) -> tuple[Array, Sites]:
        """log p(y, φ | θ), plus θ's prior as it was drawn; and each nuisance site's log prior.

        `counts` says for each of `with_priors` whether its prior counts. One that does not is flat
        on the unconstrained scale.
        """
        densities, messages, jacobians = self._evaluate(position, theta, row)
        drawn, _, own_jacobians = self._evaluate(position, None, row)
        priors = {name: densities[name] for name in self.priors}
        free = {name: priors[name] + jacobians[name] for name in self.priors}
        free |= {name: drawn[name] + own_jacobians.get(name, 0) for name in self._roots}
        counted = {name: jnp.where(counts[name], free[name], 0) for name in free}
        given = total({**densities, **counted}, messages, self._terms + self.priors)
        rest = [counted[name] for name in self._roots] + [drawn[name] for name in self._factors]
        return given + sum(rest), priors

    def _evaluate(
        self, position: Array, theta: Array | None, row: Data
    ) -> tuple[Sites, dict[str, Message], Sites]:
        jacobians = {}

        def constrained(message: Message) -> Any:
            if (name := message["name"]) not in self.places:
                return message["value"]
            free = position[self.places[name]].reshape(self._shapes[name])
            transform = _to_support(message)
            value = transform(free)
            jacobians[name] = jnp.sum(transform.log_abs_det_jacobian(free, value))
            return value

        fixed = {} if theta is None else dict(zip(self.tested, theta, strict=True))
        return *log_densities(self._model, row, constrained, fixed), jacobians

    def _unconstrained(self, values: Sites, row: Data) -> Sites:
        messages = log_densities(self._model, row, values, {})[1]
        return {name: _to_support(messages[name]).inv(values[name]) for name in self._continuous}


def _to_support(message: Message) -> Any:
    is_drawn = message["type"] == "sample"
    support = message["fn"].support if is_drawn else distributions.constraints.real
    return distributions.biject_to(support)


def _ancestors(sites: Iterable[str], parents: Mapping[str, frozenset[str]]) -> set[str]:
    found = set(sites)
    while more := set().union(*(parents[name] for name in found)) - found:
        found |= more
    return found
