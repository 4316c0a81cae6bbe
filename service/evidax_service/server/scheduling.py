"""Share the device among calls, so that small ones never wait for large ones."""

import collections
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from evidax.engine import running
from evidax.spec.analysis import R
from evidax.spec.assembly import Assembly
from evidax.spec.jobs import Job
from evidax_service.server import refusals
from evidax_service.server.settings import Limits

# Work up to this runs at once in the call's own thread; more takes turns, block by block.
_SMALL_MICROSECONDS = 2000


class Scheduler:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._pool = ThreadPoolExecutor(running.THREADS, "evidax-bulk")

    def check(self, job: Job[Any]) -> None:
        """Refuse a job that is past a limit."""
        self._within("max_rows", job.studies)
        self._within("max_groups", job.rows if job.groups else 0)
        self._within("max_work_seconds", job.studies * job.cost_per_study / 1e6)

    def run(self, job: Job[R], is_wanted: Callable[[], bool]) -> R:
        """Score a job, and stop between blocks once its caller has gone."""
        assembly, score = Assembly(job), running.scorer_of(job)

        def add(block: Job[R]) -> None:
            if not is_wanted():
                raise refusals.RefusalError(grpc.StatusCode.CANCELLED, "the caller has gone")
            scores = score(block)
            self._within("max_response_bytes", assembly.size_in_bytes(scores))
            assembly.add(block, scores)

        if job.studies * job.cost_per_study <= _SMALL_MICROSECONDS:
            add(job)
        else:
            self._in_turns(add, job.blocks(running.block_size(job)))
        return assembly.result()

    def _in_turns(self, add: Callable[[Job[R]], None], blocks: Iterator[Job[R]]) -> None:
        """A call queues one block per thread at most, so calls take turns in the shared queue."""
        submitted = (self._pool.submit(add, block) for block in blocks)
        queued = collections.deque(itertools.islice(submitted, running.THREADS))
        while queued:
            queued.popleft().result()
            queued.extend(itertools.islice(submitted, 1))

    def _within(self, limit: str, asked: float) -> None:
        if asked > (allowed := getattr(self._limits, limit)):
            raise refusals.too_large(limit, allowed, asked)
