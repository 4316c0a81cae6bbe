"""A result as a response, and a response as the scores of a block."""

from typing import Any

import numpy as np

from evidax.vocabulary.jobs import Scores
from evidax.vocabulary.pooling import PooledResult
from evidax.vocabulary.problems import Cause
from evidax.vocabulary.results import Result
from evidax_service.wire import arrays


def write(response: Any, result: Result) -> None:
    response.method = result.method
    outputs = result.outputs()
    for name, values in result.values().items():
        one_row = not result.shape and not outputs[name]["per_study"]
        arrays.write(response, name, np.asarray(values)[None] if one_row else values)
        if np.ndim(values) + one_row > 1:
            getattr(response, name).labels.extend(result.axis_labels(name) or ())
    if isinstance(result, PooledResult) and result.group is not None:
        arrays.write(response, "group", result.group)
    for cause, rows in result.problems.items():
        response.problems.add(status=cause.status, message=cause.message, rows=rows.tolist())
    for message, rows in result.remarked_rows().items():
        response.remarks.add(message=message, rows=rows.tolist())


def read(response: Any, result: type[Result]) -> Scores:
    filled = (field.name for field, _ in response.ListFields())
    values = {name: arrays.read(response, name) for name in filled if name in result.outputs()}
    return Scores(
        {name: array for name, array in values.items() if array is not None},
        {Cause(p.status, p.message): np.asarray(p.rows, np.intp) for p in response.problems},
    )
