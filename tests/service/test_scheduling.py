"""The scheduler, with threads that stand in for its worker processes."""

import contextlib
import math
import queue
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from evidax import analyses
from evidax.analyses.likelihood_ratios.spec.lr_normal import lr_normal
from evidax.analyses.meta.spec.meta_ttest import meta_ttest
from evidax.analyses.ttests.spec.ttest import ttest
from evidax.engine import programs, running
from evidax.spec.jobs import Scores
from evidax_service.server import scheduling
from evidax_service.server.places import Places, Seat
from evidax_service.server.refusals import RefusalError
from evidax_service.server.scheduling import Lane, Scheduler
from evidax_service.server.settings import Settings
from evidax_service.server.warmup import Warmup
from evidax_service.server.workers import MayCompile, Scoring

BULK = ttest(np.broadcast_to(1.0, 100 << 18), 20)
QUICK, ENDLESS, COMPILES = 1.0, 2.0, 3.0  # as a job's t, they tell its stand-in what to do


def job(t):
    """By its estimate, one ordinary block for a worker."""
    return ttest(np.full(2000, t), 20, interval=(0, 1))


def scores_of(block):
    return Scores({"log_bf10": np.zeros(block.rows)})


class StandIn:
    def __init__(self, pool):
        self._pool, self._messages, self._block = pool, queue.Queue(), None

    def begin(self, block):
        self._block, self._task = block, block.columns["t"][0]
        self._messages.put(Scoring())
        if self._task == COMPILES and not self._pool.compiled.is_set():
            self._messages.put(MayCompile("one program"))
        self._pool.events.put("begun")

    def receive(self, seconds):
        waits_for = {ENDLESS: self._pool.released, COMPILES: self._pool.compiled}.get(self._task)
        if not self._messages.empty():
            return self._messages.get()
        return scores_of(self._block) if not waits_for or waits_for.wait(seconds) else None

    def answer(self, may_compile):
        self._pool.events.put(f"may compile: {may_compile}")

    def give_way(self):
        self._pool.events.put("gives way")


class StandIns:
    def __init__(self):
        self.events, self.released, self.compiled = (
            queue.Queue(),
            threading.Event(),
            threading.Event(),
        )

    @contextlib.contextmanager
    def lend(self):
        try:
            yield StandIn(self)
        finally:
            self.events.put("given back")

    def wait_for(self, event, times=1):
        while times:
            times -= self.events.get(timeout=60) == event

    def close(self):
        pass


@pytest.fixture
def workers(monkeypatch):
    monkeypatch.setattr(scheduling, "Workers", lambda settings: pool)
    monkeypatch.setattr(scheduling, "LANES", (Lane(0.2, 2), Lane(math.inf, 1)))
    pool = StandIns()
    return pool


@pytest.fixture
def start(workers):
    """Runs a job in the background, on one scheduler."""
    with ThreadPoolExecutor(8) as calls, contextlib.closing(Scheduler(Settings())) as scheduler:
        yield lambda job, is_wanted=lambda: True: calls.submit(scheduler.run, job, is_wanted)


@pytest.fixture
def blocks(monkeypatch):
    """Stands in for the kernels. It records each block, and holds large ones until released."""
    seen, release = [], threading.Event()

    def score(block):
        seen.append(block.rows)
        assert block.rows == 1 or release.wait(60)
        return scores_of(block)

    monkeypatch.setattr(running, "scorer_of", lambda job: score)
    return seen, release


def test_places_go_to_those_who_asked_first():
    places, seats = Places({"core": 2}), [Seat() for _ in range(4)]
    assert [places.move(seat, "core") for seat in seats] == [True, True, False, False]
    assert places.move(seats[0], "core", "program")
    assert not places.move(seats[1], "core", "program")
    assert [seat.is_granted.is_set() for seat in seats] == [True, False, True, False]


def test_a_small_job_passes_a_large_one(blocks, start):
    large = start(BULK)
    assert start(ttest(1, 20)).result(60).log_bf10 == 0
    assert not large.done()
    blocks[1].set()


