"""A normal approximation to contrasts that are all positive, by expectation propagation.

The variables are s ~ χ_ν and the contrasts s·drift + loadings·z. Each factor that is not normal,
s^ν or 1[contrast > 0], is replaced by a site exp(shift·x − precision·x²/2), and each site in turn
is refitted to its factor given all the others. The approximation only steers a sampler: a poor
fit costs draws, and biases nothing.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from evidax.analyses.order.kernels.linear_model import Contrasts
from evidax.numerics.linear import inner
from evidax.numerics.truncated_normal import excess_moments

# Sweeps end when none of the refits narrows a variance by this factor. That takes two or three,
# but between nearly parallel walls the fit closes in by only a few digits in ten sweeps.
_SETTLED, _MOST_SWEEPS = 1.3, 60


class Approximation(NamedTuple):
    """Arrays of shape (1 + contrasts, nodes), whose first row is about s."""

    mean: Array
    precision: Array
    shift: Array


class _State(NamedTuple):
    root: Array
    next_row: Array  # of the root; kept apart, so that the root can change in place
    fit: Approximation
    narrowed_by: Array  # the most in this sweep, at each node


def approximate(contrasts: Contrasts, df: Array) -> Approximation:
    """The sites, and the means under them, at each node."""
    drift = jnp.concatenate([jnp.ones_like(contrasts.drift[:1]), contrasts.drift])
    # A square root of the covariance keeps its digits when a site is 1e9 times as precise as z.
    root = jnp.concatenate(
        [drift[:, None] / 2**0.5, jnp.pad(contrasts.loadings, ((1, 0), (0, 0), (0, 0)))], axis=1
    )
    on_s = jnp.zeros_like(drift) + (jnp.arange(len(drift)) == 0)[:, None]
    start = Approximation(drift * jnp.sqrt(df), on_s, on_s * 2 * jnp.sqrt(df))

    def refit(step: Array, state: _State) -> _State:
        root, own, fit, narrowed_by = state
        j = (step + 1) % len(drift)
        covariance = inner(root, own, axis=-2)
        is_padding = covariance[j] == 0
        inverse = 1 / jnp.where(is_padding, 1, covariance[j])
        others = jnp.maximum(inverse - fit.precision[j], 1 / (1 + drift[j] ** 2))
        others_shift = fit.mean[j] * inverse - fit.shift[j]
        mean, precision = (
            jnp.where(j == 0, of_s, of_contrast)
            for of_s, of_contrast in zip(
                _times_power(others, others_shift, df), _positive(others, others_shift), strict=True
            )
        )
        narrowing = (jnp.sqrt(inverse / precision) - 1) * inverse
        root += (narrowing * covariance)[:, None] * own

        def with_site(sites: Array, site: Array) -> Array:
            site = jnp.where(is_padding, 0, site)
            return lax.dynamic_update_slice_in_dim(sites, site[None], j, 0)

        fit = Approximation(
            fit.mean + covariance * (inverse * (mean - fit.mean[j])),
            with_site(fit.precision, precision - others),
            with_site(fit.shift, mean * precision - others_shift),
        )
        narrowed_by = jnp.maximum(narrowed_by, jnp.where(is_padding, 0, precision / inverse))
        return _State(root, root[(j + 1) % len(drift)], fit, narrowed_by)

    def sweep(carry: tuple[Array, _State]) -> tuple[Array, _State]:
        afresh = carry[1]._replace(narrowed_by=jnp.zeros_like(drift[0]))
        return carry[0] + 1, lax.fori_loop(0, len(drift), refit, afresh)

    def is_unsettled(carry: tuple[Array, _State]) -> Array:
        return (carry[0] < _MOST_SWEEPS) & (carry[1].narrowed_by.max() > _SETTLED)

    state = _State(root, root[1], start, jnp.full_like(drift[0], jnp.inf))
    return lax.while_loop(is_unsettled, sweep, (jnp.array(0), state))[1].fit


def mode_of_s(precision: Array, shift: Array, df: Array) -> Array:
    """Where s^ν·exp(shift·s − precision·s²/2) peaks."""
    spread = jnp.sqrt(shift**2 + 4 * precision * df)
    return jnp.where(shift > 0, (shift + spread) / (2 * precision), 2 * df / (spread - shift))


def _times_power(precision: Array, shift: Array, df: Array) -> tuple[Array, Array]:
    mode = mode_of_s(precision, shift, df)
    return mode, precision + df / mode**2


def _positive(precision: Array, shift: Array) -> tuple[Array, Array]:
    sd = lax.rsqrt(precision)
    mean, variance = excess_moments(-shift * sd)
    return mean * sd, precision / variance
