"""Tables and progress bars. Drawn for a terminal; plain or absent otherwise."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, chain, islice
from typing import Any

from stepwell.kernel.notices import printable
from stepwell.kernel.records.decoding import spell_floats
from stepwell.kernel.records.model import parse_time

_GAP = 2  # between columns
_SHORT = 12  # the widest cell that is not folded
_LEAST_HEADER = 3
_MAX_DRAWN_ROWS = 2000  # more are printed plainly, which starts at once


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], header: bool = True) -> None:
    """Print to stdout: a drawn table on a terminal, tab-separated lines in a pipe."""
    remaining = iter(rows)
    first = list(islice(remaining, _MAX_DRAWN_ROWS + 1))
    if sys.stdout.isatty() and len(first) <= _MAX_DRAWN_ROWS:
        _draw(columns, first)
        return
    lines = chain([columns] * header, first, remaining)
    sys.stdout.writelines("\t".join(map(_cell, row)) + "\n" for row in lines)


def rounded(value: Any) -> Any:
    """A float cut to five digits for a person at a terminal. A pipe gets all of them."""
    return float(f"{value:.5g}") if type(value) is float and sys.stdout.isatty() else value


def local_time(timestamp: str | None) -> str | None:
    """A stored time, to the minute and in the local zone, on a terminal. A pipe gets it whole."""
    if not (timestamp and sys.stdout.isatty()):
        return timestamp
    try:
        return f"{parse_time(timestamp).astimezone():%Y-%m-%d %H:%M}"
    except (ValueError, OverflowError):  # another program stored it
        return timestamp


def columns_that_fit(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> int:
    """How many of the first columns can be drawn without folding. In a pipe, all."""
    if not sys.stdout.isatty():
        return len(columns)
    from rich.cells import cell_len
    from rich.console import Console

    widths = (max(cell_len(_cell(x)) for x in cells) for cells in zip(columns, *rows, strict=True))
    room = Console().width + _GAP
    return sum(end <= room for end in accumulate(width + _GAP for width in widths))


def _draw(columns: Sequence[str], rows: list[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, _GAP - 1, 0, 0),  # the box draws the rest of the gap
        header_style="bold cyan",
    )
    console = Console()
    fixed = _unfolded_widths(columns, rows, console.width)
    for index, name in enumerate(columns):
        numeric = all(type(row[index]) in (int, float, type(None)) for row in rows)
        # Text, because rich would read brackets in a plain string as markup.
        table.add_column(
            Text(_cell(name)),
            justify="right" if numeric else "left",
            overflow="fold",
            width=fixed.get(index),
        )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console.print(table)


def _unfolded_widths(
    columns: Sequence[str], rows: list[Sequence[Any]], room: int
) -> dict[int, int]:
    """Spare columns of numbers and single words, if folding headers and long text makes room."""
    from rich.cells import cell_len

    if not rows or columns_that_fit(columns, rows) == len(columns):
        return {}
    widths = [max(cell_len(_cell(x)) for x in cells) for cells in zip(*rows, strict=True)]
    least = [
        max(w, min(cell_len(name), _LEAST_HEADER)) for name, w in zip(columns, widths, strict=True)
    ]
    spare = room + _GAP - sum(min(width, _SHORT) + _GAP for width in least)
    fixed = {index: width for index, width in enumerate(least) if width <= _SHORT}
    for index in sorted(fixed, key=lambda each: cell_len(columns[each])):
        if (more := min(cell_len(columns[index]) - fixed[index], spare)) > 0:
            fixed[index], spare = fixed[index] + more, spare - more
    return fixed if spare >= 0 else {}


def _cell(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        value = json.dumps(spell_floats(value), ensure_ascii=False)
    return "" if value is None else printable(str(value))


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a function that takes what is being done, and the share of it that is done."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda label, share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=1.0)
        yield lambda label, share: progress.update(task, description=label, completed=share)