def test_work_stops_between_blocks_once_the_caller_has_gone(blocks, start):
    seen, release = blocks
    release.set()
    with pytest.raises(RefusalError, match="gone"):
        start(BULK, lambda: len(seen) < 3).result(60)
    assert len(seen) < 50


def test_work_that_belies_its_estimate_makes_room_and_is_finished_later(workers, start):
    endless = [start(job(ENDLESS)) for _ in range(4)]
    workers.wait_for("given back", 3)  # the long lane has one place
    assert start(job(QUICK)).result(60).ok.all()
    assert not any(call.done() for call in endless)
    workers.released.set()
    assert all(call.result(60).ok.all() for call in endless)


def test_an_abandoned_block_is_ended_in_the_middle(workers, start):
    has_left = threading.Event()
    call = start(job(ENDLESS), lambda: not has_left.is_set())
    workers.wait_for("begun")
    has_left.set()
    workers.wait_for("given back")
    assert "gone" in str(call.exception(60))


def test_work_is_stopped_at_the_limit_whatever_the_estimate_said(workers):
    scheduler = Scheduler(Settings(max_work_seconds=0.1))
    scheduler.check(job(ENDLESS))
    with pytest.raises(RefusalError, match="max_work_seconds"):
        scheduler.run(job(ENDLESS), lambda: True)


def test_a_program_is_compiled_once_and_takes_no_scoring_place(workers, start):
    waiting = [start(job(COMPILES)) for _ in range(4)]
    workers.wait_for("may compile: False", 3)
    assert start(job(QUICK)).result(60).ok.all()
    assert not any(call.done() for call in waiting)
    workers.compiled.set()
    assert all(call.result(60).ok.all() for call in waiting)


def test_compiling_outlives_its_caller_at_the_lowest_priority(workers, start):
    has_left = threading.Event()
    call = start(job(COMPILES), lambda: not has_left.is_set())
    workers.wait_for("may compile: True")
    has_left.set()
    workers.wait_for("gives way")
    assert not call.done()
    workers.compiled.set()
    assert "gone" in str(call.exception(60))


def test_the_server_s_own_process_compiles_nothing(workers, start, monkeypatch):
    monkeypatch.setenv("EVIDAX_CACHE", "off")
    monkeypatch.setattr(programs, "_LOADED", {})
    assert start(ttest(QUICK, 20)).result(60).log_bf10 == 0  # the stand-in's answer


def test_importing_the_scorers_does_not_start_jax_so_that_workers_can_be_forked():
    code = (
        "import pkgutil, jax._src.xla_bridge as bridge, evidax_service.server.workers as own\n"
        "for path in own.scorers(own.analyses.ANALYSES): pkgutil.resolve_name(path)\n"
        "print(bridge.backends_are_initialized())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.parametrize(
    ("limit", "job"),
    [
        ("max_rows", ttest([1, 2, 3], 20)),
        ("max_groups", meta_ttest([1, 2, 3], 20, group=[1, 2, 3])),
        ("max_work_seconds", lr_normal(2, 20, method="monte-carlo", draws=10**9)),
    ],
)
def test_a_job_past_a_limit_is_refused_before_any_work(workers, limit, job):
    with pytest.raises(RefusalError, match=limit):
        Scheduler(Settings(**{limit: 2})).check(job)


def test_a_response_past_the_limit_is_refused_after_one_block(blocks, workers):
    blocks[1].set()
    with pytest.raises(RefusalError, match="max_response_bytes"):
        Scheduler(Settings(max_response_bytes=10**6)).run(BULK, lambda: True)


def test_an_analysis_that_gives_a_wrong_answer_is_not_served(blocks, workers):
    blocks[1].set()
    assert analyses.known_answers("ttest")[0].value != 0
    warmup = Warmup(["ttest"], Scheduler(Settings()))
    assert not warmup.require_all(threading.Event())
    with pytest.raises(RefusalError, match="known-answer"):
        warmup.require("ttest")
