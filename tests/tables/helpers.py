import io

import pyarrow as pa

from evidax.tables.files.sources import open_source
from evidax.tables.requests import make_request
from evidax.tables.scoring import run_here, score_batches
from evidax.tables.summary import Summary


def score_file(content, analysis="ttest", sheet=None, **options):
    """The output's columns as lists, and the summary as one text."""
    request, summary = make_request(analysis, options), Summary()
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    source = open_source(file, request.known_headers(), sheet=sheet)
    outcomes = score_batches(request, source.batches, source.notation, run_here, summary)
    return pa.concat_tables(table for table, _ in outcomes).to_pydict(), "\n".join(summary.lines())
