"""A prior on an effect as plain data: an option for its family and a column per parameter."""

from collections.abc import Mapping
from typing import Any, Literal

from numpy.typing import ArrayLike

from evidax.spec.analysis import describe_setting
from evidax.spec.columns import LARGEST_COUNT, Check, Column, Columns, is_zero
from evidax.spec.priors import DEFAULT_SCALE, Cauchy, EffectPrior, StudentT
from evidax.spec.problems import ArgumentError, Cause

Family = Literal["cauchy", "normal", "t"]
FAMILY_DOC = "The family of the prior on the effect; t needs prior_df."

# With this many degrees of freedom, Student's density is the normal one to rounding error.
NORMAL_DF = 1e120
_SMALLEST_DF = 0.2  # a heavier tail reaches beyond float64

SCALE = Column(
    "scale",
    "The scale of the prior on the standardised effect.",
    typical=DEFAULT_SCALE,
    lower=1e-6,  # the gradient's rounding error grows as 1/scale
    upper=1e6,
    default=DEFAULT_SCALE,
    is_setting=True,
    headers=("scale", "prior_scale", "rscale"),
)
LOCATION = Column(
    "location",
    "The centre of the prior on the standardised effect.",
    typical=0.0,
    lower=-1e6,
    upper=1e6,
    default=0.0,
    is_setting=True,
    headers=("prior_location",),  # in tables, "location" is a place
)
PRIOR_DF = Column(
    "prior_df",
    "The degrees of freedom of a t prior; 0 with the other families.",
    typical=3.0,
    lower=0,
    upper=LARGEST_COUNT,
    default=0.0,
    is_setting=True,
)
PRIOR_COLUMNS = (SCALE, LOCATION, PRIOR_DF)


def _df_suits_family(row: Mapping[str, Any], options: Any) -> Any:
    df = row["prior_df"]
    return df >= _SMALLEST_DF if options.prior == "t" else df == 0


DF_SUITS_FAMILY = Check(
    Cause(
        "prior_df_mismatch",
        f"prior_df must be at least {_SMALLEST_DF} with a t prior, and absent with the others",
    ),
    _df_suits_family,
)


def split_prior(prior: EffectPrior) -> tuple[Family, dict[str, ArrayLike]]:
    """The value of the `prior` option, and the values of `PRIOR_COLUMNS`."""
    if not isinstance(prior, EffectPrior):
        raise ArgumentError("prior", f"must be an evidax.Cauchy, Normal or StudentT, not {prior!r}")
    columns = {"scale": prior.scale, "location": prior.location}
    if isinstance(prior, StudentT):
        return "t", {**columns, "prior_df": prior.df}
    return "cauchy" if isinstance(prior, Cauchy) else "normal", {**columns, "prior_df": 0.0}


def student_df(family: Family, prior_df: Any) -> Any:
    """Degrees of freedom that make Student's t the family's density, as NumPy or JAX arrays."""
    return prior_df if family == "t" else 0 * prior_df + (1.0 if family == "cauchy" else NORMAL_DF)


def describe_prior(family: Family, columns: Columns) -> str:
    """For a `method` sentence, such as "a Cauchy prior of scale 0.7071"."""
    name = {"cauchy": "Cauchy", "normal": "normal", "t": "Student t"}[family]
    parameters = [f"scale {describe_setting(columns['scale'])}"]
    if not is_zero(columns["location"]):
        parameters.append(f"location {describe_setting(columns['location'])}")
    if family == "t":
        parameters.append(f"df {describe_setting(columns['prior_df'])}")
    *first, last = parameters
    return f"a {name} prior of {', '.join(first)}{' and ' if first else ''}{last}"
