"""`evidax serve`."""

import os
from collections.abc import Callable
from typing import Any

from evidax_service.cli.flags import Flag, fail, with_flags
from evidax_service.server.settings import Limits, Settings
from evidax_service.validation import validated


def command() -> Callable[..., None]:
    fields = sorted(Settings.model_fields.items(), key=lambda item: item[0] in Limits.model_fields)
    flags = [
        Flag(
            name, field.annotation, field.description or "", field.default, f"EVIDAX_{name.upper()}"
        )
        for name, field in fields
    ]
    return with_flags(_serve, flags)


def _serve(**options: Any) -> None:
    settings = validated(Settings, options)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own lines would break the JSON log
    from evidax_service.server.lifecycle import serve

    if not serve(settings):
        raise fail("a known-answer check failed on this device; see the log", 1)
