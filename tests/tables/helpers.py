import io

import pyarrow as pa

from evidax.tables.files.sources import open_source
from evidax.tables.layouts import layout_of
from evidax.tables.numbers import Notation
from evidax.tables.requests import make_request
from evidax.tables.scoring import open_sheet, run_here, score_batches
from evidax.tables.summary import Summary


def plan_of(analysis, columns, /, **options):
    """The jobs for a table, which nothing has to be compiled for."""
    request, table = make_request(analysis, options), pa.table(columns)
    sheet = open_sheet(request, table.column_names, table.column, len(table), Notation())
    return layout_of(request.analysis).load()(sheet, request)


def score_file(content, analysis="ttest", sheet=None, **options):
    """The output's columns as lists, and the summary as one text."""
    request, summary = make_request(analysis, options), Summary()
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    source = open_source(file, request.known_headers(), sheet=sheet)
    outcomes = score_batches(request, source.batches, source.notation, run_here, summary)
    return pa.concat_tables(table for table, _ in outcomes).to_pydict(), "\n".join(summary.lines())
