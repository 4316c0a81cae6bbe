"""The quadrature against draws from the hierarchical model, written out in NumPyro."""

import jax
import numpy as np
import numpyro
import pytest
from numpyro import distributions
from numpyro.infer import MCMC, NUTS

import evidax

EFFECT, SE = np.array([0.41, -0.32, 0.55, 0.28, -0.1]), np.array([0.2, 0.15, 0.18, 0.1, 0.3])


def random_effects():
    d = numpyro.sample("d", distributions.Cauchy(0, 2**-0.5))
    tau = numpyro.sample("tau", distributions.InverseGamma(1, 0.15))
    # The last true effect is that of a study not yet run.
    deviations = numpyro.sample("deviations", distributions.Normal().expand([len(SE) + 1]))
    true = numpyro.deterministic("true", d + tau * deviations)
    numpyro.sample("effect", distributions.Normal(true[:-1], SE), obs=EFFECT)


@pytest.mark.slow
def test_agrees_with_nuts(x64):
    kernel = NUTS(random_effects, target_accept_prob=0.95)
    chain = MCMC(kernel, num_warmup=500, num_samples=20_000, progress_bar=False)
    chain.run(jax.random.key(0))
    d, tau, true = (np.asarray(chain.get_samples()[name]) for name in ("d", "tau", "true"))
    result = evidax.meta_analysis(EFFECT, SE, measure="d", posterior=True, credible_level=0.8)

    # With some 5,000 effective draws, these tolerances are about four standard errors.
    for draws, name in ((d, "random_effect"), (tau, "heterogeneity"), (true[:, -1], "prediction")):
        below = [np.mean(draws < getattr(result, f"{name}_{end}")) for end in ("lower", "upper")]
        assert below == pytest.approx([0.1, 0.9], abs=0.017)
    assert true[:, :-1].mean(0) == pytest.approx(result.shrunken_effect, abs=0.01)
    assert true[:, :-1].std(0) == pytest.approx(result.shrunken_sd, rel=0.04)
    greater = evidax.meta_analysis(EFFECT, SE, measure="d", alternative="greater")
    assert np.mean(d > 0) == pytest.approx(greater.bf_random / result.bf_random / 2, abs=0.02)
