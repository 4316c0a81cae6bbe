"""Control over the loops into which XLA fuses elementwise arithmetic."""

from jax import Array, lax


def once(x: Array) -> Array:
    """x itself, computed once and stored.

    XLA copies a chain of cheap operations, however long, into every loop that needs its result,
    and compiles each copy. It never copies a division, and the barrier hides that this one is by 1.
    """
    one: Array = lax.optimization_barrier(lax.full_like(x, 1))
    return x / one
