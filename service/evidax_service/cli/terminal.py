"""Results as a table for people: what was used, what came out, and the evidence in words."""

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from evidax.tables import readable
from evidax.tables.scoring import Scored
from evidax_service.cli.flags import printable

_MOST_ROWS = 1000
_WIDEST_CELL = 32
_FEW_ROWS = 12  # up to here, a table that is too wide is turned on its side


def show(outcomes: Iterator[tuple[pa.Table, Scored]], before_printing: Callable[[], None]) -> None:
    table, scored = next(outcomes)
    columns = readable.columns(table.slice(0, _MOST_ROWS), scored)
    rows = len(table)
    try:
        rows += sum(len(later) for later, _ in outcomes)
    finally:  # also where --strict ends the run
        before_printing()
        console = Console()
        for page in _pages(columns, console.width):
            console.print(page)
    if rows > _MOST_ROWS:
        console.print(f"The first {_MOST_ROWS:,} of {rows:,} rows; -o FILE keeps them all.")


def _pages(columns: list[readable.ShownColumn], width: int) -> Iterator[Table]:
    """As many tables as the terminal's width needs, so that no number is cut short."""
    columns = [c._replace(cells=[_fitted(cell) for cell in c.cells]) for c in columns]
    widths = [max(map(len, [c.header, *c.cells])) + 2 for c in columns]
    if sum(widths) > width and len(columns[0].cells) <= _FEW_ROWS:
        first, *rest = columns
        names = readable.ShownColumn(first.header, [c.header for c in rest], is_text=True)
        turned = [
            readable.ShownColumn(top, [c.cells[i] for c in rest])
            for i, top in enumerate(first.cells)
        ]
        columns = [names, *turned]
        widths = [max(map(len, [c.header, *c.cells])) + 2 for c in columns]
    page, used = [0], widths[0]
    for index in range(1, len(columns)):
        if used + widths[index] > width and len(page) > 1:
            yield _table([columns[i] for i in page])
            page, used = [0], widths[0]
        page.append(index)
        used += widths[index]
    yield _table([columns[i] for i in page])


def _table(columns: list[readable.ShownColumn]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 0, 0, 1), pad_edge=False, show_edge=False)
    for column in columns:
        justify: Any = "left" if column.is_text else "right"
        table.add_column(Text(_fitted(column.header, 60)), justify=justify, no_wrap=True)
    for cells in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*map(Text, cells))  # as Text, a cell is never read as markup
    table.caption = " "
    return table


def _fitted(cell: str, widest: int = _WIDEST_CELL) -> str:
    cell = printable(cell).replace("\n", " ")
    return cell if len(cell) <= widest else f"{cell[: widest - 1]}…"
