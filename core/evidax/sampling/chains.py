"""Run a sampler's chains on NumPy rows, a fixed number of lanes at a time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from evidax.numerics.quasi_random import row_key
from evidax.sampling.diagnostics import look_mixed
from evidax.sampling.sampler import STEPS, Sampler, Steps
from evidax.spec.sampling import MAX_DIVERGENT_SHARE, SamplerOptions

# NUTS magnifies rounding errors, so a row is reproducible only at one number of lanes. That
# number must therefore not depend on how many rows there are.
LANES = 4

Row = Mapping[str, Any]


class _Effort(NamedTuple):
    acceptance: float
    thinning: int


_USUAL = _Effort(0.9, 1)  # above NumPyro's 0.8: somewhat slower, with far fewer divergences
_CAREFUL = _Effort(0.995, 5)


def sample_rows(
    sampler: Sampler, rows: Iterable[Row], options: SamplerOptions, lanes: int = LANES
) -> Iterator[Steps]:
    """Each row's steps after warmup, with leading axes (chains, draws), as they are finished.

    A row whose chains diverge or mix poorly is run again, for longer and in smaller steps.
    """
    rows, to_run = itertools.tee(rows)
    for row, steps in zip(rows, _sample(sampler, to_run, options, lanes, _USUAL), strict=True):
        is_smooth = steps.diverged.mean() <= MAX_DIVERGENT_SHARE
        if np.isnan(steps.values).any() or (is_smooth and look_mixed(steps.watched)):
            yield steps
        else:
            yield from _sample(sampler, [row], options, LANES, _CAREFUL)


def stream_seed(row: Row, seed: int) -> NDArray[np.uint32]:
    """The data of a random key that depends on the seed and the row's values alone."""
    values = np.concatenate([[0.0], *map(np.ravel, jax.tree.leaves(dict(row)))], dtype=np.float64)
    return np.asarray(row_key(seed, values[None])).view(np.uint32)


def _sample(
    sampler: Sampler, rows: Iterable[Row], options: SamplerOptions, lanes: int, effort: _Effort
) -> Iterator[Steps]:
    chains = ((row, chain) for row in rows for chain in range(options.chains))
    runs = (_run(sampler, some, options, lanes, effort) for some in _groups(chains, lanes))
    return map(_stack, _groups(itertools.chain.from_iterable(runs), options.chains))


def _run(
    sampler: Sampler,
    chains: list[tuple[Row, int]],
    options: SamplerOptions,
    lanes: int,
    effort: _Effort,
) -> list[Steps]:
    rows, numbers = zip(*chains, *chains[-1:] * (lanes - len(chains)), strict=True)
    seeds = np.array([stream_seed(row, options.seed) for row in rows])
    with jax.enable_x64(True):
        data = jax.device_put(_stack(rows))
        state = sampler.start(data, seeds, np.array(numbers), np.full(lanes, int(options.chains)))
        for _ in range(0, sampler.warmup, STEPS):
            state, _ = sampler.advance(data, state, effort.acceptance)
        parts = []
        for _ in range(0, options.draws * effort.thinning, STEPS):
            state, steps = sampler.advance(data, state, effort.acceptance)
            parts.append([field[:, :: effort.thinning].copy() for field in jax.device_get(steps)])
    joined = [np.concatenate(field, 1) for field in zip(*parts, strict=True)]
    return [Steps(*(a[lane, : options.draws] for a in joined)) for lane in range(len(chains))]


def _groups(items: Iterator[Any], size: int) -> Iterator[list[Any]]:
    while group := list(itertools.islice(items, size)):
        yield group


def _stack(trees: Iterable[Any]) -> Any:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)
