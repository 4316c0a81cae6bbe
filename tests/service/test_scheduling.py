import threading

import numpy as np
import pytest

from evidax import analyses
from evidax.analyses.likelihood_ratios.spec.lr_normal import lr_normal
from evidax.analyses.meta.spec.meta_ttest import meta_ttest
from evidax.analyses.ttests.spec.ttest import ttest
from evidax.engine import running
from evidax.spec.jobs import Scores
from evidax_service.server.refusals import RefusalError
from evidax_service.server.scheduling import Scheduler
from evidax_service.server.settings import Limits
from evidax_service.server.warmup import Warmup

BULK = ttest(np.broadcast_to(1.0, 100 * 65_536), 20)


@pytest.fixture
def blocks(monkeypatch):
    """Stands in for the kernels. It records each block, and holds large ones until released."""
    seen, release = [], threading.Event()

    def score(block):
        seen.append(block.rows)
        assert block.rows == 1 or release.wait(60)
        return Scores({"log_bf10": np.zeros(block.rows)})

    monkeypatch.setattr(running, "scorer_of", lambda job: score)
    return seen, release


def test_a_small_job_passes_a_large_one(blocks):
    scheduler = Scheduler(Limits())
    large = threading.Thread(target=scheduler.run, args=(BULK, lambda: True))
    large.start()
    assert scheduler.run(ttest(1, 20), lambda: True).log_bf10 == 0
    assert large.is_alive()
    blocks[1].set()
    large.join()


def test_work_stops_between_blocks_once_the_caller_has_gone(blocks):
    seen, release = blocks
    release.set()
    with pytest.raises(RefusalError, match="gone"):
        Scheduler(Limits()).run(BULK, lambda: len(seen) < 3)
    assert len(seen) < 50


@pytest.mark.parametrize(
    ("limit", "job"),
    [
        ("max_rows", ttest([1, 2, 3], 20)),
        ("max_groups", meta_ttest([1, 2, 3], 20, group=[1, 2, 3])),
        ("max_work_seconds", lr_normal(2, 20, method="monte-carlo", draws=10**9)),
    ],
)
def test_a_job_past_a_limit_is_refused_before_any_work(limit, job):
    with pytest.raises(RefusalError, match=limit):
        Scheduler(Limits(**{limit: 2})).check(job)


def test_a_response_past_the_limit_is_refused_after_one_block(blocks):
    blocks[1].set()
    with pytest.raises(RefusalError, match="max_response_bytes"):
        Scheduler(Limits(max_response_bytes=10**6)).run(BULK, lambda: True)


def test_an_analysis_that_gives_a_wrong_answer_is_not_served(monkeypatch):
    wrong = analyses.known_answers("ttest")[0]._replace(value=1.0)
    monkeypatch.setattr(analyses, "known_answers", lambda name: [wrong])
    warmup = Warmup(["ttest"])
    assert not warmup.require_all(threading.Event())
    with pytest.raises(RefusalError, match="known-answer"):
        warmup.require("ttest")
