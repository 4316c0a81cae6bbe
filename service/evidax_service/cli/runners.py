"""What scores the command line's jobs: this process, or a server."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from evidax.spec.jobs import Job, Progress
from evidax.spec.problems import ArgumentError
from evidax_service.cli.flags import fail
from evidax_service.cli.settings import Scoring
from evidax_service.process import start_jax
from evidax_service.tokens import read_token

Runner = Callable[[Job[Any], Progress], Any]

_SERVER_FAILURE = 3
_PATIENCE_SECONDS = 5.0


def runner_for(scoring: Scoring) -> contextlib.AbstractContextManager[Runner]:
    return _here(scoring) if scoring.server is None else _remote(scoring, scoring.server)


@contextlib.contextmanager
def _here(scoring: Scoring) -> Iterator[Runner]:
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(start_jax, scoring.device)  # while the file is read

        def run(job: Job[Any], progress: Progress) -> Any:
            started.result()
            from evidax.engine import running

            return running.run(job, progress)

        yield run
    if (device := started.result()) != "cpu":
        print(f"Computed on the {device}.", file=sys.stderr)


@contextlib.contextmanager
def _remote(scoring: Scoring, address: str) -> Iterator[Runner]:
    from evidax_service import Client, ServerError, Tls

    if scoring.device != "auto":
        raise ArgumentError("device", "is the server's choice when there is a --server")
    files = Tls(scoring.tls_ca, scoring.tls_cert, scoring.tls_key)
    tls = files if scoring.tls or files != Tls() else None
    token = read_token(scoring.token_file) if scoring.token_file else None
    try:
        with Client(address, tls=tls, token=token, patience=_PATIENCE_SECONDS) as client:
            yield client.run
    except ServerError as error:
        raise fail(
            f"the server at {address} did not score the file. {error}", _SERVER_FAILURE
        ) from None
