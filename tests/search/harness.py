"""The largest error that a search of an analysis's domain found."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Worst:
    quantity: str
    reference: str
    cases: int
    error: float
    bound: float  # what the manual promises
    inputs: dict  # where the error is largest

    @property
    def holds(self):
        return self.error <= self.bound

    def __str__(self):
        verdict = f"{self.bound:.0e}" + ("" if self.holds else ": BROKEN")
        where = ", ".join(f"{name}={value}" for name, value in self.inputs.items())
        cells = self.quantity, self.reference, f"{self.cases:,}", f"{self.error:.0e}", verdict
        return f"| {' | '.join(cells)} | {where} |"


def worst(quantity, reference, got, exact, bound, **inputs):
    """Compare by |got − exact| / max(1, |exact|), where a NaN counts as infinitely wrong.

    `got`, `exact` and each input have a leading axis over the cases.
    """
    got, exact = np.asarray(got, float), np.asarray(exact, float)
    with np.errstate(invalid="ignore"):
        errors = np.where(got == exact, 0, np.abs(got - exact) / np.maximum(1, np.abs(exact)))
    errors = np.where(np.isnan(errors), np.inf, errors).reshape(len(got), -1).max(1)
    case = int(errors.argmax())
    there = {name: np.asarray(values[case]).tolist() for name, values in inputs.items()}
    return Worst(quantity, reference, len(got), errors[case], bound, there)
