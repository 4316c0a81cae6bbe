"""Posterior likelihood ratios on JAX arrays.

Arguments and fields are those of the library's functions of the same names. The data, k and
the seed may be traced. Exact results are differentiable in the data and in k.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from evidax.analyses.counts.spec import binomial_columns
from evidax.analyses.likelihood_ratios.kernels.binomial_deviance import BinomialDeviance
from evidax.analyses.likelihood_ratios.kernels.deviance import PosteriorRatio, probabilities
from evidax.analyses.likelihood_ratios.kernels.deviance_summary import across_arrays, summarise
from evidax.analyses.likelihood_ratios.kernels.elimination import Elimination, stop
from evidax.analyses.likelihood_ratios.kernels.normal_deviance import (
    AsymptoticDeviance,
    MeanDeviance,
    RegressionDeviance,
    SpecifiedDeviance,
    chi_square_statistic,
)
from evidax.analyses.likelihood_ratios.spec import lr_asymptotic as asymptotic
from evidax.analyses.likelihood_ratios.spec import lr_binomial as binomial
from evidax.analyses.likelihood_ratios.spec import lr_elimination as elimination
from evidax.analyses.likelihood_ratios.spec import lr_normal as normal
from evidax.analyses.likelihood_ratios.spec import lr_regression as regression
from evidax.analyses.likelihood_ratios.spec import lr_regression_from_data as from_data
from evidax.analyses.likelihood_ratios.spec.shared import (
    DEFAULT_DRAWS,
    DEFAULT_K,
    Method,
    RatioOptions,
    SimulationOptions,
    to_numbers,
)
from evidax.analyses.linear.kernels import least_squares
from evidax.engine.tracing import guarded
from evidax.spec.columns import NOT_GIVEN, without_masks
from evidax.spec.hypotheses.naming import predictor_names
from evidax.spec.priors import Beta

T = TypeVar("T")
Numbers = ArrayLike | Sequence[float]


def lr_normal(
    t: ArrayLike,
    df: ArrayLike,
    k: Numbers = DEFAULT_K,
    *,
    t_alternative: ArrayLike | None = None,
    quantiles: Sequence[float] = (),
    method: Method = "exact",
    draws: int = DEFAULT_DRAWS,
    seed: ArrayLike = 0,
    keep_draws: bool = False,
) -> PosteriorRatio:
    """`evidax.lr_normal` on JAX arrays."""
    options = SimulationOptions(**_fields(quantiles, method, draws, keep_draws))
    is_specified = t_alternative is not None

    def ratio(t: Array, df: Array, t_alternative: Array) -> PosteriorRatio:
        general = summarise(MeanDeviance(t, df), k, options, seed)
        if not is_specified:
            return general
        absent = t_alternative == NOT_GIVEN
        specified = SpecifiedDeviance(t, jnp.where(absent, 0, t_alternative), df)
        return _select(absent, general, summarise(specified, k, options, seed))

    columns = {"t": t, "df": df, "t_alternative": t_alternative}
    return guarded(ratio, normal.ANALYSIS, options, columns)


def lr_binomial(
    successes: ArrayLike,
    trials: ArrayLike,
    null: ArrayLike,
    k: Numbers = DEFAULT_K,
    *,
    prior: Beta = Beta(),
    quantiles: Sequence[float] = (),
    method: binomial.BinomialMethod = "exact",
    draws: int = DEFAULT_DRAWS,
    seed: ArrayLike = 0,
    keep_draws: bool = False,
) -> PosteriorRatio:
    """`evidax.lr_binomial` on JAX arrays."""
    options = binomial.BinomialRatioOptions(**_fields(quantiles, method, draws, keep_draws))

    def ratio(**columns: Array) -> PosteriorRatio:
        return summarise(BinomialDeviance(**columns).under(method), k, options, seed)

    columns = binomial_columns(successes, trials, null, prior)
    return guarded(ratio, binomial.ANALYSIS, options, columns)


def lr_asymptotic(
    p_value: ArrayLike | None = None,
    dimension: ArrayLike = 1,
    k: Numbers = DEFAULT_K,
    *,
    statistic: ArrayLike | None = None,
    quantiles: Sequence[float] = (),
) -> PosteriorRatio:
    """`evidax.lr_asymptotic` on JAX arrays."""
    options = RatioOptions(quantiles=to_numbers("quantiles", quantiles))
    from_p = statistic is None

    def ratio(p_value: Array, dimension: Array, statistic: Array) -> PosteriorRatio:
        statistic = chi_square_statistic(p_value, dimension) if from_p else statistic
        return summarise(AsymptoticDeviance(statistic, dimension), k, options)

    columns = asymptotic.asymptotic_columns(p_value, dimension, statistic)
    return guarded(ratio, asymptotic.ANALYSIS, options, columns)


def lr_regression(
    f: ArrayLike,
    dimension: ArrayLike,
    df: ArrayLike,
    k: Numbers = DEFAULT_K,
    *,
    quantiles: Sequence[float] = (),
    method: Method = "exact",
    draws: int = DEFAULT_DRAWS,
    seed: ArrayLike = 0,
    keep_draws: bool = False,
) -> PosteriorRatio:
    """`evidax.lr_regression` on JAX arrays."""
    options = SimulationOptions(**_fields(quantiles, method, draws, keep_draws))

    def ratio(**columns: Array) -> PosteriorRatio:
        return summarise(RegressionDeviance(**columns), k, options, seed)

    return guarded(ratio, regression.ANALYSIS, options, {"f": f, "dimension": dimension, "df": df})


def lr_regression_from_data(
    y: ArrayLike,
    x: ArrayLike,
    k: Numbers = DEFAULT_K,
    *,
    tested: from_data.Tested = None,
    names: Sequence[str] | None = None,
    intercept: bool = True,
    quantiles: Sequence[float] = (),
    method: Method = "exact",
    draws: int = DEFAULT_DRAWS,
    seed: ArrayLike = 0,
    keep_draws: bool = False,
) -> PosteriorRatio:
    """`evidax.lr_regression_from_data` on JAX arrays, without its fields `f` and `df`."""
    known = predictor_names(x, names)
    options = from_data.FromDataOptions(
        **_fields(quantiles, method, draws, keep_draws),
        tested=from_data.by_name(tested, known, jnp.asarray(without_masks(x)).shape),
        names=known,
        intercept=intercept,
    )

    def ratio(y: Array, x: Array) -> PosteriorRatio:
        positions = options.tested_positions(x.shape[-1])
        model, f = least_squares.partial_f(y, x, positions, intercept)
        sizes = jnp.full_like(f, len(positions)), jnp.full_like(f, model.df)
        return _where_fitted(model, summarise(RegressionDeviance(f, *sizes), k, options, seed))

    return guarded(ratio, from_data.ANALYSIS, options, {"y": y, "x": x})


def lr_elimination(
    y: ArrayLike,
    x: ArrayLike,
    k: float = DEFAULT_K,
    *,
    threshold: float = elimination.DEFAULT_THRESHOLD,
    intercept: bool = True,
) -> Elimination:
    """`evidax.lr_elimination` on JAX arrays. Here k is not traced."""
    options = elimination.EliminationOptions(k=k, threshold=threshold, intercept=intercept)

    def eliminate(y: Array, x: Array) -> Elimination:
        model = least_squares.fit(y, x, intercept)
        path = least_squares.elimination_path(model)
        ratio = across_arrays(probabilities, MeanDeviance(jnp.sqrt(path.f), path.df), k)
        return _where_fitted(model, stop(path, ratio.probability_below, threshold))

    return guarded(eliminate, elimination.ANALYSIS, options, {"y": y, "x": x})


def _fields(quantiles: Sequence[float], method: str, draws: int, keep: bool) -> dict[str, Any]:
    levels = to_numbers("quantiles", quantiles)
    return {"quantiles": levels, "method": method, "draws": draws, "keep_draws": keep}


def _where_fitted(model: least_squares.LeastSquares, result: T) -> T:
    nothing = jax.tree.map(lambda field: jnp.full_like(field, jnp.nan), result)
    return _select(model.failed, nothing, result)


def _select(rows: Array, chosen: T, otherwise: T) -> T:
    def select(first: Array, second: Array) -> Array:
        return jnp.where(jnp.expand_dims(rows, range(rows.ndim, first.ndim)), first, second)

    selected: T = jax.tree.map(select, chosen, otherwise)
    return selected
