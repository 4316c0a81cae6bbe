"""The server's settings. Each is also a flag of `evidax serve` and an EVIDAX_ variable."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FilePath, model_validator

from evidax import analyses
from evidax.spec.problems import ArgumentError
from evidax_service.addresses import is_loopback
from evidax_service.process import Device
from evidax_service.tokens import read_token

Port = Annotated[int, Field(ge=0, le=65535)]


class Limits(BaseModel):
    """What one message, or all calls together, may ask for. `GetInfo` reports these."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    max_rows: int = Field(2_000_000, gt=0, description="Most studies in one message.")
    max_groups: int = Field(200_000, gt=0, description="Most meta-analyses in one message.")
    max_request_bytes: int = Field(64 << 20, gt=0, lt=1 << 31, description="Largest request.")
    max_response_bytes: int = Field(256 << 20, gt=0, lt=1 << 31, description="Largest response.")
    max_work_seconds: float = Field(
        300, gt=0, description="Most work in one message, in estimated seconds of one core."
    )
    max_requests: int = Field(128, gt=0, description="Most unary calls running or queued.")
    max_streams: int = Field(64, gt=0, description="Most streaming calls open.")
    max_idle_seconds: float = Field(
        60,
        gt=0,
        le=1e6,
        description="How long a stream may wait for its caller before it is cancelled.",
    )


class Settings(Limits):
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: Port = Field(50051, description="The port to listen on; 0 picks a free one.")
    device: Device = Field("auto", description="Where to compute; auto prefers a GPU.")
    analyses: str = Field("all", description="The analyses to serve, separated by commas.")
    tls_cert: FilePath | None = Field(None, description="The server's certificate chain, as PEM.")
    tls_key: FilePath | None = Field(None, description="The certificate's private key, as PEM.")
    client_ca: FilePath | None = Field(
        None, description="Accept only clients with a certificate from this authority."
    )
    token_file: FilePath | None = Field(
        None, description="A file with the bearer token that calls must carry."
    )
    insecure: bool = Field(
        False, description="Listen beyond loopback without TLS and a token or client certificates."
    )
    health_port: Port | None = Field(
        None, description="Also answer health checks, and nothing else, without TLS on this port."
    )
    metrics_host: str = Field("127.0.0.1", description="The address for Prometheus metrics.")
    metrics_port: Port = Field(0, description="The port for metrics; 0 picks a free one.")
    drain_seconds: float = Field(60, ge=0, description="How long calls may run on after SIGTERM.")
    log_level: Literal["debug", "info", "warning"] = Field(
        "info", description="With debug, successful calls are logged too."
    )

    @property
    def served(self) -> tuple[str, ...]:
        names = (name.strip().replace("-", "_") for name in self.analyses.split(","))
        return tuple(analyses.ANALYSES if self.analyses == "all" else names)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if unknown := set(self.served) - analyses.ANALYSES.keys():
            known = ", ".join(analyses.ANALYSES)
            raise ArgumentError("analyses", f"{min(unknown)!r} is not one of {known}")
        if bool(self.tls_cert) != bool(self.tls_key) or (self.client_ca and not self.tls_cert):
            raise ArgumentError("tls_cert", "TLS needs both --tls-cert and --tls-key")
        if self.token_file:
            read_token(self.token_file)
        protected = self.tls_cert and (self.token_file or self.client_ca)
        if not (is_loopback(self.host) or protected or self.insecure):
            raise ArgumentError(
                "host",
                f"{self.host} is open to other machines. Give --tls-cert and --tls-key with "
                "--token-file or --client-ca, or say --insecure",
            )
        return self
