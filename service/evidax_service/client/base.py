"""What the blocking and the asyncio client share: settings, and a method for each analysis."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from evidax import analyses
from evidax_service.client.connection import DEFAULT_ADDRESS, Tls, open_channel
from evidax_service.client.transfer import Transfer
from evidax_service.wire.schema import INFO, METHODS, STREAM, Method


@dataclass(frozen=True)
class ServerInfo:
    version: str
    device: str
    analyses: tuple[str, ...]
    limits: dict[str, float]

    @classmethod
    def of(cls, response: Any) -> "ServerInfo":
        return cls(
            response.version, response.device, tuple(response.analyses), dict(response.limits)
        )


class _Remote:
    """A client's method for an analysis, with the library function's signature."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, client: Any, owner: type) -> Any:
        describe = analyses.job_maker(self._name)
        return describe if client is None else client._bind(describe)


class BaseClient:
    """A connection to `evidax serve`.

    Args:
        address: HOST:PORT. Calls are spread over all addresses that the host resolves to.
        tls: Use TLS, with these files.
        token: The server's bearer token.
        timeout: Seconds that one call may take, retries included. By default, no limit.
        patience: Seconds to keep retrying while the server is away or overloaded.
    """

    _api: Any

    if TYPE_CHECKING:

        def __getattr__(self, analysis: str) -> Callable[..., Any]: ...

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        tls: Tls | None = None,
        token: str | None = None,
        timeout: float | None = None,
        patience: float = 10.0,
    ) -> None:
        self._channel = open_channel(self._api, address, tls, token)
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        self._timeout, self._patience = timeout, patience
        self._stubs = {m.name: self._stub(m) for m in (INFO, STREAM, *METHODS.values())}

    def _stub(self, method: Method) -> Any:
        kind = self._channel.stream_stream if method is STREAM else self._channel.unary_unary
        stub = kind(method.path, response_deserializer=method.response.FromString)
        return functools.partial(stub, metadata=self._metadata)

    def _send(self, transfer: Transfer[Any]) -> Any:
        """Start the transfer's next call."""
        requests = transfer.requests()
        argument = requests if transfer.method is STREAM else next(requests)
        return self._stubs[transfer.method.name](argument, timeout=transfer.time_left)

    def _ask_info(self) -> Any:
        return self._stubs[INFO.name](b"", timeout=self._patience, wait_for_ready=True)


for _name in analyses.ANALYSES:
    setattr(BaseClient, _name, _Remote(_name))
