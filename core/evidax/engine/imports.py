"""Imports on first use, which may come from several threads."""

import pkgutil
import threading
from typing import Any

# Two threads that import a package and one of its modules at once can get either half made.
_ONE_AT_A_TIME = threading.RLock()


def named(path: str) -> Any:
    """The object at "package.module:name"."""
    with _ONE_AT_A_TIME:
        return pkgutil.resolve_name(path)
