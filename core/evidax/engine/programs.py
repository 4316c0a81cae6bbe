"""In place of `jax.jit`: compiled code that is kept between runs, and dropped when long unused."""

import contextlib
import itertools
import pickle
import threading
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.experimental import serialize_executable

from evidax.engine import store, xla
from evidax.engine.fingerprints import fingerprint, is_source_as_imported
from evidax.numerics.promotion import standard_promotion

# Linux ends a process at 65,530 memory mappings, and code takes one for each 2 KB at worst.
MOST_LOADED_BYTES = 96 << 20
_TYPICAL_BYTES = 1 << 18


class Supervisor:
    """Is told of a thread's compiled calls, and may stop its work by raising."""

    def before_call(self) -> None:
        pass

    def compiling(self, key: str | None) -> contextlib.AbstractContextManager[Any]:
        """Entered to compile the program of that name, and left once it is stored."""
        return contextlib.nullcontext()


SUPERVISOR = ContextVar("supervisor", default=Supervisor())  # noqa: B039


@dataclass(eq=False)
class _Loaded:
    executable: Any = None
    size: int = 0
    last_use: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


_CLOCK = itertools.count()
_LOADED: dict[Hashable, _Loaded] = {}
_EVICTING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Program:
    """A JAX function of trees of arrays and numbers, in float64. Keywords are static."""

    function: Callable[..., Any]
    options: Callable[[], dict[str, Any] | None] = xla.wide_vectors  # for the compiler

    def __call__(self, *arguments: Any, **static: Hashable) -> Any:
        SUPERVISOR.get().before_call()
        leaves, tree = jax.tree.flatten(arguments)
        types = [(x.shape, x.dtype) if hasattr(x, "shape") else type(x) for x in leaves]
        key: Any = (self, jax.default_device.value, tree, *types, *static.items())
        loaded = _LOADED.get(key) or _LOADED.setdefault(key, _Loaded())
        loaded.last_use = next(_CLOCK)
        with jax.enable_x64(True):  # thread-local, so it is entered where the work is done
            if loaded.executable is None:
                with loaded.lock:
                    if loaded.executable is None:
                        loaded.executable, loaded.size = self._load(leaves, tree, types, static)
                _evict()
            return loaded.executable(*leaves)

    def _load(self, leaves: list[Any], tree: Any, types: Any, static: Any) -> tuple[Any, int]:
        device = _default_device()
        key = fingerprint(device, self, tree, repr(types), sorted(static.items()))
        if key and (content := store.read(key)):
            with contextlib.suppress(Exception):  # whatever is wrong with it, compiling mends
                return _restored(content, device), len(content)

        # JAX keeps what it compiles for as long as the function lives, so this is a new one.
        def of_leaves(*leaves: Any) -> Any:
            return self.function(*jax.tree.unflatten(tree, leaves), **static)

        of_leaves.__name__ = getattr(self.function, "__name__", "program")
        with SUPERVISOR.get().compiling(key), jax.disable_jit(False):
            jitted = jax.jit(of_leaves, compiler_options=self.options())
            lowered = standard_promotion(jitted.lower)(*leaves)
            executable = xla.without_source_places(lowered).compile()
            content = _serialised(executable)
            # XLA leaves the machine code out of a program that came from JAX's own cache.
            is_whole = content and not jax.config.values["jax_compilation_cache_dir"]
            if key and is_whole and is_source_as_imported():
                store.write(key, content)
        return executable, len(content) or _TYPICAL_BYTES


def _default_device() -> Any:
    chosen = jax.default_device.value
    return chosen if hasattr(chosen, "platform") else jax.local_devices(backend=chosen)[0]


def _serialised(executable: Any) -> bytes:
    try:
        return pickle.dumps(serialize_executable.serialize(executable))
    except (ValueError, NotImplementedError, jax.errors.JaxRuntimeError):  # not on every backend
        return b""


def _restored(content: bytes, device: Any) -> Any:
    if b"lapack_" in content:  # JAX looks for LAPACK when it lowers a call, and crashes without
        jax.jit(jax.lax.linalg.cholesky).lower(np.eye(1))
    code, taken, given = pickle.loads(content)
    return serialize_executable.deserialize_and_load(code, taken, given, device.client, [device])


def _evict() -> None:
    with _EVICTING:
        kept = 0
        for key, loaded in sorted(_LOADED.copy().items(), key=lambda item: -item[1].last_use):
            if (kept := kept + loaded.size) > MOST_LOADED_BYTES:
                del _LOADED[key]
