"""A pooled analysis may take a vector of numbers or of labels for each study."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from evidax.engine.screening import score_block
from evidax.spec.analysis import Analysis
from evidax.spec.assembly import Assembly
from evidax.spec.columns import Column, Floats
from evidax.spec.jobs import Scores, make_job
from evidax.spec.pooling import PooledOptions, PooledResult
from evidax.spec.results import Result, output


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sums(Result):
    products: Floats = output("Σ y·x·weight.", has_axes=True)
    agrees: Floats = output("Whether both ratings are the same.", per_study=True)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PooledSums(PooledResult, Sums):
    pass


SUMS = Analysis(
    name="sums",
    scorer="",
    columns=(
        Column("y", "", typical=0),
        Column("x", "", typical=0, axes=1),
        Column("ratings", "", typical=0, axes=1, is_label=True),
        Column("weight", "", typical=1, axes=1, is_setting=True),
    ),
    options=PooledOptions,
    result=PooledSums,
    method=lambda columns, options: "",
    cost=lambda shapes, options: 1,
    pools=True,
)
GIVEN = {
    "y": [1, 2, 3, 4],
    "x": [[1, 10], [2, 20], [3, 30], [4, 40]],
    "ratings": [["low", "low"], ["low", "high"], ["high", "high"], ["high", "low"]],
    "weight": [1, 2],
}


def _score(columns, options):
    size = columns["size"].astype(int)
    sums = np.add.reduceat(columns["y"][:, None] * columns["x"], size.cumsum() - size)
    agrees = np.equal(*columns["ratings"].T).astype(float)
    return Scores({"products": sums * columns["weight"], "agrees": agrees})


def sums(drop_bad_rows=False, **changes):
    job = make_job(SUMS, PooledOptions(drop_bad_rows=drop_bad_rows), GIVEN | changes, list("abab"))
    assembly = Assembly(job)
    for block in job.blocks(2):
        assembly.add(block, score_block(block, _score))
    return assembly.result()


def test_vectors_follow_their_studies_into_groups_and_blocks():
    result = sums()
    assert result.products.tolist() == [[10, 200], [20, 400]]
    assert result.agrees.tolist() == [1, 0, 1, 0]


def test_a_setting_may_have_a_vector_for_each_group():
    assert sums(weight=[[1, 0], [0, 1]]).products.tolist() == [[10, 0], [0, 200]]


def test_one_missing_entry_makes_a_bad_study():
    x = [[1, 10], [2, np.nan], [3, 30], [4, 40]]
    assert sums(x=x).status.tolist() == ["ok", "x_missing"]
    assert sums(drop_bad_rows=True, x=x).products.tolist() == [[10, 200], [16, 320]]


def test_a_frame_of_moderators_is_matched_with_a_series_by_label():
    y, x = pd.Series(GIVEN["y"], list("pqrs")), pd.DataFrame(GIVEN["x"], list("pqrs"))
    group = pd.Series(list("abab"), y.index)
    ratings = pd.DataFrame(GIVEN["ratings"], y.index)
    job = make_job(SUMS, PooledOptions(), GIVEN | {"y": y, "x": x[::-1], "ratings": ratings}, group)
    assert score_block(job, _score).values["products"].tolist() == [[10, 200], [20, 400]]
