"""Draws that the user already has."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from evidax.analyses.user_models.kernels.sites import Entry
from evidax.analyses.user_models.scoring.user_data import by_name, in_one_order, numeric
from evidax.sampling.sampler import Steps
from evidax.spec.columns import Floats, Mask
from evidax.spec.problems import ArgumentError
from evidax.spec.sampling import MAX_CHAINS, MIN_DRAWS

_ENTRY = re.compile(r"(.+)\[(\d+(?:, ?\d+)*)\]")
_CHAIN_COLUMNS = ("chain", ".chain", "chain__")  # as ArviZ, R's posterior and CmdStanPy write
_DIVERGENCE_COLUMNS = ("diverging", "divergent__")


@dataclass(frozen=True)
class GivenDraws:
    """Draws by site, with leading axes (chains, draws)."""

    sites: dict[str, Floats]
    diverged: Mask | None

    @classmethod
    def read(cls, argument: str, source: Any, chains: int) -> "GivenDraws":
        """From a NumPyro `MCMC` that has run, a data frame, or a mapping of names to arrays.

        An array's first axis is over chains if it is short. Otherwise it is over the draws of the
        chains that a column names, or else of that many `chains`, one after another.
        """
        diverged = None
        if hasattr(source, "get_samples"):
            diverged = source.get_extra_fields(group_by_chain=True).get("diverging")
            source = source.get_samples(group_by_chain=True)
        columns = in_one_order(argument, by_name(source) or {})
        labels = next((columns[name] for name in _CHAIN_COLUMNS if name in columns), None)
        arrays = {name: a for name, c in columns.items() if (a := numeric(c)) is not None}
        if not arrays:
            raise ArgumentError(argument, "must map the names of sites to arrays of their draws")
        if single := [name for name, array in arrays.items() if not array.ndim]:
            message = f"{single[0]!r} needs an array of draws; estimates need their `covariance`"
            raise ArgumentError(argument, message)
        length = len(next(iter(arrays.values())))
        axes = 2 if length <= MAX_CHAINS else 1
        leading, *others = {array.shape[:axes] for array in arrays.values()}
        if others:
            raise ArgumentError(argument, "needs the same number of draws of every site")
        if len(leading) < axes or not length or leading[-1] < MIN_DRAWS:
            raise ArgumentError(argument, f"needs at least {MIN_DRAWS} draws in each chain")
        if axes == 1:
            if labels is not None:
                order = np.argsort(np.asarray(labels), kind="stable")
                arrays = {name: array[order] for name, array in arrays.items()}
                chains = len(np.unique(labels))
            chains = chains if length % chains == 0 and length >= chains * MIN_DRAWS else 1
            leading = (chains, length // chains)
        sites = {
            name: a.reshape(leading + a.shape[axes:]).astype(np.float64, copy=False)
            for name, a in arrays.items()
        }
        if column := next((name for name in _DIVERGENCE_COLUMNS if name in sites), None):
            diverged = sites.pop(column) != 0
        return cls(_gathered(sites), None if diverged is None else np.asarray(diverged))

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: draws.shape[2:] for name, draws in self.sites.items()}

    def require(self, argument: str, shapes: Mapping[str, tuple[int, ...]]) -> None:
        for name, shape in shapes.items():
            if self.shapes.get(name) != shape:
                message = f"needs draws of {name!r}, each of shape {shape}"
                if shape:
                    message += (
                        f", or a column for each entry from {Entry(name, (0,) * len(shape)).name}"
                    )
                raise ArgumentError(argument, message)

    def of(self, entry: Entry) -> Floats:
        by_entry = np.moveaxis(self.sites[entry.site], (0, 1), (-2, -1))
        return np.asarray(by_entry[entry.index])

    def steps(self, values: Floats) -> Steps:
        """Quantities worked out from these draws, as a sampler would have left them."""
        diverged = np.zeros(values.shape[:2], bool) if self.diverged is None else self.diverged
        return Steps(values, values[..., :0], diverged)


def _gathered(columns: dict[str, Floats]) -> dict[str, Floats]:
    """With the columns p[0], p[1], ... as one site. Those that count from 1 keep their names."""
    sites, families = {}, dict[str, dict[tuple[int, ...], Floats]]()
    for name, draws in columns.items():
        if (match := _ENTRY.fullmatch(name)) and draws.ndim == 2:
            families.setdefault(match[1], {})[tuple(map(int, match[2].split(",")))] = draws
        else:
            sites[name] = draws
    for site, entries in families.items():
        shape = tuple(last + 1 for last in max(entries))
        is_whole = math.prod(shape) == len(entries) and set(np.ndindex(shape)) == entries.keys()
        if is_whole and site not in sites:
            stacked = np.stack([entries[index] for index in np.ndindex(shape)], -1)
            sites[site] = stacked.reshape(stacked.shape[:2] + shape)
        else:
            sites |= {Entry(site, index).name: draws for index, draws in entries.items()}
    return sites
