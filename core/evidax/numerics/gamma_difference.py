"""The distribution of S = m·W − X, for independent W ~ Gamma(b)/b and X ~ Gamma(a).

With f the density of y = m·W, and P and Q the lower and upper tails of X,

    Pr[S ≤ d] = Pr[y ≤ d] + ∫ f(y) Q(y − d) dy
    Pr[S > d] = Pr[y > d] − ∫ f(y) Q(y − d) dy = ∫ f(y) P(y − d) dy

over y > max(d, 0). The form with Q serves unless it cancels. Either is integrated by the
trapezoid rule in log(y − max(d, 0)), around the likeliest way for S to equal d, so the rule
follows the mass however far out d is.

Valid for m from 1e-100 to 1e70, b from ½ to 1e15 and a from ½ to 500.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from evidax.numerics import gamma, gamma_tails, normal
from evidax.numerics.derivatives import rowwise
from evidax.numerics.elementary import log, log1p
from evidax.numerics.fusion import once
from evidax.numerics.gamma_tails import OuterTail
from evidax.numerics.log_concave import Tails, log_add

_EXTRA_CURVATURE = 14.0  # keeps the step within 0.2, which a broad peak's steep side needs
_LARGEST_EXPONENT = 200.0  # reached by rounding alone, where the log is beyond −1e18
_TINY_X = 1e-6  # below this 1 − Q(½, x) cancels, and two terms of the series are exact enough


class _Rule(NamedTuple):
    """Nodes in widths of the peak, and their weights."""

    nodes: NDArray[np.float64]
    weights: NDArray[np.float64]


def _even_rule() -> _Rule:
    """Even steps across the peak, which lengthen along the slow decay to its left."""
    step, bend = 0.6, 7.5
    tau = np.arange(-33, 18, step)
    spread = 2 * np.exp(-tau / bend)
    return _Rule(tau - spread, step * (1 + spread / bend))


def _spreading_rule() -> _Rule:
    """Steps that lengthen on both sides, where a sharp edge of P or Q cuts a broad f."""
    step, bend = 0.065, 5.0
    tau = np.arange(-6.2, 3.9, step)
    return _Rule(bend * np.sinh(tau), step * bend * np.cosh(tau))


@rowwise
def log_tails(d: Array, m: Array, b: Array, a: Array) -> Tails:
    """Both tails of S at d."""
    return _log_tails(d, m, b, a, gamma_tails.outer_tail(a), _spreading_rule())


@rowwise
def log_tails_at_half(d: Array, m: Array, b: Array) -> Tails:
    """`log_tails` for a = ½, where X's tails are the normal distribution's. Far quicker."""

    def tail_of_x(x: Array) -> OuterTail:
        root, is_upper = jnp.sqrt(2 * x), x > _TINY_X
        lower = root * (1 - x * (1 / 3)) * math.sqrt(2 / math.pi)
        factor = jnp.where(is_upper, 2 * normal.scaled_tail(root), lower)
        return OuterTail(factor, jnp.where(is_upper, x, 0), is_upper)

    return _log_tails(d, m, b, jnp.full_like(m, 0.5), tail_of_x, _even_rule())


def _log_tails(
    d: Array, m: Array, b: Array, a: Array, tail_of_x: Callable[[Array], OuterTail], rule: _Rule
) -> Tails:
    least_y = jnp.where(d > 0, d, 0)
    least_x, inverse_m = least_y - d, 1 / m
    centre, width = _peak(*lax.stop_gradient((d, m, b, a)))
    # With x at its peak, the subtraction loses a factor of about (a/x)^a: here at most e.
    with_q = (least_x + centre) * (a + 1) > a * a

    def integrand(z: Array) -> tuple[Array, Array]:
        """y·f(y)·tail but for a constant, as a factor and an exponent."""
        factor, fall, is_upper = tail_of_x(least_x + z)
        is_outer, drop = is_upper == with_q, gamma.drop((least_y + z) * inverse_m, b)
        factor = jnp.where(is_outer, factor, 1 - factor * jnp.exp(-fall))
        return factor, -drop - jnp.where(is_outer, fall, 0)

    top = once(lax.stop_gradient(integrand(centre)[1]))

    def add_node(total: Array, point: _Rule) -> tuple[Array, None]:
        z = centre * jnp.exp(jnp.clip(width * point.nodes, -100, 10))
        factor, exponent = integrand(z)
        height = factor * jnp.exp(jnp.minimum(exponent - top, _LARGEST_EXPONENT))
        return total + point.weights * height * z / (least_y + z), None

    total, _ = lax.scan(add_node, jnp.zeros_like(top), rule)
    integral = once(gamma.log_peak(b) + top + log(jnp.maximum(width * total, 1e-300)))
    of_y = gamma_tails.log_tails(b * least_y * inverse_m, b)
    share = jnp.exp(jnp.minimum(integral - of_y.upper, -1e-3))  # near 1 only where it is unused
    upper = jnp.where(with_q, of_y.upper + log1p(-share), integral)
    is_upper = d > m - a
    return Tails.from_one(jnp.where(is_upper, upper, log_add(integral, of_y.lower)), is_upper)


def bounds(level: Array, m: Array, b: Array, a: Array) -> tuple[Array, Array]:
    """Values that enclose the quantile of S, since beyond them either y or X is in a tail."""
    below, above, beyond = level / 2, (1 - level) / 2, gamma_tails.beyond
    lower = m / b * beyond(below, b, is_upper=False) - beyond(below, a, is_upper=True)
    return lower, m / b * beyond(above, b, is_upper=True) - beyond(above, a, is_upper=False)


def _peak(d: Array, m: Array, b: Array, a: Array) -> tuple[Array, Array]:
    """The z = min(x, y) that maximises x^a·y^b·e^(−x − by/m) given y − x = d, and its log's sd."""
    own, other, gap = jnp.where(d > 0, a, b), jnp.where(d > 0, b, a), jnp.abs(d)
    scale = m / (m + b)
    linear, constant = (a + b) * scale - gap, own * scale * gap  # z² = linear·z + constant
    larger = (jnp.abs(linear) + jnp.sqrt(linear**2 + 4 * constant)) / 2
    z = jnp.where(linear > 0, larger, constant / larger)
    return z, lax.rsqrt(own + other * (z / (z + gap)) ** 2 + _EXTRA_CURVATURE)
