"""Fit one prior scale to a whole corpus of t tests, by empirical Bayes.

Each study's effect is 0, or with probability π is drawn from a Cauchy prior. Up to a constant,
the corpus's log likelihood is Σ log(1 − π + π·BF10), which JAX differentiates in π and in the
scale. The corpus here is simulated; a published one is selected, which inflates both.
"""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize, special

import evidax

jax.config.update("jax_enable_x64", True)

STUDIES, TRUE_SCALE, TRUE_SHARE = 5000, 0.3, 0.7

rng = np.random.default_rng(1)
n = rng.integers(20, 400, STUDIES)
effect = TRUE_SCALE * rng.standard_cauchy(STUDIES) * (rng.random(STUDIES) < TRUE_SHARE)
t = rng.normal(effect * np.sqrt(n)) / np.sqrt(rng.chisquare(n - 1) / (n - 1))


def loss(parameters):
    """Minus the log likelihood, at the log of the scale and the log odds of an effect."""
    log_scale, log_odds = parameters
    log_bf = evidax.kernels.ttest(t, n, prior=evidax.Cauchy(jnp.exp(log_scale)))
    return -(jnp.logaddexp(0, log_odds + log_bf) - jnp.logaddexp(0, log_odds)).sum()


gradient = jax.jit(jax.grad(loss))
fit = optimize.minimize(jax.jit(loss), [0.0, 0.0], jac=gradient, method="L-BFGS-B", tol=1e-13)
errors = np.sqrt(np.diag(np.linalg.inv(jax.jit(jax.hessian(loss))(fit.x))))

for name, back, estimate, error, truth in zip(
    ("scale", "share of studies with an effect"),
    (np.exp, special.expit),
    fit.x,
    errors,
    (TRUE_SCALE, TRUE_SHARE),
    strict=True,
):
    value, lower, upper = back(estimate + np.array([0, -1.96, 1.96]) * error)
    print(f"{name}: {value:.3f}, 95% interval {lower:.3f} to {upper:.3f} (simulated with {truth})")
