"""Join the scores of a job's blocks into its result."""

import math
import threading
from typing import Any, Generic

import numpy as np

from evidax.spec.analysis import R
from evidax.spec.columns import Floats, Indices
from evidax.spec.jobs import Job, Scores
from evidax.spec.problems import Cause
from evidax.spec.results import freeze


class Assembly(Generic[R]):
    """Blocks may be added in any order, and from several threads."""

    def __init__(self, job: Job[R]) -> None:
        self._job, self._outputs = job, job.analysis.result.outputs()
        self._arrays: dict[str, Floats] = {}
        self._problems: list[tuple[int, dict[Cause, Indices]]] = []
        self._lock = threading.Lock()

    def add(self, block: Job[R], scores: Scores) -> None:
        if scores.problems:
            self._problems.append((block.first_row, dict(scores.problems)))
        groups = self._job.groups
        if block is self._job and groups is None:
            self._arrays = {n: np.array(v, float, order="C") for n, v in scores.values.items()}
            return
        for name, values in scores.values.items():
            place: slice | Indices = slice(block.first_row, block.first_row + block.rows)
            if groups is not None and self._outputs[name]["per_study"]:
                place = groups.positions[block.first_study :][: block.studies]
            with self._lock:
                if name not in self._arrays:
                    self._arrays[name] = np.empty((self._length(name), *values.shape[1:]))
            self._arrays[name][place] = values

    def size_in_bytes(self, scores: Scores) -> int:
        """How large the result will be, judging by one block's scores."""
        return sum(
            8 * self._length(name) * math.prod(values.shape[1:])
            for name, values in scores.values.items()
        )

    def result(self) -> R:
        job, fields = self._job, dict[str, Any]()
        for name, array in self._arrays.items():
            if self._outputs[name]["per_study"]:
                fields[name] = freeze(array)
            else:
                shape = job.shape + array.shape[1:]
                fields[name] = freeze(array.reshape(shape)) if shape else array[0]
        if job.groups is not None:
            fields["group"] = job.groups.labels
        problems: dict[Cause, list[Indices]] = {}
        for first_row, found in sorted(self._problems, key=lambda entry: entry[0]):
            for cause, rows in found.items():
                problems.setdefault(cause, []).append(rows + first_row)
        return job.analysis.result(
            shape=job.shape,
            options=job.options,
            method=job.analysis.method(job.columns, job.options),
            problems={cause: np.concatenate(parts) for cause, parts in problems.items()},
            **fields,
        )

    def _length(self, name: str) -> int:
        return self._job.studies if self._outputs[name]["per_study"] else self._job.rows
