"""The priors of a meta-analysis as plain data, and their defaults for each effect measure."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from numpy.typing import ArrayLike

from evidax.analyses.ttests.spec import effect_prior
from evidax.spec.analysis import describe_setting
from evidax.spec.columns import NOT_GIVEN, Check, Column, Columns
from evidax.spec.priors import (
    DEFAULT_SCALE,
    EffectPrior,
    HalfCauchy,
    HalfNormal,
    HeterogeneityPrior,
    InverseGamma,
)
from evidax.spec.problems import ArgumentError, Cause

Measure = Literal["d", "fisher-z", "log-odds-ratio", "raw"]
HeterogeneityFamily = Literal["inverse-gamma", "half-normal", "half-cauchy"]

# A Cohen's d of 1 in each measure. The default priors are those for d, in these units.
_UNITS: dict[Measure | None, float] = {
    "d": 1.0,
    "fisher-z": 0.5,
    "log-odds-ratio": math.pi / math.sqrt(3),
}
_HETEROGENEITY_SCALE_FOR_D = 0.15
LARGEST_PARAMETER = 1e6


SCALE = replace(
    effect_prior.SCALE,
    doc="The scale of the prior on the effect; by default, the one that suits the measure.",
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
)
LOCATION = replace(effect_prior.LOCATION, doc="The centre of the prior on the effect.")
PRIOR_DF = replace(effect_prior.PRIOR_DF, upper=LARGEST_PARAMETER)
HETEROGENEITY_SCALE = Column(
    "heterogeneity_scale",
    "The scale of the prior on the between-study standard deviation; "
    "for an inverse gamma prior by default, the one that suits the measure.",
    typical=_HETEROGENEITY_SCALE_FOR_D,
    lower=effect_prior.SCALE.lower,
    upper=NOT_GIVEN,
    default=NOT_GIVEN,
    is_setting=True,
)
HETEROGENEITY_SHAPE = Column(
    "heterogeneity_shape",
    "The shape of an inverse gamma prior on the between-study standard deviation.",
    typical=1.0,
    lower=1e-3,
    upper=1e4,
    default=1.0,
    is_setting=True,
)
COLUMNS = (SCALE, LOCATION, PRIOR_DF, HETEROGENEITY_SCALE, HETEROGENEITY_SHAPE)


def default_scales(options: Any) -> dict[str, float]:
    """The scales that the options have a default for, by the name of their column."""
    if (unit := _UNITS.get(options.measure)) is None:
        return {}
    defaults = {"scale": DEFAULT_SCALE * unit}
    if options.heterogeneity == "inverse-gamma":
        defaults["heterogeneity_scale"] = _HETEROGENEITY_SCALE_FOR_D * unit
    return defaults


def with_default_scales(columns: Columns, options: Any) -> Columns:
    """The columns, with the measure's default for each scale that was not given."""
    resolved = dict(columns)
    for name, default in default_scales(options).items():
        resolved[name] = columns[name].copy()
        resolved[name][columns[name] == NOT_GIVEN] = default
    return resolved


def _scale_checks(name: str, remedy: str) -> tuple[Check, Check]:
    return (
        Check(
            Cause(f"{name}_required", f"{name} has no default {remedy}"),
            lambda row, options: (row[name] != NOT_GIVEN) | (name in default_scales(options)),
        ),
        Check(
            Cause(f"{name}_too_large", f"{name} must be at most {LARGEST_PARAMETER:g}"),
            lambda row, _: (row[name] <= LARGEST_PARAMETER) | (row[name] == NOT_GIVEN),
        ),
    )


CHECKS = (
    effect_prior.DF_SUITS_FAMILY,
    *_scale_checks("scale", "for a raw measure"),
    *_scale_checks(
        "heterogeneity_scale", "for a raw measure or a half-normal or half-Cauchy prior"
    ),
    Check(
        Cause("heterogeneity_shape_mismatch", "only an inverse gamma prior has a shape"),
        lambda row, options: (
            (row["heterogeneity_shape"] == 1) | (options.heterogeneity == "inverse-gamma")
        ),
    ),
)


def split_priors(
    measure: Measure | None,
    prior: EffectPrior | None,
    heterogeneity: HeterogeneityPrior | None,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A caller's measure and priors as the values of options, and of those columns they set."""
    options: dict[str, Any] = {
        "measure": measure,
        "prior": "cauchy",
        "heterogeneity": "inverse-gamma",
    }
    columns: dict[str, ArrayLike] = {}
    if prior is not None:
        options["prior"], columns = effect_prior.split_prior(prior)
    if heterogeneity is not None:
        options["heterogeneity"] = _family_of(heterogeneity)
        columns["heterogeneity_scale"] = heterogeneity.scale
        columns["heterogeneity_shape"] = getattr(heterogeneity, "shape", 1.0)
    if prior is not None and heterogeneity is not None:
        options["measure"] = "raw" if measure is None else measure
    elif measure == "raw":
        missing = "prior" if prior is None else "heterogeneity"
        raise ArgumentError(missing, "is required: a raw measure has no default priors")
    return options, columns


def _family_of(prior: HeterogeneityPrior) -> HeterogeneityFamily:
    match prior:
        case InverseGamma():
            return "inverse-gamma"
        case HalfNormal():
            return "half-normal"
        case HalfCauchy():
            return "half-cauchy"
    message = f"must be an evidax.InverseGamma, HalfNormal or HalfCauchy, not {prior!r}"
    raise ArgumentError("heterogeneity", message)


def require_measure(shapes: Mapping[str, tuple[int, ...]], options: Any) -> None:
    if options.measure is None:
        raise ArgumentError(
            "measure",
            "is required, since the default priors depend on it: 'd', 'fisher-z' or "
            "'log-odds-ratio', or else 'raw' with priors on both the effect and the heterogeneity",
        )


def describe_heterogeneity(family: HeterogeneityFamily, columns: Columns) -> str:
    """For a `method` sentence, such as "a half-normal prior of scale 0.3"."""
    scale = f"scale {describe_setting(columns['heterogeneity_scale'])}"
    if family == "inverse-gamma":
        shape = describe_setting(columns["heterogeneity_shape"])
        return f"an inverse gamma prior of shape {shape} and {scale}"
    return f"a {family.replace('cauchy', 'Cauchy')} prior of {scale}"
