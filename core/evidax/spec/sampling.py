"""What analyses that sample a posterior share: options, diagnostics and causes."""

from dataclasses import dataclass

from evidax.spec.columns import Floats
from evidax.spec.options import Options, option
from evidax.spec.problems import ArgumentError, Cause
from evidax.spec.results import Result, output

MAX_R_HAT = 1.05
MIN_EFFECTIVE_DRAWS = 100  # with fewer, R-hat and the Monte Carlo error are themselves unreliable
MAX_DIVERGENT_SHARE = 0.001
MIN_DRAWS, MAX_CHAINS = 100, 64
MAX_DRAWS = 200_000  # of all chains together
# NumPyro compiles the length of the warmup into its sampler, so only these are used.
WARMUPS = (250, 500, 1000, 2000, 5000, 20_000)
_LIMITS = {
    "draws": (MIN_DRAWS, MAX_DRAWS),
    "warmup": (1, WARMUPS[-1]),
    "chains": (1, MAX_CHAINS),
    "seed": (0, 2**63 - 1),
}

SAMPLING_FAILED = Cause(
    "sampling_failed",
    "the model's density or the tested quantity is not a number, for these data or at the null; "
    "to test a scale of 0, write the model in non-centred form",
)
NOT_CONVERGED = Cause(
    "not_converged",
    f"R-hat exceeds {MAX_R_HAT} or there are under {MIN_EFFECTIVE_DRAWS} effective draws; "
    "ask for more warmup and draws",
)
DIVERGENT = Cause(
    "divergent",
    f"over {MAX_DIVERGENT_SHARE:.1%} of the transitions diverged, which biases the draws; "
    "in a hierarchical model, try the non-centred form",
)
NO_HITS = Cause(
    "no_hits",
    "no draw fell in a region, and tempering had no model or did not reach it; report the bound, "
    "which more draws lower",
)
ALL_HITS = Cause(
    "all_hits",
    "every draw fell in a region, and tempering had no model or did not reach its complement; "
    "report the bound, which more draws tighten",
)


@dataclass(frozen=True, kw_only=True)
class SamplerOptions(Options):
    draws: int = option(2000, "With NUTS, the draws kept from each chain.")
    warmup: int = option(500, f"With NUTS, the tuning steps; rounded up to one of {WARMUPS}.")
    chains: int = option(4, "With NUTS, the number of chains.")
    seed: int = option(0, "The seed of the random numbers; each row has its own stream.")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, (lower, upper) in _LIMITS.items():
            self.require_number(name, lower, upper, whole=True)
        if self.draws * self.chains > MAX_DRAWS:
            raise ArgumentError("draws", f"times chains must be at most {MAX_DRAWS:,}")

    @property
    def warmup_steps(self) -> int:
        return next(steps for steps in WARMUPS if steps >= self.warmup)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagnostics(Result):
    """How well a posterior was sampled.

    List it first among a result's bases, so that the other base's field is the main one.
    """

    r_hat: Floats | None = output("With NUTS, the largest rank-normalised split R-hat.")
    effective_draws: Floats | None = output("With NUTS, the smallest bulk effective sample size.")
    divergences: Floats | None = output("With NUTS, how many transitions after warmup diverged.")


def sampling_cost(options: SamplerOptions, parameters: int) -> float:
    """Estimated microseconds of one core per study, for a shipped model of that size."""
    steps = max(options.chains, 4) * (options.warmup_steps + options.draws)  # four run abreast
    return steps * (40 + 3 * parameters)
