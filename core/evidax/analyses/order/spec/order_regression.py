"""Order-restricted tests for the slopes of a linear regression, from raw data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from numpy.typing import ArrayLike

from evidax.analyses.linear.spec.raw_data import (
    TWO_GROUPS,
    DesignOptions,
    X,
    Y,
    fit_cost,
    validate_design,
)
from evidax.analyses.linear.spec.regression import DEFAULT_SCALE, SCALE
from evidax.analyses.order.spec.shared import DEFAULT_TOLERANCE, Method, OrderOptions, OrderResult
from evidax.spec.analysis import Analysis, describe_setting
from evidax.spec.columns import Columns
from evidax.spec.hypotheses.naming import predictor_names
from evidax.spec.hypotheses.restrictions import Restrictions, restrictions_of
from evidax.spec.jobs import Job, KnownAnswer, make_job
from evidax.spec.options import option

Coefficients = Literal["standardised", "raw"]

MOST_PREDICTORS = 40


@dataclass(frozen=True, kw_only=True)
class OrderRegressionOptions(OrderOptions):
    names: tuple[str, ...] | None = option(None, "The predictors' names; by default x1, x2, ...")
    coefficients: Coefficients = option(
        "standardised", "Compare slopes per standard deviation of each predictor, or per raw unit."
    )

    def restrictions(self, predictors: int) -> Restrictions:
        return restrictions_of(self.hypothesis, self.parameter_names(predictors, "x"), False)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OrderRegressionResult(OrderResult):
    """Restrictions of slopes, against the null that all are 0."""

    @property
    def coefficients(self) -> Coefficients:
        """Whether the hypotheses are about standardised or raw slopes."""
        kind: Coefficients = self.options.coefficients
        return kind


def _validate(shapes: Mapping[str, tuple[int, ...]], options: OrderRegressionOptions) -> None:
    validate_design(shapes, DesignOptions(names=options.names), MOST_PREDICTORS)
    options.model_set(options.restrictions(shapes["x"][-1]))


def _method(columns: Columns, options: OrderRegressionOptions) -> str:
    return (
        f"Test of {options.hypothesis.strip()} on the {options.coefficients} slopes of a JZS "
        f"regression, with a Zellner-Siow prior of scale {describe_setting(columns['scale'])}. "
        + options.describe(options.restrictions(columns["x"].shape[-1]))
    )


def _cost(shapes: Mapping[str, tuple[int, ...]], options: OrderRegressionOptions) -> float:
    return 2 * fit_cost(shapes) + options.cost(options.restrictions(shapes["x"][-1]))


ANALYSIS = Analysis(
    name="order_regression",
    scorer="evidax.analyses.order.scoring.order_tests:score_order_regression",
    columns=(Y, X, SCALE),
    options=OrderRegressionOptions,
    result=OrderRegressionResult,
    method=_method,
    validate=_validate,
    cost=_cost,
)


def order_regression(
    y: ArrayLike,
    x: ArrayLike,
    hypothesis: str,
    *,
    names: Sequence[str] | None = None,
    coefficients: Coefficients = "standardised",
    scale: ArrayLike = DEFAULT_SCALE,
    gradient: bool = False,
    seed: int = 0,
    tolerance: float = DEFAULT_TOLERANCE,
    rivals: Sequence[str] | None = None,
    prior_weights: Sequence[float] | None = None,
    method: Method = "integrate",
    draws: int = OrderOptions.draws,
    warmup: int = OrderOptions.warmup,
    chains: int = OrderOptions.chains,
) -> Job[OrderRegressionResult]:
    """Bayes factors for restrictions of regression slopes. The null is the intercept alone.

    Args:
        y: The response, with the observations on the last axis. The other axes broadcast.
        x: The predictors, of shape (..., observations, predictors), without an intercept.
        hypothesis: Such as "x1 > x2 > 0" or "x1 = x2 & x3 = 0". Several are split by ";".
        names: What the hypothesis calls the slopes; by default a data frame's column names,
            or x1, x2, and so on.
        coefficients: "standardised" compares slopes per standard deviation of each predictor;
            "raw" compares them per unit, which makes sense where the predictors share one.
        scale: The prior's scale, BayesFactor's `rscaleCont`.

    The other arguments are those of `order_test`.

    >>> import evidax
    >>> x = [[1, 2], [2, 1], [3, 5], [4, 3], [5, 4], [6, 7], [7, 5], [8, 6]]
    >>> result = evidax.order_regression([1.1, 2.3, 2.8, 4.4, 4.9, 5.7, 7.2, 8.1], x, "x1 > x2")
    >>> print(result.coefficients, result.log_bf_re.round(2))
    standardised 0.69
    """
    options = OrderRegressionOptions.among(locals(), names=predictor_names(x, names))
    return make_job(ANALYSIS, options, {"y": y, "x": x, "scale": scale})


def known_answers() -> list[KnownAnswer]:
    return [
        KnownAnswer(
            order_regression(*TWO_GROUPS, "b > 0", names=["b"]), "log_bf_r0", 0.721461, 0.04
        )
    ]
