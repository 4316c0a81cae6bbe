"""Any analysis as one picklable function from table to table."""

import sys
from typing import Any

from evidax.tables.frames import Named, Table, score
from evidax.tables.requests import make_request


class Scorer:
    """`Scorer(analysis, **options)(table)` is `score(table, analysis, **options)`, anywhere.

    It also takes a Dask data frame, and returns a lazy one with the rows that a single process
    would give, in the same order. Give it the whole frame and not to `map_partitions`: it has
    Dask bring together the rows of each study or meta-analysis.

    >>> import pandas as pd
    >>> Scorer("ttest")(pd.DataFrame({"t": [6.0], "n": [20]})).log_bf10.round(4).tolist()
    [7.7949]
    """

    def __init__(self, analysis: Named, /, **options: Any) -> None:
        make_request(analysis, options)  # a mistake raises here, and not on a worker
        self.analysis, self.options = str(getattr(analysis, "__name__", analysis)), options

    def __call__(self, table: Table) -> Table:
        dask_frames = sys.modules.get("dask.dataframe")
        if dask_frames is not None and isinstance(table, dask_frames.DataFrame):
            from evidax.tables.partitions import score_partitions  # Dask is optional

            return score_partitions(table, self.analysis, self.options)  # type: ignore[no-any-return]
        return score(table, self.analysis, **self.options)

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        return f"Scorer({self.analysis!r}{options})"
