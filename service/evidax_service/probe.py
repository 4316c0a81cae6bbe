"""`python -m evidax_service.probe`: a container's health check, on its EVIDAX_HEALTH_PORT."""

import os
import sys

import grpc
from grpc_health.v1 import health_pb2

_TIMEOUT_SECONDS = 3


def health_of(address: str) -> str:
    """SERVING, or what the server or the connection says instead."""
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        check = channel.unary_unary(
            "/grpc.health.v1.Health/Check",
            health_pb2.HealthCheckRequest.SerializeToString,
            health_pb2.HealthCheckResponse.FromString,
        )
        try:
            response = check(health_pb2.HealthCheckRequest(), timeout=_TIMEOUT_SECONDS)
        except grpc.RpcError as error:
            return error.code().name
    return health_pb2.HealthCheckResponse.ServingStatus.Name(response.status)


def main() -> None:
    if not (port := os.environ.get("EVIDAX_HEALTH_PORT")):
        sys.exit("set EVIDAX_HEALTH_PORT to the server's --health-port")
    print(health := health_of(f"127.0.0.1:{port}"))
    sys.exit(int(health != "SERVING"))


if __name__ == "__main__":
    main()
