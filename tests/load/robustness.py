"""Send the malformed requests, and see that each gets an answer or a proper refusal."""

import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from evidax_service import Client
from evidax_service.client.connection import open_channel
from evidax_service.wire.schema import STREAM
from tests.load.crowd import CALL_SECONDS, Figure, listed
from tests.load.malformed import request_number
from tests.load.scenarios import ready_server, records
from tests.load.studies import pool_of

_PROPER = {"OK", "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED", "UNIMPLEMENTED"}
_WORK_SECONDS = 0.5  # a valid request for more is refused, so only a hang reaches the deadline
_LONGEST_RUN_SECONDS = 3600
_SENDERS = 4


def malformed(plan):
    with (
        ready_server(plan.analyses, "--max-work-seconds", _WORK_SECONDS) as server,
        open_channel(grpc, server.address, None, None) as channel,
    ):
        end = time.monotonic() + _LONGEST_RUN_SECONDS

        def send(number):
            if time.monotonic() > end or server.process.poll() is not None:
                return "not sent"
            kind, method, data = request_number(number, plan.analyses)
            if (code := _call(channel, method, data)) not in _PROPER:
                print(f"{code}: {kind} request {number} to {method.name}", file=sys.stderr)
            return code

        with ThreadPoolExecutor(_SENDERS) as senders:
            outcomes = Counter(senders.map(send, range(plan.first, plan.first + plan.requests)))
        recovered = server.process.poll() is None and _answers_rightly(server, plan.analyses[0])
    for place in {(r["type"], *r["frames"][-3:]) for r in records(server, "fault")}:
        print(*place, file=sys.stderr)
    # Anything but JSON in the log, such as a warning from NumPy, is a finding too.
    stray = dict.fromkeys(line for line in server.log if not line.startswith("{"))
    sys.stderr.writelines(stray)
    yield Figure(
        f"{plan.requests:,} malformed requests and hypotheses",
        listed(outcomes),
        "no fault, crash or hang, and right answers after",
        recovered and not stray and outcomes.keys() <= _PROPER,
    )


def _call(channel, method, data):
    try:
        if method is STREAM:
            list(channel.stream_stream(method.path)(iter([data]), timeout=CALL_SECONDS))
        else:
            channel.unary_unary(method.path)(data, timeout=CALL_SECONDS)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def _answers_rightly(server, name):
    question = pool_of(name).ask(np.random.default_rng(0), 8)
    with Client(server.address, timeout=CALL_SECONDS) as client:
        return question.is_answered_by(client.run(question.job))
