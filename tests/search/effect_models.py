"""Random priors and hypotheses for tests of one effect, and the oracle's verdict on a result."""

import warnings
from typing import NamedTuple

import numpy as np

import evidax
from evidax.spec.regions import EMPTY
from tests.oracles import noncentral as oracle
from tests.search.harness import worst
from tests.search.t_studies import mixture, spread

VALUE, GRADIENT, PROBABILITY = 1e-9, 1e-6, 1e-7
INF = np.inf


def priors(rng, count, normal):
    """Locations, scales and degrees of freedom."""
    location = spread(rng, count, (0.05, 2), (1e-6, 1e6)) * rng.choice([-1, 0, 1], count)
    df = mixture(rng, np.ones(count), *(spread(rng, count, (1, 30), (0.2, 1e15)) for _ in range(2)))
    return location, spread(rng, count, (0.02, 2), (1e-6, 1e6)), df + (INF if normal else 0)


def as_prior(location, scale, df):
    normal = np.isinf(df).all()
    return evidax.Normal(scale, location) if normal else evidax.StudentT(df, scale, location)


def hypotheses(rng):
    """One of each kind, with random ends."""

    def interval():
        return tuple(np.sort(spread(rng, 2, (0.02, 2), (1e-6, 9e5)) * [rng.choice([-1, 1]), 1.1]))

    return [
        {},
        {"alternative": str(rng.choice(["greater", "less"]))},
        {"interval": interval()},
        {"interval": (interval()[0], INF)},
        {"null_interval": interval()},
        {"null_interval": interval(), "alternative": "greater"},
    ]


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=evidax.StatusWarning):
        return function(*arguments, **options)


class Verdicts(NamedTuple):
    """For each quantity, a list of (got, exact, the case)."""

    values: list
    gradients: list
    probabilities: list

    def judge(self, result, row, studies, prior):
        """Hold a row of a result with gradients and summaries against the oracle."""
        options = result.options
        *alternative, null = options.regions
        alternative = [region for region in alternative if region != EMPTY]
        case = f"{np.array(studies)[:3].tolist()} of {len(studies)}, {prior}, {options.regions}"
        # The oracle's log densities are absolute, so it loses digits in proportion to their size.
        cut_at = [np.clip(prior[0], *region) for region in options.regions if region != EMPTY]
        depth = max(-oracle.log_prior(prior, np.array(cut_at)))
        peak = oracle.log_likelihood_ratio(studies, result.posterior_median[row])[0]
        if depth + (null != EMPTY) * abs(peak) > 1e4 * max(1, abs(result.log_bf10[row])):
            return
        with np.errstate(all="ignore"):
            exact = oracle.log_bf_and_gradient(
                studies, prior, alternative, None if null == EMPTY else null
            )
        self.values.append((result.log_bf10[row], exact[0], case))

        if not depth + abs(peak) + abs(exact[0]) < 1e6:
            return
        if result.status[row] == "ok" and (1 + depth + abs(peak)) < 1e7 * prior[1]:
            slopes = result.dlog_bf10_dlocation[row], result.dlog_bf10_dscale[row]
            self.gradients.append((slopes, exact[1:], case))
        fields = result.posterior_median, result.credible_lower, result.credible_upper
        points = np.array([*(field[row] for field in fields), 0])
        levels = [*options.levels, 1 - result.probability_positive[row]]
        # A quantile is right if the level lies between those of the floats around it.
        around = points + 4 * np.spacing(np.abs(points)) * [[-1], [1]]
        with np.errstate(all="ignore"):
            below = oracle.posterior_below(studies, prior, options.posterior_support, around)
        self.probabilities.append((levels, np.clip(levels, *below), case))

    def worst(self, name):
        quantities = "log_bf10", "gradients", "quantiles and P(δ > 0), as probabilities"
        for quantity, bound, found in zip(
            quantities, (VALUE, GRADIENT, PROBABILITY), self, strict=True
        ):
            got, exact, cases = zip(*found, strict=True)
            yield worst(f"{name} {quantity}", "oracle", got, exact, bound, case=cases)
