"""What the tests with one prior scale and one Bayes factor share."""

from dataclasses import dataclass

from evidax.spec.columns import Column, Floats
from evidax.spec.options import Options, option
from evidax.spec.results import BayesFactorResult, output


def scale_column(doc: str, default: float, lower: float = 1e-6, upper: float = 1e6) -> Column:
    """The setting `scale`, under the headers that tables give it."""
    return Column(
        "scale",
        doc,
        typical=default,
        lower=lower,
        upper=upper,
        default=default,
        is_setting=True,
        headers=("scale", "prior_scale", "rscale"),
    )


@dataclass(frozen=True, kw_only=True)
class GradientOptions(Options):
    gradient: bool = option(False, "Also give the log Bayes factor's derivative in the scale.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScaledResult(BayesFactorResult):
    """A Bayes factor whose prior has a scale."""

    dlog_bf10_dscale: Floats | None = output("d log_bf10 / d scale, with gradient.")
