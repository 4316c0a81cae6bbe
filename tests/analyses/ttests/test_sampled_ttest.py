import numpy as np
import pytest

import evidax
from evidax.spec.priors import Normal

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


@pytest.mark.parametrize(
    ("t", "n", "options"),
    [
        (-8, 40, {"alternative": "greater"}),
        (9, 500, {"alternative": "less"}),
        (0.3, 5000, {"null_interval": (-0.1, 0.1)}),
    ],
)
def test_a_region_that_no_draw_reaches_is_measured_within_its_error(t, n, options):
    sampled, exact = (
        evidax.ttest(t, n, method="nuts", draws=500, **options),
        evidax.ttest(t, n, **options),
    )
    assert abs(sampled.log_bf10 - exact.log_bf10) < 3.5 * sampled.mc_error < 0.6


def test_a_contradicted_side_is_summarised_from_draws_within_it():
    options = {"alternative": "greater", "posterior": True}
    sampled, exact = evidax.ttest(-4, 40, method="nuts", **options), evidax.ttest(-4, 40, **options)
    assert sampled.posterior_median == pytest.approx(exact.posterior_median, rel=0.15)
    assert sampled.credible_upper == pytest.approx(exact.credible_upper, rel=0.15)
