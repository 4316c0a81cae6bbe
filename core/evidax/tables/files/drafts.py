"""Files that appear whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from evidax.tables.errors import TableError

_folders: set[str] = set()  # of the drafts that are being written


@contextlib.contextmanager
def whole_or_not_at_all(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise TableError(f"the folder {path.parent} does not exist")
    with scratch_folder(path.parent) as folder:
        draft = Path(folder, path.name)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


@contextlib.contextmanager
def scratch_folder(within: Path | None = None) -> Iterator[str]:
    with tempfile.TemporaryDirectory(
        prefix=".evidax-", dir=within, ignore_cleanup_errors=True
    ) as folder:
        _folders.add(folder)
        try:
            yield folder
        finally:
            _folders.discard(folder)


def discard_all() -> None:
    """For a process that is about to end without unwinding."""
    for folder in list(_folders):
        shutil.rmtree(folder, ignore_errors=True)
