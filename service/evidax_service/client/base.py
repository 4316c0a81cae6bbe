"""What the blocking and the asyncio client share: their settings and their list of analyses."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, Protocol, overload

from evidax.analyses.counts import spec as binomial
from evidax.analyses.likelihood_ratios.spec import (
    compare_binomial,
    compare_ttest,
    lr_asymptotic,
    lr_binomial,
    lr_elimination,
    lr_normal,
    lr_regression,
    lr_regression_from_data,
)
from evidax.analyses.linear.spec import anova, anova_from_f, correlation, regression
from evidax.analyses.meta.spec import meta_analysis, meta_ttest
from evidax.analyses.order.spec import order_regression, order_test, restrict
from evidax.analyses.sensitivity.spec import sensitivity
from evidax.analyses.ttests.spec import ttest
from evidax.spec.analysis import R
from evidax.spec.jobs import Job, P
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


class _Blocking(Protocol):
    def close(self) -> None: ...


class _Awaiting(Protocol):
    async def close(self) -> None: ...


class _Remote(Generic[P, R]):
    """A client's method for an analysis, with the library function's signature."""

    def __init__(self, describe: Callable[P, Job[R]]) -> None:
        self._describe, self.__doc__ = describe, describe.__doc__

    @overload
    def __get__(self, client: _Blocking, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, client: _Awaiting, owner: type) -> Callable[P, Awaitable[R]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        return self._describe if client is None else client._bind(self._describe)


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

    ttest = _Remote(ttest.ttest)
    correlation = _Remote(correlation.correlation)
    binomial = _Remote(binomial.binomial)
    anova = _Remote(anova.anova)
    anova_from_f = _Remote(anova_from_f.anova_from_f)
    regression = _Remote(regression.regression)
    order_test = _Remote(order_test.order_test)
    order_regression = _Remote(order_regression.order_regression)
    restrict = _Remote(restrict.restrict)
    lr_normal = _Remote(lr_normal.lr_normal)
    lr_binomial = _Remote(lr_binomial.lr_binomial)
    lr_asymptotic = _Remote(lr_asymptotic.lr_asymptotic)
    lr_regression = _Remote(lr_regression.lr_regression)
    lr_regression_from_data = _Remote(lr_regression_from_data.lr_regression_from_data)
    lr_elimination = _Remote(lr_elimination.lr_elimination)
    compare_ttest = _Remote(compare_ttest.compare_ttest)
    compare_binomial = _Remote(compare_binomial.compare_binomial)
    meta_ttest = _Remote(meta_ttest.meta_ttest)
    meta_analysis = _Remote(meta_analysis.meta_analysis)
    sensitivity = _Remote(sensitivity.sensitivity)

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
