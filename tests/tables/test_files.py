"""A table gives the same result however it was saved, or a message that names the cause."""

import csv
import datetime
import decimal
import io
import json
import uuid
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import evidax
from evidax.tables import TableError
from evidax.tables.files import delimited, sinks
from evidax.tables.files.drafts import whole_or_not_at_all
from evidax.tables.files.sources import open_source
from evidax.tables.requests import make_request
from evidax.tables.scoring import run_here, score_batches
from evidax.tables.summary import Summary
from tests.tables.helpers import score_file

HEADER, ROWS = ["study", "t", "n"], [["007", 2.31, 50], ["Müller", -0.45, 1200]]
CLEAN = "study,t,n\n007,2.31,50\nMüller,-0.45,1200\n"
PROSE = ["t", "n", "p,", "mean;", "of", "1.21", "d", "|", "and", "2,5", '"sd"']
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index + 1, 1, row)
    return file.getvalue()


def parquet():
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table(list(zip(*ROWS, strict=True)), HEADER), file)
    return file.getvalue()


SAVINGS = {
    "clean": CLEAN,
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": CLEAN.replace("\n", "\r"),
    "windows-1252": GERMAN.encode("cp1252"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "grouped digits": GERMAN.replace("1200", "1.200"),
    "quoted grouped digits": CLEAN.replace("1200", '"1,200"'),
    "unicode minus": CLEAN.replace("-", "−"),
    "title": f"Table 2: t test and n by study\n\n{CLEAN}",
    "sep line": f"sep=;\n{GERMAN}",
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "all of a worksheet's columns": CLEAN.replace("\n", "," * 16_381 + "\n"),
    "letter case": CLEAN.replace("t,n", "T Value,N"),
    "spaces": CLEAN.replace(",", ", "),
    "aligned": 'study      t      n\n"007"   2.31     50\nMüller -0.45   1200',
    "tabs that align": "study\t\tt\tn\n007\t\t\t2.31\t50\nMüller\t-0.45\t1200",
    "r row names": '"study" "t" "n"\n"1" "007" 2.31 50\n"2" "Müller" -0.45 1200\n',
    "json lines": "\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in ROWS),
    "xlsx": workbook(notes=[["Coded twice"]], data=[["Table 2"], [], HEADER, *ROWS]),
    "xlsx of text": workbook(data=[HEADER, ["007", "2,31", 50], ["Müller", "-0,45", "1.200"]]),
    "parquet": parquet(),
}


@pytest.mark.parametrize("content", SAVINGS.values(), ids=SAVINGS)
def test_every_saving_gives_the_same_result(content):
    table, _ = score_file(content)
    assert table["study"] == ["007", "Müller"]
    assert table["log_bf10"] == list(evidax.ttest([2.31, -0.45], [50, 1200]).log_bf10)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2\n", "no column for t.*'a', 'b'"),
        ("t,tvalue,n\n1,2,30\n", "'t' and 'tvalue'"),
        ("t,n\n2,31,50\n", "decimal comma"),
        ("t;n\n2;1.200\n", "'1.200' in column 'n'.*--decimal"),
        ('study,t,n\n"A,2,20\nB,3,30\n', "quote"),
        ("t n1 n2\n2 20 20\n2    20\n", "write NA"),
        ('{"t": 1, "n": 5}\n[1]\n', "line 2"),
        ('[{"t": 1, "n": 5}]', "JSON Lines"),
        ("t,n\n2,20\n\nstudy,t,n\nA,1,10\n", "two tables"),
        ("t,n\n2,20\n\nn,t\n10,3\n", "two tables"),
        (workbook(a=[["t", "n"], [1.96, 20], ["2,315", 20]]), "--decimal"),
        (b"\x1f\x8b\x08", "compressed"),
        (workbook(a=[HEADER, *ROWS], b=[HEADER, *ROWS]), "--sheet"),
        (b"PK\x03\x04 broken", "not a workbook"),
        ("t,n\n" + "9" * 20_000_000, "longer than"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_an_unclear_file_gets_a_message(content, cause):
    with pytest.raises(TableError, match=cause):
        score_file(content)


@given(st.lists(st.text('ab ,;"\né=', max_size=8), min_size=1, max_size=12), st.integers(30, 99))
def test_text_comes_back_unchanged_wherever_the_batches_end(notes, chunk):
    quoted = ['"' + note.replace('"', '""') + '"' for note in notes]
    content = "t,n,note\n" + "".join(f"{i},20,{note}\n" for i, note in enumerate(quoted))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_CHUNK_CHARACTERS", chunk)
        table, _ = score_file(content)
    assert table["note"] == notes
    assert table["log_bf10"] == list(evidax.ttest(np.arange(len(notes)), 20).log_bf10)


def test_a_workbook_keeps_text_as_text_and_numbers_as_numbers(tmp_path):
    cells = ["007", "=1+1", "http://a.invalid", "<r>a & b</r>", "1e-999", "1e+5", "1.10", "2.5"]
    with whole_or_not_at_all(path := tmp_path / "out.xlsx") as file:
        sinks.writer_for(path)([pa.table({"=id": cells})], file)
    rows = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    )
    assert [cell for (cell,) in rows] == ["=id", *cells[:-1], 2.5]
    with zipfile.ZipFile(path) as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


def test_a_footnote_is_no_header():
    table, _ = score_file("t;n;;\n2;20;;\nKey;t;n;df\n")
    assert table["status"] == ["ok", "t_unreadable"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")

    def fail_midway():
        with whole_or_not_at_all(path) as file:
            file.write(b"half")
            raise TableError

    with pytest.raises(TableError):
        fail_midway()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out.csv", "old")]


def test_a_workbook_s_numbers_keep_their_point_beside_text_with_a_comma():
    table, _ = score_file(workbook(a=[["t", "n"], [2.123, 20], ["3,5", 20]]))
    assert table["log_bf10"] == list(evidax.ttest([2.123, 3.5], 20).log_bf10)


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@given(st.lists(st.lists(st.sampled_from(PROSE), min_size=1, max_size=9), min_size=1, max_size=5))
def test_no_prose_costs_the_separator(separator, notes):
    text = io.StringIO()
    rows = [[f"Study {i}", i, 20, " ".join(words)] for i, words in enumerate(notes)]
    csv.writer(text, delimiter=separator).writerows([["study name", "t", "n", "my note"], *rows])
    table, _ = score_file(text.getvalue())
    assert table["my note"] == [row[-1] for row in rows]
    assert table["status"] == ["ok"] * len(rows)


def test_any_separator_can_be_stated():
    assert score_file(CLEAN.replace(",", ":"), separator=":")[0] == score_file(CLEAN)[0]


@pytest.mark.parametrize("column", [2, 90])
def test_a_stray_cell_in_a_workbook_s_last_row_is_one_bad_row(column, monkeypatch):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([HEADER, *ROWS]):
            sheet.write_row(index, 0, row)
        sheet.write(1_048_575, column, "x")
    monkeypatch.delattr(CalamineWorkbook, "get_sheet_by_name")  # it would hold every empty cell
    table, _ = score_file(file.getvalue())
    assert table["log_bf10"][:2] == score_file(CLEAN)[0]["log_bf10"]
    assert [status == "ok" for status in table["status"]] == [True, True, False]


def as_csv(table):
    file = io.BytesIO()
    sinks.write_csv([table], file)
    return list(csv.reader(io.StringIO(file.getvalue().decode(), newline="")))


def test_csv_output_runs_no_formula_and_keeps_numbers_and_signs():
    formulas = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1", " =1", "-1-1", "＝1"]
    harmless = ["-0.45", "+1", "-", "+", "--", "-1e-5", "-0,45", "-2.31**", "−3", "a=b", "=", ""]
    for cells in (formulas, harmless, formulas + harmless, ["-1", "-1-1"]):
        header, *rows = as_csv(pa.table({"=h": cells, "x": np.full(len(cells), -1.5)}))
        assert header == ["'=h", "x"]
        assert rows == [["'" * (cell in formulas) + cell, "-1.5"] for cell in cells]


def test_every_flat_type_of_parquet_reaches_csv():
    identifier, file = uuid.UUID(int=7), io.BytesIO()
    columns = {
        "study": (pa.array([identifier.bytes, None], pa.uuid()), str(identifier)),
        "view": (pa.array(["=é", None], pa.string_view()), "'=é"),
        "bytes": (pa.array([b"\xff\x00", None]), "ff00"),
        "text": (pa.array([b"abc", None], pa.binary(3)), "abc"),
        "half": (pa.array([np.float16(1.5), None], pa.float16()), "1.5"),
        "day": (pa.array([datetime.date(2020, 1, 2), None]), "2020-01-02"),
        "exact": (pa.array([decimal.Decimal("1.10"), None]), "1.10"),
        "kind": (pa.array(["a", None]).dictionary_encode(), "a"),
        "flag": (pa.array([True, None]), "true"),
        "nothing": (pa.nulls(2), ""),
    }
    table = pa.table({name: own for name, (own, _) in columns.items()} | {"t": [2, 1], "n": [9, 9]})
    pyarrow.parquet.write_table(table, file)
    file.seek(0)
    request = make_request("ttest", {})
    source = open_source(file, request.knows)
    ((scored, _),) = score_batches(request, source.batches, source.notation, run_here, Summary())
    _, first, second = as_csv(scored)
    assert first[: len(columns)] == [text for _, text in columns.values()]
    assert (second[: len(columns)], second[-1]) == ([""] * len(columns), "ok")
