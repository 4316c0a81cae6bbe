"""The asyncio client."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from typing import Self

import grpc

from evidax.spec.analysis import R
from evidax.spec.jobs import Job, P, warn_of_problems
from evidax_service.client.base import BaseClient, ServerInfo
from evidax_service.client.transfer import ServerError, Transfer
from evidax_service.wire.schema import STREAM


class AsyncClient(BaseClient):
    """The library's analyses as coroutines. Create it inside the event loop that uses it."""

    _api = grpc.aio

    async def run(self, job: Job[R]) -> R:
        transfer = Transfer(job, self._timeout, self._patience)
        while not transfer.done:
            call = self._send(transfer)
            try:
                if transfer.method is STREAM:
                    async for response in call:
                        transfer.receive(response)
                else:
                    transfer.receive(await call)
            except grpc.RpcError as error:
                if not transfer.done:
                    await asyncio.sleep(transfer.recover(error))
        return transfer.result()

    async def info(self) -> ServerInfo:
        """The server's version, device, analyses and limits."""
        try:
            return ServerInfo.of(await self._ask_info())
        except grpc.RpcError as error:
            raise ServerError(error.code(), error.details() or "") from None

    async def close(self) -> None:
        await self._channel.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _bind(self, describe: Callable[P, Job[R]]) -> Callable[P, Awaitable[R]]:
        @functools.wraps(describe)
        async def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return warn_of_problems(await self.run(describe(*args, **kwargs)))

        return call
