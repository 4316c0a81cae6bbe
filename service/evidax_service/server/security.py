"""Who may call: TLS, client certificates and the bearer token."""

import hmac
import ssl
from collections.abc import Callable
from typing import Any

import grpc

from evidax.spec.problems import ArgumentError
from evidax_service.server import telemetry
from evidax_service.server.settings import Settings
from evidax_service.tokens import read_token

_OPEN_TO_ALL = "/grpc.health.v1.Health/"  # probes carry no token


def credentials(settings: Settings) -> grpc.ServerCredentials | None:
    if not (settings.tls_cert and settings.tls_key):
        return None
    try:  # gRPC would report unusable files as a failure to bind the port
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=settings.client_ca)
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except ssl.SSLError as error:
        raise ArgumentError("tls_cert", f"the TLS files are not usable: {error}") from None
    pair = (settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())
    authority = settings.client_ca.read_bytes() if settings.client_ca else None
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=bool(authority))


def interceptors(settings: Settings) -> list[grpc.ServerInterceptor]:
    return [_TokenCheck(read_token(settings.token_file))] if settings.token_file else []


class _TokenCheck(grpc.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._token = token.encode()

    def intercept_service(
        self, continuation: Callable[..., Any], details: grpc.HandlerCallDetails
    ) -> Any:
        header = dict(details.invocation_metadata or ()).get("authorization", "")
        scheme, _, token = str(header).partition(" ")
        valid = scheme.lower() == "bearer" and hmac.compare_digest(token.encode(), self._token)
        if valid or details.method.startswith(_OPEN_TO_ALL):
            return continuation(details)
        return grpc.stream_unary_rpc_method_handler(_refuse)  # fits any method, and reads no body


def _refuse(requests: object, context: grpc.ServicerContext) -> None:
    telemetry.record_call("any", grpc.StatusCode.UNAUTHENTICATED, 0)
    context.abort(grpc.StatusCode.UNAUTHENTICATED, "a valid bearer token is required")
