"""All that we ask of XLA beyond JAX's documented interface."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from evidax.engine import imports

# What only buys speed goes to no version that the tests have not met.
IS_KNOWN = jax.__version_info__ < (0, 13)


def wide_vectors() -> dict[str, int] | None:
    """XLA stops at 256-bit vectors unless asked. Without wider ones, this does nothing."""
    return {"xla_cpu_prefer_vector_width": 512} if IS_KNOWN else None


@functools.cache
def without_ynn_fusion() -> dict[str, str] | None:
    """With these fusions, jax 0.10.2 on CPU can miscompile a broadcast followed by a sum.

    That is what a likelihood mapped over draws comes to, so any version that has them is asked.
    """
    options = {"xla_cpu_experimental_ynn_fusion_type": ""}
    try:
        jax.jit(lambda: 0, compiler_options=options).lower().compile()
    except jax.errors.JaxRuntimeError:  # the option is experimental, and may be gone
        return None
    return options


def for_one_kernel() -> dict[str, Any]:
    """XLA gives any large sum one of those fusions, and then fails to put it into such a kernel."""
    return {**(wide_vectors() or {}), **(without_ynn_fusion() or {})}


def without_source_places(lowered: jax.stages.Lowered) -> jax.stages.Lowered:
    """They make up a third of a stored program, and a quarter of the time to load it."""
    if IS_KNOWN:
        passes = imports.named("jax.extend.mlir.passmanager:PassManager")
        module: Any = lowered.compiler_ir()
        with module.context:
            passes.parse("builtin.module(strip-debuginfo)").run(module.operation)
    return lowered


def as_one_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Have XLA compile a function, loops and all, as one CPU kernel.

    Otherwise each fused loop is compiled and launched apart, which on arrays as small as one
    study's takes over twice as long to compile and to run.

    XLA aborts on an argument that such a kernel does not use. So the results come with an array
    like the first argument that reads them all, which the caller must return from its `jit`.
    """

    def with_witness(first: jax.Array, *others: Any) -> tuple[Any, jax.Array]:
        read = sum(x.ravel()[0] != 0 for x in jax.tree.leaves(others) if x.size)
        return function(first, *others), first + read

    if not IS_KNOWN:
        return with_witness
    from jax.experimental.xla_metadata import set_xla_metadata

    def joined(*arguments: Any) -> Any:
        results = jax.jit(with_witness)(*arguments)
        return set_xla_metadata(results, xla_cpu_small_call="true", inlineable="false")

    return joined
