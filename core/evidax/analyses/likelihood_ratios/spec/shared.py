"""What the posterior likelihood ratio analyses share: their options and their results.

LR is null over alternative, and the deviance is D = −2 log LR.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from evidax.spec.columns import Floats, Mask, to_floats
from evidax.spec.options import Options, option
from evidax.spec.problems import ArgumentError
from evidax.spec.results import Exponential, Result, output

Method = Literal["exact", "monte-carlo"]

DEFAULT_K = 0.1
DEFAULT_DRAWS = 10_000
SMALLEST_K, LARGEST_K = 1e-300, 1e300
SMALLEST_LEVEL = 1e-6
LONGEST_LIST = 1000
FEWEST_DRAWS, MOST_DRAWS, MOST_KEPT_DRAWS = 256, 10**9, 10**7
LARGEST_SEED = 2**32 - 1


def require_within(name: str, values: Sequence[float], lower: float, upper: float) -> None:
    """Raise ArgumentError unless an option's values are few enough, and in the range."""
    if len(values) > LONGEST_LIST:
        raise ArgumentError(name, f"takes at most {LONGEST_LIST:,} values, not {len(values):,}")
    for value in values:
        if not lower <= value <= upper:
            raise ArgumentError(name, f"must be from {lower:.10g} to {upper:.10g}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class ThresholdOptions(Options):
    k: tuple[float, ...] = option((DEFAULT_K,), "The values of k for which to give Pr[LR < k].")
    k_axis: bool = option(False, "Give the results a last axis over k even for a single k.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.k:
            raise ArgumentError("k", "needs at least one value")
        require_within("k", self.k, SMALLEST_K, LARGEST_K)

    @property
    def k_shape(self) -> tuple[int, ...]:
        """The axes that k adds to a result."""
        return (len(self.k),) if self.k_axis or len(self.k) > 1 else ()


@dataclass(frozen=True, kw_only=True)
class RatioOptions(ThresholdOptions):
    quantiles: tuple[float, ...] = option((), "The levels of the quantiles of LR and D to give.")

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("quantiles", self.quantiles, SMALLEST_LEVEL, 1 - SMALLEST_LEVEL)


@dataclass(frozen=True, kw_only=True)
class SimulationOptions(RatioOptions):
    method: Method = option("exact", "Integrate the posterior, or simulate from it.")
    draws: int = option(DEFAULT_DRAWS, "Monte Carlo draws for each study.")
    seed: int = option(0, "Seeds the draws, together with each study's data.")
    keep_draws: bool = option(False, "Also give that many independent draws of the deviance.")

    def __post_init__(self) -> None:
        super().__post_init__()
        most = MOST_KEPT_DRAWS if self.keep_draws else MOST_DRAWS
        self.require_number("draws", FEWEST_DRAWS, most, whole=True)
        self.require_number("seed", 0, LARGEST_SEED, whole=True)
        if self.keep_draws and self.method != "monte-carlo":
            raise ArgumentError("keep_draws", 'needs method="monte-carlo"')


def to_numbers(name: str, values: ArrayLike) -> tuple[float, ...]:
    """A number or a list of numbers, as an option holds it."""
    array = to_floats(name, values)
    if array.ndim > 1:
        raise ArgumentError(name, f"must be a number or a list, not of shape {array.shape}")
    return tuple(array.ravel().tolist())


def thresholds(k: ArrayLike) -> dict[str, Any]:
    """The fields of `ThresholdOptions` for a caller's k."""
    return {"k": to_numbers("k", k), "k_axis": np.ndim(k) > 0}


def ratio_fields(k: ArrayLike, quantiles: ArrayLike) -> dict[str, Any]:
    """The fields of `RatioOptions` for a caller's k and quantiles."""
    return {**thresholds(k), "quantiles": to_numbers("quantiles", quantiles)}


def ratio_cost(options: RatioOptions, per_value: float) -> float:
    """Microseconds a study, from those for one exact probability."""
    evaluations_per_level, per_draw, per_kept_draw = 30, 0.015, 0.3
    cost = per_value * (len(options.k) + evaluations_per_level * len(options.quantiles))
    if isinstance(options, SimulationOptions) and options.method == "monte-carlo":
        cost += options.draws * (per_draw * len(options.k) + per_kept_draw * options.keep_draws)
    return cost


def describe_method(options: SimulationOptions) -> str:
    """How the numbers were computed, for the end of a `method` sentence."""
    if options.method != "monte-carlo":
        return "by numerical integration"
    exact_part = ", with quantiles by numerical integration" if options.quantiles else ""
    return f"from {options.draws:,} Monte Carlo draws with seed {options.seed}{exact_part}"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RatioResult(Result):
    """The posterior distribution of the likelihood ratio."""

    probability_below: Floats = output(
        "Pr[LR < k | y], where LR is null over alternative.", has_axes=True
    )
    log_probability_above: Floats = output("Natural log of Pr[LR ≥ k | y].", has_axes=True)
    mc_error: Floats | None = output(
        "The standard error of probability_below, if simulated.", has_axes=True
    )
    log_lr_quantiles: Floats | None = output(
        "Quantiles of log LR, one for each level.", has_axes=True
    )
    deviance_quantiles: Floats | None = output(
        "Quantiles of D = −2 log LR, one for each level.", has_axes=True
    )
    deviance_draws: Floats | None = output("Posterior draws of D, with keep_draws.", has_axes=True)

    lr_quantiles = Exponential[Floats | None]()

    def axis_labels(self, name: str) -> Sequence[str] | None:
        if name in ("log_lr_quantiles", "deviance_quantiles"):
            return [f"{level:.12g}" for level in self.options.quantiles]
        if name in ("probability_below", "log_probability_above", "mc_error"):
            return threshold_labels(self.options)
        return super().axis_labels(name)

    def remarks(self) -> dict[str, Mask]:
        if self.mc_error is None:
            return super().remarks()
        unresolved = is_unresolved(self.log_probability_above, self.mc_error)
        rows = np.asarray(unresolved.reshape(*self.shape, len(self.options.k)).any(-1))
        is_integrated = isinstance(self.options, SimulationOptions)
        text = "Pr[LR ≥ k] is within two standard errors of 0, so its log is " + (
            "integrated instead." if is_integrated else "not to be relied on."
        )
        return {**super().remarks(), text: rows}


def is_unresolved(log_probability: Any, mc_error: Any) -> Any:
    """Whether draws cannot tell a probability from 0, for NumPy and JAX arrays alike."""
    return log_probability.__array_namespace__().exp(log_probability) <= 2 * mc_error


def threshold_labels(options: ThresholdOptions) -> list[str] | None:
    return [f"{k:.12g}" for k in options.k] if options.k_shape else None
