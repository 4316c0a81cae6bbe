"""Share the device among calls, so that small ones never wait for large ones."""

import collections
import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from evidax.analyses import engine
from evidax.vocabulary.analysis import R
from evidax.vocabulary.jobs import Job, Scores
from evidax_service.server import refusals
from evidax_service.server.settings import Limits

# Work up to this runs at once in the call's own thread; more takes turns, block by block.
_SMALL_MICROSECONDS = 2000


class Scheduler:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._pool = ThreadPoolExecutor(engine.THREADS, "evidax-bulk")

    def check(self, job: Job[Any]) -> None:
        """Refuse a job that is past a limit."""
        self._within("max_rows", job.studies)
        self._within("max_groups", job.rows if job.groups else 0)
        self._within("max_work_seconds", job.studies * job.cost_per_study / 1e6)

    def run(self, job: Job[R], is_wanted: Callable[[], bool]) -> R:
        """Score a job, and stop between blocks once its caller has gone."""
        score, blocks = engine.scorer_of(job), job.blocks(engine.block_size(job))
        small = job.studies * job.cost_per_study <= _SMALL_MICROSECONDS
        scores = map(score, blocks) if small else self._in_turns(score, blocks, is_wanted)
        # The first block shows how large the response will be, before memory is set aside for it.
        first = next(scores)
        outputs = job.analysis.result.outputs()
        numbers = sum(
            math.prod(values.shape[1:]) * (job.studies if outputs[name]["per_study"] else job.rows)
            for name, values in first.values.items()
        )
        self._within("max_response_bytes", 8 * numbers)
        return job.assemble(itertools.chain([first], scores))

    def _in_turns(
        self,
        score: Callable[[Job[R]], Scores],
        blocks: Iterator[Job[R]],
        is_wanted: Callable[[], bool],
    ) -> Iterator[Scores]:
        """A call queues one block per thread at most, so calls take turns in the shared queue."""

        def score_if_wanted(block: Job[R]) -> Scores:
            if not is_wanted():
                raise refusals.RefusalError(grpc.StatusCode.CANCELLED, "the caller has gone")
            return score(block)

        submitted = (self._pool.submit(score_if_wanted, block) for block in blocks)
        queued = collections.deque(itertools.islice(submitted, engine.THREADS))
        while queued:
            scores = queued.popleft().result()
            queued.extend(itertools.islice(submitted, 1))
            yield scores

    def _within(self, limit: str, asked: float) -> None:
        if asked > (allowed := getattr(self._limits, limit)):
            raise refusals.too_large(limit, allowed, asked)
