import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import evidax
from evidax.tables import TableError, TableNote, score

DATA = {"id": ["007", "008"], "t": [2.0, -1.0], "n": [20, 30]}


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_the_same_kind_of_table_comes_back(kind):
    table = kind(DATA)
    scored = score(table, "ttest", prior=evidax.Cauchy(1), gradient=True)
    assert type(scored) is type(table)
    columns = pa.table(scored).to_pydict()
    assert list(columns) == [*DATA, "log_bf10", "bf10", "dlog_bf10_dscale", "status"]
    assert columns["id"] == DATA["id"]
    assert columns["bf10"] == list(evidax.ttest([2, -1], [20, 30], prior=evidax.Cauchy(1)).bf10)
    grouped = score(table, "meta_ttest")
    assert (type(grouped), len(grouped)) == (type(table), 1)


def test_a_lazy_polars_frame_comes_back_lazy():
    scored = score(pl.LazyFrame(DATA), evidax.ttest)
    assert scored.collect().equals(score(pl.DataFrame(DATA), "ttest"))


def test_a_named_index_tells_studies_apart():
    frame = pd.DataFrame({"study": list("AABB"), "y": [1, 2, 4, 7]})
    expected = score(frame, "ttest", null_value=0)
    assert score(frame.set_index("study"), "ttest", null_value=0).equals(expected)


def test_what_is_no_usable_table_is_named():
    with pytest.raises(TableError, match="a name of its own"):
        score(pd.DataFrame([[2, 20, 20]], columns=["t", "N", "N"]), "ttest")
    with pytest.raises(evidax.ArgumentError, match="comes before the analysis"):
        score("ttest", pd.DataFrame(DATA))


def test_a_pandas_index_and_mixed_cells_survive():
    frame = pd.DataFrame({"t": [2.0, "ns", "2"], "n": 20, "x": [1, "a", None]}, index=[9, 3, 3])
    with pytest.warns(evidax.StatusWarning, match="t_not_exact"):
        scored = score(frame, "ttest")
    assert list(scored.index) == [9, 3, 3]
    assert list(scored["status"]) == ["ok", "t_not_exact", "ok"]
    assert "status" not in frame


def test_what_the_command_line_would_say_is_a_warning():
    with pytest.warns(TableNote, match="n1 pairs"):
        score(pl.DataFrame({"t": [2], "n1": [20], "n2": [22]}), "ttest", design="paired")


@pytest.mark.parametrize("options", [{"sclae": 1}, {"scale": 0}, {"design": "mixed"}])
def test_a_wrong_option_raises_at_once(options):
    with pytest.raises(evidax.ArgumentError, match=next(iter(options))):
        score(pa.table(DATA), "ttest", **options)


def test_a_float_keeps_its_point_beside_text_with_a_comma():
    scored = score(pd.DataFrame({"t": [2.123, "3,5"], "n": 20}), "ttest")
    assert list(scored["log_bf10"]) == list(evidax.ttest([2.123, 3.5], 20).log_bf10)
