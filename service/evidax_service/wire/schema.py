"""Which method and messages of the proto belong to which analysis."""

from dataclasses import dataclass
from typing import Any

from google.protobuf import message_factory

from evidax_service.wire import evidax_pb2

SERVICE = evidax_pb2.DESCRIPTOR.services_by_name["EvidaxService"]
ARRAY: Any = message_factory.GetMessageClass(evidax_pb2.DESCRIPTOR.message_types_by_name["Array"])


@dataclass(frozen=True)
class Method:
    name: str
    request: Any
    response: Any

    @property
    def path(self) -> str:
        return f"/{SERVICE.full_name}/{self.name}"


_BY_REQUEST = {
    method.input_type.name: Method(
        method.name,
        message_factory.GetMessageClass(method.input_type),
        message_factory.GetMessageClass(method.output_type),
    )
    for method in SERVICE.methods
}
INFO = _BY_REQUEST["GetInfoRequest"]
STREAM = _BY_REQUEST["ScoreStreamRequest"]
# The streaming request has a field for each analysis, under its name.
METHODS = {f.name: _BY_REQUEST[f.message_type.name] for f in STREAM.request.DESCRIPTOR.fields}
