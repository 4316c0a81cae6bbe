"""Hypotheses about a user's own parameters, and the result that their probabilities give."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from evidax.analyses.order.spec.shared import ModelSet, OrderOptions
from evidax.analyses.user_models import spec as model_results
from evidax.analyses.user_models.kernels.sites import entries_by_name
from evidax.analyses.user_models.scoring.given_draws import GivenDraws
from evidax.analyses.user_models.scoring.prior_share import PriorShare
from evidax.analyses.user_models.scoring.user_data import by_name
from evidax.engine.screening import first_causes
from evidax.sampling.counting import Counted, count
from evidax.sampling.sampler import Steps
from evidax.spec import sampling
from evidax.spec.columns import Column, Floats, Indices, Mask
from evidax.spec.hypotheses.parsing import mentioned_names, parse_hypotheses, refuse_equalities
from evidax.spec.hypotheses.walls import cell_of, contested
from evidax.spec.problems import ArgumentError, Cause


class PosteriorShare(NamedTuple):
    """Arrays of shape (rows, events)."""

    source: str
    log_probability: Floats
    mc_error: Floats
    faults: dict[Cause, Mask]
    counted: Counted | None = None


class SiteHypotheses:
    """The hypotheses of one call, over sites of these shapes, and the models that it compares.

    Its events are the regions that `contested` lists.
    """

    def __init__(self, options: OrderOptions, shapes: Mapping[str, tuple[int, ...]]) -> None:
        known = entries_by_name(shapes, options.hypothesis)
        names = mentioned_names(options.hypothesis, among=list(known))
        self.entries = [known[name] for name in names]
        self._shapes = {entry.site: shapes[entry.site] for entry in self.entries}
        self._hypotheses = parse_hypotheses(options.hypothesis, names)
        refuse_equalities(
            self._hypotheses,
            "draws never meet an equality, nor does a normal posterior; use bounds such as "
            "-0.1 < a - b < 0.1, or make it the null and give log_bf_e0",
        )
        self.constraints = [c for each in self._hypotheses for c in each.constraints]
        self._axis = (len(self._hypotheses),) if len(self._hypotheses) > 1 else ()
        rivals = options.rivals or ()
        self._texts = tuple(hypothesis.text for hypothesis in self._hypotheses)
        self.models = ModelSet.weighted(self._texts, rivals, options.prior_weights)
        self.with_rest = "complement" in rivals
        self.cells = [cell_of(h.inequalities, h.inequality_bounds) for h in self._hypotheses]
        self.regions = contested(self.cells, self.with_rest)
        size = len(self._hypotheses)
        self._inside, self._outside = np.s_[:, :size], np.s_[:, size : 2 * size]

    def events(self, values: Floats) -> list[Mask]:
        """Unlike the regions, these tell < from ≤, which matters for discrete sites."""
        holds = [hypothesis.holds(values) for hypothesis in self._hypotheses]
        rest = [~np.any(holds, axis=0)] if self.with_rest else []
        return [*holds, *(~mask for mask in holds), *rest]

    def prior_probabilities(self, given: Any, shape: tuple[int, ...]) -> Floats:
        """One for each hypothesis: in their order, or labelled with their texts."""
        labelled = by_name(given) or {}
        if self._axis and not all(label.isdigit() for label in labelled):
            if labelled.keys() != set(self._texts):
                raise ArgumentError("prior_probability", f"needs the labels {self._texts}")
            given = np.stack([labelled[text] for text in self._texts], -1)
        each = broadcast("prior_probability", given, shape + self._axis)
        if self._axis and np.shape(given)[-1:] != self._axis:
            message = f"needs one number for each of the {len(self._texts)} hypotheses"
            raise ArgumentError("prior_probability", message)
        return each.reshape(-1, len(self._texts))

    def fits(self, shapes: Mapping[str, tuple[int, ...]]) -> bool:
        return self._shapes.items() <= shapes.items()

    def count(self, steps: Steps) -> Counted:
        values = np.where(np.isfinite(steps.values), steps.values, np.nan)
        return count(steps._replace(values=values), self.events(values))

    def steps(self, argument: str, given: GivenDraws) -> Steps:
        given.require(argument, self._shapes)
        return given.steps(np.stack([given.of(entry) for entry in self.entries], -1))

    def fields(
        self, after: PosteriorShare, before: PriorShare, e0: Floats | None
    ) -> dict[str, Floats]:
        """The result's fields, with a leading axis over rows."""
        inside, outside, counted = self._inside, self._outside, after.counted
        gains = after.log_probability - before.log_probability
        # An error in a probability moves its log and its complement's in opposite directions.
        odds_errors = (part.mc_error[inside] + part.mc_error[outside] for part in (after, before))
        each = {
            "log_bf_re": gains[inside],
            "log_bf_rc": gains[inside] - gains[outside],
            "log_posterior_probability": after.log_probability[inside],
            "log_prior_probability": before.log_probability[inside],
            "log_complement_probability": after.log_probability[outside],
            "mc_error": np.hypot(after.mc_error, before.mc_error)[inside],
            "complement_mc_error": after.mc_error[outside],
            "rc_mc_error": np.hypot(*odds_errors),
        }
        if e0 is not None:
            e0 = np.where(np.isfinite(e0), e0, np.nan)
            each |= {"log_bf_e0": e0, "log_bf_r0": gains[inside] + e0}
        if counted:
            most = counted.log_bound - before.log_probability
            bounds = {
                "log_bf_r0_upper": most[inside] + (np.nan if e0 is None else e0),
                "log_bf_re_upper": most[inside],
                "log_bf_rc_upper": most[inside] - gains[outside],
                "log_bf_rc_lower": gains[inside] - most[outside],
            }
            each |= {name: bound for name, bound in bounds.items() if not np.isnan(bound).all()}
            each["hits"] = counted.hits[inside]
        fields = {
            name: np.broadcast_to(array, gains[inside].shape).reshape(-1, *self._axis)
            for name, array in each.items()
        }
        over_null = None if e0 is None else e0[:, 0]
        shares = self.models.probabilities(gains[inside], over_null, gains[:, -1])
        return {**fields, "model_probabilities": shares, **(counted.diagnostics if counted else {})}

    def problems(
        self, after: PosteriorShare, before: PriorShare, e0: Floats | None
    ) -> dict[Cause, Indices]:
        def unmeasured(logs: Floats) -> list[Mask]:
            """Any hypothesis or their rest, and any hypothesis's complement."""
            others = np.delete(logs, self._outside[1], axis=1)
            return [np.asarray(np.isnan(part).any(1)) for part in (others, logs[self._outside])]

        faults = dict(before.faults)
        faults[model_results.NO_PRIOR_HITS], no_outside = unmeasured(before.log_probability)
        if e0 is not None:
            faults[model_results.BAD_LOG_BF_E0] = ~np.isfinite(e0[:, 0])
        for cause, rows in after.faults.items():
            faults[cause] = faults.get(cause, False) | rows
        faults[sampling.NO_HITS], faults[sampling.ALL_HITS] = unmeasured(after.log_probability)
        faults[model_results.ALL_PRIOR_HITS] = no_outside
        size = len(after.log_probability)
        return first_causes({cause: np.broadcast_to(mask, size) for cause, mask in faults.items()})


def broadcast(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Floats:
    array = Column(name, "", typical=1.0).to_array(values)
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ArgumentError(name, f"has shape {array.shape}, where {shape} is needed") from None
