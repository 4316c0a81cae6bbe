import jax
import jax.numpy as jnp
import numpy as np
import pytest

import evidax
from evidax.numerics.shortcut import with_shortcut

pytestmark = pytest.mark.usefixtures("x64")

LOG_3 = np.log(3)


@jax.jit
def of_wave(height, frequency):
    """The summary of log B = height·cos(frequency·log(scale/0.1)), which is known exactly."""
    return evidax.kernels.sensitivity(
        lambda s: height * jnp.cos(frequency * jnp.log(s / 0.1)),
        0.1,
        highest_scale=2,
        lowest_scale=0.01,
    )


def test_finds_several_intervals_and_peaks_that_barely_reach_a_threshold():
    heights = np.array([2, LOG_3 + 1e-4])
    summary = of_wave(heights, np.array([1.5, 1.5]))
    assert np.asarray(summary.log_bf_max) == pytest.approx(heights, abs=1e-9)
    assert np.asarray(summary.log_bf_min) == pytest.approx(-heights, abs=1e-9)
    assert np.asarray(summary.scale_at_max) == pytest.approx(0.1, rel=1e-5)
    for row, height in enumerate(heights):
        sides = np.array([-1, 1]) * np.arccos(LOG_3 / height)
        peak, *troughs = (0.1 * np.exp((at + sides) / 1.5) for at in (0, -np.pi, np.pi))
        none = [np.nan, np.nan]
        expected = np.array([[peak, none, none], [*np.clip(troughs, 0.01, 2), none]])
        found = np.array([summary.above[row], summary.below[row]])
        assert found == pytest.approx(expected, rel=1e-5, nan_ok=True)
        assert np.asarray(summary.unchanged[row]) == pytest.approx(peak, rel=1e-5)


def test_finds_a_turn_and_crossings_at_a_sharp_corner():
    def log_bf(scale):
        x = jnp.log(scale / 0.1)
        return jnp.logaddexp(3e4 * x, -1e4 * x) - 1

    summary = jax.jit(lambda: evidax.kernels.sensitivity(log_bf, 2**-0.5))()
    assert summary.log_bf_min == pytest.approx(np.log(3**-0.75 + 3**0.25) - 1, abs=1e-7)
    ends = jnp.array([summary.above[0, 1], summary.above[1, 0]])
    assert np.asarray(log_bf(ends)) == pytest.approx(LOG_3, abs=1e-7)


def test_a_row_that_fails_or_turns_too_often_is_nan_throughout():
    for field in of_wave(np.array([np.nan, 2]), np.array([1.5, 4.5])):
        assert np.isnan(field).all()


def test_extremes_and_crossings_have_the_derivatives_of_their_closed_forms():
    def found(peak):
        summary = evidax.kernels.sensitivity(lambda s: peak[1] - jnp.log(s / peak[0]) ** 2, 0.5)
        return jnp.stack([summary.log_bf_max, summary.scale_at_max, summary.above[0, 1]])

    def exact(peak):
        return jnp.stack([peak[1], peak[0], peak[0] * jnp.exp(jnp.sqrt(peak[1] - LOG_3))])

    peaks = np.array([[0.2, 2.0], [0.05, 4.0]])
    got, expected = (jax.jit(jax.vmap(jax.jacrev(f)))(peaks) for f in (found, exact))
    assert np.asarray(got) == pytest.approx(np.asarray(expected), abs=1e-8)


def test_second_derivatives_of_extremes_and_crossings_are_those_of_their_closed_forms():
    # Every analysis with a quick rule goes through such a shortcut.
    def parabola(scale, centre, height):
        return height - jnp.log(scale / centre) ** 2

    log_bf = with_shortcut(parabola, parabola)

    def found(peak):
        summary = evidax.kernels.sensitivity(lambda s: log_bf(s, peak[0] ** 2, peak[1] ** 2), 0.5)
        return jnp.stack([summary.log_bf_max, summary.scale_at_max, summary.above[0, 1]])

    def exact(peak):
        centre, height = peak**2
        return jnp.stack([height, centre, centre * jnp.exp(jnp.sqrt(height - LOG_3))])

    got, expected = (jax.jit(jax.hessian(f))(np.array([0.4, 1.5])) for f in (found, exact))
    assert np.asarray(got) == pytest.approx(np.asarray(expected), abs=1e-6)


def test_the_range_follows_each_rows_traced_scale():
    def summary(stated):
        return evidax.kernels.sensitivity(lambda s: -(jnp.log(2 * s / stated) ** 2), stated)

    stated = np.array([1e-3, 25])
    assert np.asarray(jax.jit(summary)(stated).scale_at_max) == pytest.approx(stated / 2, rel=1e-5)
