"""Compile and check each analysis before it answers anyone."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc

from evidax import analyses
from evidax.engine import imports, running, self_check
from evidax.spec.jobs import Job
from evidax_service.server.refusals import RefusalError
from evidax_service.server.scheduling import Scheduler
from evidax_service.server.telemetry import log, record_fault
from evidax_service.server.workers import scorers


class Warmup:
    """Each analysis is checked once: by `require_all`, or by the first call that needs it."""

    def __init__(self, names: Iterable[str], scheduler: Scheduler) -> None:
        self._run = functools.partial(scheduler.run, is_wanted=lambda: True, is_limited=False)
        self._locks = {name: threading.Lock() for name in names}
        self._passed: dict[str, bool] = {}
        for path in scorers(self._locks):  # now, since reading a request imports from SciPy too
            imports.named(path)

    def require(self, name: str) -> None:
        if not self._passes(name):
            message = f"{name} failed its known-answer check on this server's device"
            raise RefusalError(grpc.StatusCode.INTERNAL, message)

    def require_all(self, stop: threading.Event) -> bool:
        """Whether all passed. Gives up once `stop` is set."""
        # From the end, where the slowest to compile are, so that no core idles at the last.
        names = reversed(self._locks)
        with ThreadPoolExecutor(running.THREADS) as pool, contextlib.suppress(RefusalError):
            return all(pool.map(lambda name: not stop.is_set() and self._passes(name), names))
        return False

    def _passes(self, name: str) -> bool:
        if name not in self._passed:
            with self._locks[name]:
                if name not in self._passed:
                    self._passed[name] = _check(name, self._run)
        return self._passed[name]


def _check(name: str, run: Callable[[Job[Any]], Any]) -> bool:
    start = time.perf_counter()
    try:
        self_check.check(analyses.known_answers(name), run)
    except self_check.WrongAnswerError as error:
        log.error("wrong answer", analysis=name, detail=str(error))
        return False
    except RefusalError:  # the server is stopping
        raise
    except Exception as error:
        record_fault(name, error)
        return False
    log.info("warm", analysis=name, seconds=round(time.perf_counter() - start, 2))
    return True
