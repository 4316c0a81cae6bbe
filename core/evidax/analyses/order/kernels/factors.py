"""Bayes factors of restricted models, by Theorem 1 of Morey and Wagenmakers (2014):

    B_r0 = B_m0 · Pr[inequalities | y, m] / Pr[inequalities | m]

where m is the encompassing model, or what a hypothesis's equalities leave of it. The arrays are
NumPy's or JAX's, with one leading axis over studies; the caller says how to integrate on them.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from evidax.analyses.order.kernels.designs import LinearDesign
from evidax.analyses.order.kernels.linear_model import LinearModel
from evidax.analyses.order.kernels.probability import Probability
from evidax.engine.slopes import value_of
from evidax.numerics.quasi_random import row_key
from evidax.spec.hypotheses.cones import MOST_ROWS_IN_CLOSED_FORM, log_orthant_probability
from evidax.spec.hypotheses.restrictions import Restriction, Subspace

_PRIOR_DF = 1000.0  # without data, σ drops out of the inequalities: any degrees of freedom do
_SHARED_PRIOR_TOLERANCE = 0.25  # the error of a prior that all studies share does not average out


class ConeIntegrals(NamedTuple):
    """`g_grid`'s and `probability`'s functions, over studies."""

    log_bayes_factor: Callable[[LinearModel, Any], Any]
    log_sides: Callable[[LinearModel, Any, Any], Any]
    many_rows: Callable[[LinearModel, Any, Any, Any, float], Probability]


class OrderStudies:
    """A design at its prior scales. Each subspace is fitted once."""

    def __init__(
        self, design: LinearDesign, scale: Any, tolerance: float, integrals: ConeIntegrals
    ) -> None:
        self.design, self.scale, self.tolerance = design, scale, tolerance
        self.integrals, self.xp = integrals, scale.__array_namespace__()
        self.fit = functools.cache(lambda subspace: design.fit(subspace.basis))
        self.log_bayes_factor = functools.cache(self._log_bayes_factor)

    def posterior(self, restriction: Restriction) -> Probability:
        if not len(restriction.rows):
            return self._exactly(0.0)
        model, rows = self.fit(restriction.subspace)[0], self.rows_on_effects(restriction)
        if len(restriction.rows) == 1:
            sides = self.integrals.log_sides(model, rows[:, 0], self.scale)
            no_error = self.xp.zeros_like(self.scale)
            return Probability(sides[:, 0], sides[:, 1], no_error, no_error)
        # With the same draws, mirrored hypotheses would err together, and their sum by more.
        key = self.design.key ^ row_key(0, restriction.rows.reshape(1, -1))
        return self.integrals.many_rows(model, rows, self.scale, key, self._allowed(restriction))

    def prior(self, restriction: Restriction) -> Probability:
        if restriction.log_prior is not None or not len(restriction.rows):
            return self._exactly(restriction.log_prior or 0.0)
        xp, key, tolerance = self.xp, self.design.prior_key, self._allowed(restriction)
        if key is None:
            rows, key = self.rows_on_effects(restriction), ~self.design.key
        else:
            rows = xp.asarray(restriction.rows @ restriction.subspace.basis)[None]
            tolerance *= _SHARED_PRIOR_TOLERANCE
        if len(restriction.rows) <= MOST_ROWS_IN_CLOSED_FORM:
            return self._exactly(log_orthant_probability(rows))
        no_data, ones = xp.zeros((len(rows), rows.shape[-1])), xp.ones(len(rows))
        model = LinearModel(no_data, no_data, _PRIOR_DF * ones)
        found = self.integrals.many_rows(model, rows, ones, key, tolerance)
        return Probability(*(value_of(field) + xp.zeros_like(self.scale) for field in found))

    def fields(
        self, restriction: Restriction, encompassing: Subspace, posterior: Probability
    ) -> dict[str, Any]:
        """The result's fields for one hypothesis."""
        xp, prior = self.xp, self.prior(restriction)
        log_bf_e0 = self.log_bayes_factor(encompassing)
        log_bf_m0 = self.log_bayes_factor(restriction.subspace)
        log_bf_rm = posterior.log_inside - prior.log_inside
        log_bf_re = (log_bf_m0 - log_bf_e0) + log_bf_rm
        error = xp.hypot(posterior.inside_error, prior.inside_error)
        if restriction.subspace is encompassing:
            log_bf_rc = log_bf_re - (posterior.log_outside - prior.log_outside)
            # P and 1 − P come from one estimate, so their errors add up.
            rc_error = xp.hypot(*(p.inside_error + p.outside_error for p in (posterior, prior)))
        else:  # an equality takes up no volume, so its complement is the encompassing model
            log_bf_rc, rc_error = log_bf_re, error
        return {
            "log_bf_r0": log_bf_m0 + log_bf_rm,
            "log_bf_re": log_bf_re,
            "log_bf_e0": log_bf_e0,
            "log_bf_rc": log_bf_rc,
            "log_posterior_probability": posterior.log_inside,
            "log_prior_probability": prior.log_inside,
            "log_complement_probability": posterior.log_outside,
            "mc_error": error,
            "complement_mc_error": posterior.outside_error,
            "rc_mc_error": rc_error,
        }

    def rows_on_effects(self, restriction: Restriction) -> Any:
        rows = restriction.rows @ self.fit(restriction.subspace)[1]
        return rows / abs(rows).max(-1, keepdims=True)

    def _allowed(self, restriction: Restriction) -> float:
        """Where a study's own prior is simulated too, the two errors share the tolerance."""
        both = self.design.prior_key is None and len(restriction.rows) > MOST_ROWS_IN_CLOSED_FORM
        return self.tolerance / math.sqrt(2) if both else self.tolerance

    def _log_bayes_factor(self, subspace: Subspace) -> Any:
        if not subspace.basis.size:
            return self.xp.zeros_like(self.scale)
        return self.integrals.log_bayes_factor(self.fit(subspace)[0], self.scale)

    def _exactly(self, log_probability: Any) -> Probability:
        xp, zero = self.xp, self.xp.zeros_like(self.scale)
        inside = zero + log_probability
        certain = inside == 0
        outside = xp.where(certain, -xp.inf, xp.log(-xp.expm1(xp.where(certain, -1, inside))))
        return Probability(inside, outside, zero, zero)


def is_within(fields: dict[str, Any], tolerance: float) -> Any:
    """Whether log P and log(1 − P) are as precise as was asked."""
    return (fields["mc_error"] <= tolerance) & (fields["complement_mc_error"] <= tolerance)
