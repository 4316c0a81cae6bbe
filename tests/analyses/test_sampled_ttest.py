import numpy as np
import pytest

import evidax
from evidax.vocabulary.priors import Normal

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "options",
    [
        {"alternative": "greater"},
        {"null_interval": (-0.2, 0.2), "prior": Normal(0.5, 0.1)},
        {"interval": (0.1, 0.6)},
    ],
)
def test_agrees_with_the_quadrature_within_its_error(options):
    sampled = evidax.ttest([1.2, -0.4], 30, method="nuts", posterior=True, **options)
    exact = evidax.ttest([1.2, -0.4], 30, posterior=True, **options)
    assert (sampled.mc_error < 0.1).all()
    assert (np.abs(sampled.log_bf10 - exact.log_bf10) < 4 * sampled.mc_error).all()
    assert sampled.posterior_median == pytest.approx(exact.posterior_median, abs=0.02)
    assert sampled.probability_positive == pytest.approx(exact.probability_positive, abs=0.03)


def test_a_side_that_no_draw_reaches_gets_an_upper_bound_and_a_status():
    with pytest.warns(evidax.StatusWarning, match="no_hits"):
        sampled = evidax.ttest(8, 50, alternative="less", method="nuts")
    assert evidax.ttest(8, 50, alternative="less").log_bf10 < sampled.log_bf10 < np.inf
