"""The blocking client."""

import time
from collections.abc import Callable
from typing import Self

import grpc

from evidax.spec.analysis import R
from evidax.spec.jobs import Job, P, Progress, scored_by
from evidax_service.client.base import BaseClient, ServerInfo
from evidax_service.client.transfer import ServerError, Transfer
from evidax_service.wire.schema import STREAM


class Client(BaseClient):
    """The library's analyses, scored by a server. Threads may share one client."""

    _api = grpc

    def run(self, job: Job[R], progress: Progress | None = None) -> R:
        transfer = Transfer(job, self._timeout, self._patience)
        while not transfer.done:
            try:
                answer = self._send(transfer)
                for response in answer if transfer.method is STREAM else [answer]:
                    transfer.receive(response)
                    if progress:
                        progress(transfer.share_done)
            except grpc.RpcError as error:
                if not transfer.done:
                    time.sleep(transfer.recover(error))
        return transfer.result()

    def info(self) -> ServerInfo:
        """The server's version, device, analyses and limits."""
        try:
            return ServerInfo.of(self._ask_info())
        except grpc.RpcError as error:
            raise ServerError(error.code(), error.details() or "") from None

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _bind(self, describe: Callable[P, Job[R]]) -> Callable[P, R]:
        return scored_by(self.run, describe)
