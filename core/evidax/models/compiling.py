"""`jax.jit` for code that we did not write, and so cannot keep clear of a compiler fault."""

import functools
from collections.abc import Callable
from typing import Any

import jax

# With these fusions, jax 0.10.2 on CPU can miscompile a broadcast followed by a sum, which is
# what a likelihood mapped over draws or chains comes to.
_WITHOUT_YNN_FUSION = {"xla_cpu_experimental_ynn_fusion_type": ""}


def cautious_jit(function: Callable[..., Any]) -> Any:
    return jax.jit(function, compiler_options=_options())


@functools.cache
def _options() -> dict[str, str] | None:
    try:
        jax.jit(lambda: 0, compiler_options=_WITHOUT_YNN_FUSION).lower().compile()
    except jax.errors.JaxRuntimeError:  # the option is experimental, and may be gone
        return None
    return _WITHOUT_YNN_FUSION
