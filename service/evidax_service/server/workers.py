"""Processes that score blocks. Unlike a thread, one can be ended in the middle of compiled code."""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from multiprocessing import forkserver
from typing import Any, NamedTuple

from evidax import analyses
from evidax.analyses.sensitivity.spec import sensitivity
from evidax.engine import programs, running
from evidax.spec.jobs import Job
from evidax.spec.problems import ArgumentError
from evidax_service.process import start_jax
from evidax_service.server.settings import Settings
from evidax_service.server.telemetry import FaultError, log_as_json

# A fork server has imported JAX without starting it, so a new worker is ready at once.
_FORKS = sys.platform == "linux"
_CONTEXT: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
_LOWEST_PRIORITY = 19


class Scoring:
    """A worker has begun its block, or has compiled and goes on."""


class MayCompile(NamedTuple):
    """A worker waits for the answer. On False it drops its block."""

    key: str | None


class Worker:
    def __init__(self, settings: Settings) -> None:
        self._pipe, theirs = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_work, args=(theirs, settings), daemon=True)
        with theirs:
            self._process.start()
        self.is_free = True

    def begin(self, block: Job[Any]) -> None:
        self.is_free = False
        bare: Any = {"analysis": None, "given": {}, "labels": {}}  # a description does not pickle
        self._pipe.send((block.analysis.name, replace(block, **bare)))

    def receive(self, seconds: float) -> Any:
        """`Scoring`, `MayCompile`, the scores, or None for no news. Raises what scoring raised."""
        message = self._pipe.recv() if self._pipe.poll(seconds) else None
        self.is_free = not isinstance(message, Scoring | MayCompile | None)
        if isinstance(message, Exception):
            raise message
        return message

    def answer(self, may_compile: bool) -> None:
        self._pipe.send(may_compile)
        self.is_free = not may_compile

    def give_way(self) -> None:
        """From now on it gets only the time that nothing else wants."""
        if os.name == "posix":
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PGRP, self._process.pid, _LOWEST_PRIORITY)  # all threads

    def is_alive(self) -> bool:
        return bool(self._process.is_alive())

    def end(self) -> None:
        self._process.kill()


class Workers:
    """As many as are asked for, of which a few are kept between blocks."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._idle: list[Worker] = []
        self._most_idle = running.THREADS
        if _FORKS:
            modules = (path.partition(":")[0] for path in scorers(settings.served))
            _CONTEXT.set_forkserver_preload([__name__, *modules])
            forkserver.ensure_running()

    @contextlib.contextmanager
    def lend(self) -> Iterator[Worker]:
        """One that is still at work afterwards is ended."""
        with self._lock:  # multiprocessing's records of its processes are not thread-safe
            self._idle = [worker for worker in self._idle if worker.is_alive()]
            worker = self._idle.pop() if self._idle else Worker(self._settings)
        try:
            yield worker
        finally:
            with self._lock:
                if worker.is_free and len(self._idle) < self._most_idle:
                    self._idle.append(worker)
                else:
                    worker.end()

    def close(self) -> None:
        with self._lock:
            self._most_idle = 0
            while self._idle:
                self._idle.pop().end()


def scorers(names: Iterable[str]) -> list[str]:
    return [analyses.load(name).scorer for name in names if name in analyses.DESCRIBED]


class _DroppedError(Exception):
    pass


class _AsksToCompile(programs.Supervisor):
    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe

    @contextlib.contextmanager
    def compiling(self, key: str | None) -> Iterator[None]:
        self._pipe.send(MayCompile(key))
        if not self._pipe.recv():
            raise _DroppedError
        yield
        self._pipe.send(Scoring())


def _work(pipe: Any, settings: Settings) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):  # the drain needs its workers
        signal.signal(number, signal.SIG_IGN)
    if os.name == "posix":
        os.setpgid(0, 0)
    threading.Thread(target=_end_with_server, daemon=True).start()
    gc.set_threshold(100_000)  # tracing makes many objects and little garbage
    log_as_json(settings.log_level)
    start_jax(settings.device)
    programs.SUPERVISOR.set(_AsksToCompile(pipe))
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            _score(pipe, *pipe.recv())


def _score(pipe: Any, name: str, block: Job[Any]) -> None:
    try:
        if analyses.ANALYSES[name].wraps:
            analysis = sensitivity.of(sensitivity.base_named(block.options.analysis))  # type: ignore[attr-defined]
        else:
            analysis = analyses.load(name)
        score = running.scorer_of(block := replace(block, analysis=analysis))
        pipe.send(Scoring())
        pipe.send(score(block))
    except _DroppedError:
        pass
    except Exception as error:
        pipe.send(error if isinstance(error, ArgumentError) else FaultError.of(error))


def _end_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)
