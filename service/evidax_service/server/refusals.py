"""The ways in which the server says no, with details that programs can read."""

from collections.abc import Sequence

import grpc
from google.protobuf.any_pb2 import Any as Packed
from google.protobuf.duration_pb2 import Duration
from google.protobuf.message import Message
from google.rpc import error_details_pb2 as details
from google.rpc import status_pb2

from evidax.spec.problems import ArgumentError

# Details travel in metadata, which gRPC limits to 8 KB, and messages may echo input.
_LONGEST_MESSAGE = 500


class RefusalError(Exception):
    def __init__(self, code: grpc.StatusCode, message: str, extras: Sequence[Message] = ()) -> None:
        super().__init__(message)
        self.code = code
        self.status = status_pb2.Status(code=code.value[0], message=message[:_LONGEST_MESSAGE])
        for extra in extras:
            packed = Packed()
            packed.Pack(extra)
            self.status.details.append(packed)


def invalid(error: ArgumentError) -> RefusalError:
    request = details.BadRequest()
    request.field_violations.add(field=error.argument, description=error.message[:_LONGEST_MESSAGE])
    return RefusalError(grpc.StatusCode.INVALID_ARGUMENT, str(error), [request])


def too_large(limit: str, allowed: float, asked: float) -> RefusalError:
    message = f"this message needs {asked:,.0f}, over {limit} = {allowed:,}; send it in parts"
    return RefusalError(grpc.StatusCode.RESOURCE_EXHAUSTED, message, [_quota(limit, message)])


def overloaded(limit: str, allowed: int) -> RefusalError:
    message = f"the server is at {limit} = {allowed}; try again shortly"
    retry = details.RetryInfo(retry_delay=Duration(nanos=100_000_000))
    return RefusalError(
        grpc.StatusCode.RESOURCE_EXHAUSTED, message, [_quota(limit, message), retry]
    )


def _quota(limit: str, message: str) -> Message:
    failure = details.QuotaFailure()
    failure.violations.add(subject=limit, description=message)
    return failure  # type: ignore[no-any-return]
