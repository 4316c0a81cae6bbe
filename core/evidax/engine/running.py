"""Score a job in this process, block by block."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from evidax.engine import imports
from evidax.engine.batching import SIZES, widening
from evidax.engine.screening import Scorer, score_block
from evidax.spec.analysis import R
from evidax.spec.assembly import Assembly
from evidax.spec.jobs import Job, P, Progress, Scores, scored_by

# A block is about this much work, so that memory stays bounded and a server can stop soon.
_BLOCK_MICROSECONDS = 100_000
_SHORTEST_BLOCK_MICROSECONDS = 20_000
_MOST_BATCHES = 4  # a block's hard rows then fill one batch of the rule that takes them
# Beyond this, threads mostly wait for the interpreter's lock.
THREADS = min(os.cpu_count() or 1, 8)


def run(job: Job[R], progress: Progress | None = None) -> R:
    """The job's result. Blocks run on a few threads, so NumPy's share uses every core too."""
    assembly, score = Assembly(job), scorer_of(job)
    if job.rows == 1 or len(blocks := list(job.blocks(block_size(job)))) == 1:
        assembly.add(job, score(job))
        return assembly.result()
    device = jax.default_device.value

    def add(block: Job[R]) -> None:
        with jax.default_device(device):  # thread-local, and the caller's choice
            assembly.add(block, score(block))

    with ThreadPoolExecutor(THREADS) as pool:
        for done, _ in enumerate(pool.map(add, blocks), 1):
            if progress:
                progress(done / len(blocks))
    return assembly.result()


def block_size(job: Job[Any]) -> int:
    """Studies in a block. On a CPU each thread gets a few, where those are worth handing over."""
    share = job.studies * job.cost_per_study / (2 * THREADS)
    if share >= _block_microseconds(job) or widening() > 1:
        return largest_block(job)
    return largest_block(job, max(share, _SHORTEST_BLOCK_MICROSECONDS))


def largest_block(job: Job[Any], microseconds: float | None = None) -> int:
    """A power of two, so that full blocks need no padding."""
    affordable = max(1, int((microseconds or _block_microseconds(job)) / job.cost_per_study))
    most = SIZES[-1] * max(_MOST_BATCHES, widening())
    return min((1 << (affordable.bit_length() - 1)) * widening(), most)


def _block_microseconds(job: Job[Any]) -> float:
    return _BLOCK_MICROSECONDS * job.analysis.block_factor


def scorer_of(job: Job[Any]) -> Callable[[Job[Any]], Scores]:
    """The function that scores a block of this job."""
    return _scorer_at(job.analysis.scorer)


@functools.cache
def _scorer_at(path: str) -> Callable[[Job[Any]], Scores]:
    scorer: Scorer = imports.named(path)
    return functools.partial(score_block, scorer=scorer)


def entry_point(describe: Callable[P, Job[R]]) -> Callable[P, R]:
    """The library's function for an analysis."""
    function = scored_by(run, describe)
    function.__module__ = "evidax"  # where help() and pickle look for it
    return function
