"""How a client reaches a server: channel settings and credentials."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc

from evidax.spec.problems import ArgumentError
from evidax_service.addresses import is_loopback

DEFAULT_ADDRESS = "127.0.0.1:50051"


@dataclass(frozen=True)
class Tls:
    """Paths of PEM files. Without `ca`, the server's certificate must be publicly trusted."""

    ca: str | Path | None = None
    cert: str | Path | None = None  # with `key`, for a server that asks for mutual TLS
    key: str | Path | None = None


def open_channel(api: Any, address: str, tls: Tls | None, token: str | None) -> Any:
    """A channel of `grpc` or `grpc.aio`."""
    local = is_loopback(address.rpartition(":")[0] or address)
    if token and tls is None and not local:
        raise ArgumentError("token", "needs TLS beyond this machine, or anyone could read it")
    options = [
        ("grpc.max_receive_message_length", -1),
        ("grpc.lb_policy_name", "round_robin"),  # spreads calls over all addresses of a name
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.keepalive_time_ms", 60_000),  # notices a server that vanished during a call
        ("grpc.enable_http_proxy", int(not local)),
    ]
    if tls is None:
        return api.insecure_channel(address, options)
    ca, key, cert = (
        Path(path).read_bytes() if path else None for path in (tls.ca, tls.key, tls.cert)
    )
    return api.secure_channel(address, grpc.ssl_channel_credentials(ca, key, cert), options)
