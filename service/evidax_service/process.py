"""JAX settings for a process that evidax owns: the command line and the server."""

import os
from pathlib import Path
from typing import Literal

import platformdirs

from evidax.spec.problems import ArgumentError

Device = Literal["auto", "cpu", "gpu"]


def start_jax(device: Device) -> str:
    """Set JAX up, before its first use, and name the device that it will compute on."""
    import jax

    # Computing in the calling thread keeps a small job from queueing behind a large one.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    if cache := _private_cache():
        jax.config.update("jax_compilation_cache_dir", str(cache))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if device == "cpu":
        jax.config.update("jax_platforms", "cpu")
    try:
        chosen = jax.devices(None if device == "auto" else device)[0]
    except RuntimeError as error:
        message = f"JAX cannot use it; a GPU needs the `cuda` extra and a driver. {error}"
        raise ArgumentError("device", message) from None
    if chosen != jax.devices()[0]:
        jax.config.update("jax_default_device", chosen)
    return "cpu" if chosen.platform == "cpu" else f"{chosen.platform} ({chosen.device_kind})"


def _private_cache() -> Path | None:
    """The folder for compiled kernels. Whoever can write there can run code in this process."""
    folder = Path(os.environ.get("EVIDAX_CACHE") or platformdirs.user_cache_path("evidax"))
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:
        return None
    shared = os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022)
    return None if shared or not os.access(folder, os.W_OK) else folder
