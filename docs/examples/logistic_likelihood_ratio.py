"""Does a dose raise the odds of recovery, once age is allowed for? A logistic regression.

The predictors go in as they are: the result does not depend on their centring or correlation.
"""

import numpy as np
import numpyro
import numpyro.distributions as dist
from scipy.special import expit

import evidax

rng = np.random.default_rng(1)
age = rng.normal(50, 10, 200)
dose = 0.05 * age + rng.normal(0, 1, 200)  # older patients were given more
recovered = rng.binomial(1, expit(0.4 * dose - 0.03 * age + 0.5))
predictors = np.column_stack([np.ones_like(age), age, dose])


def logistic(x, y):
    beta = numpyro.sample("beta", dist.Normal(0, 10).expand([x.shape[1]]).to_event())
    numpyro.sample("y", dist.Bernoulli(logits=x @ beta), obs=y)


result = evidax.lr_from_model(
    logistic,
    {"x": predictors, "y": recovered},
    null={"beta[2]": 0},
    k=[1, 0.1],
    quantiles=[0.025, 0.5, 0.975],
)
print(result)
