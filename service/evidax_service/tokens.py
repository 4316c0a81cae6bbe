"""The bearer token. It comes from a file, since flags show in process lists."""

import re
from pathlib import Path

from evidax.spec.problems import ArgumentError


def read_token(path: Path) -> str:
    token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise ArgumentError("token_file", "must hold one token of printable ASCII characters")
    return token
