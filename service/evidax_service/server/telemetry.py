"""Logs and metrics. Neither holds study data or secrets: only names, counts and times."""

import functools
import logging
import sys
import traceback
from typing import Any

import grpc
import prometheus_client as prometheus
import structlog

log = structlog.get_logger()

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 120)

CALLS = prometheus.Counter("evidax_calls", "Finished calls.", ["method", "code"])
DURATION = prometheus.Histogram(
    "evidax_call_seconds", "Time per call.", ["method"], buckets=_SECONDS
)
IN_FLIGHT = prometheus.Gauge("evidax_calls_in_flight", "Calls that are running or queued.")
STUDIES = prometheus.Counter("evidax_studies", "Studies scored.", ["analysis"])
PROBLEMS = prometheus.Counter("evidax_problem_rows", "Rows with a problem.", ["analysis"])


@functools.cache
def labelled(metric: Any, *labels: str) -> Any:
    """A metric's child, without the lock and the checks that each look-up takes."""
    return metric.labels(*labels)


def log_as_json(level: str) -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )


def record_call(method: str, code: grpc.StatusCode, seconds: float) -> None:
    labelled(CALLS, method, code.name).inc()
    labelled(DURATION, method).observe(seconds)
    write = log.debug if code == grpc.StatusCode.OK else log.info
    write("call", method=method, code=code.name, seconds=round(seconds, 6))


def record_fault(method: str, error: Exception) -> None:
    """Where a fault arose. Its message is left out, since that may quote the data."""
    frames = [f"{f.filename}:{f.lineno}" for f in traceback.extract_tb(error.__traceback__)]
    log.error("fault", method=method, type=type(error).__name__, frames=frames)
