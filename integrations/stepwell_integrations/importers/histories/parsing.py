"""Splits CSV text into cells. Arrow does all of it, though it takes rows of one length only."""

from collections import defaultdict
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

MAX_COLUMNS = 50_000

Row = list[str | None]  # an empty cell is None


class OddRow(NamedTuple):
    place: int  # among all the rows, less the empty lines
    width: int
    text: str


class Parsed(NamedTuple):
    table: pa.Table  # the rows of the expected width
    odd: list[OddRow]
    rest: str  # the last row, if no line break ends it


def parse(text: str, separator: str, width: int) -> Parsed:
    # This ending closes any open quote, and makes the last row an odd one, whose text Arrow gives.
    ending = 'x"' + separator * width
    names, odd = list(map(str, range(width))), []

    def set_aside(row: Any) -> str:
        odd.append(OddRow(row.number - 1, row.actual_columns, row.text))
        return "skip"

    content = (text + ending).encode()
    table = pyarrow.csv.read_csv(
        pa.py_buffer(content),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(content), column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return Parsed(table, odd[:-1], odd[-1].text.removesuffix(ending))


def all_rows(parsed: Parsed, separator: str) -> list[Row]:
    """List the rows in their order, each as long as it is. One that is too wide is cut short."""
    groups = defaultdict(list)
    for row in parsed.odd:
        groups[1 << (row.width - 1).bit_length()].append(row)  # so that there are few groups
    odd: dict[int, Row] = {}
    for width, group in groups.items():
        if width > 2 * MAX_COLUMNS:
            odd |= {row.place: ["..."] * (MAX_COLUMNS + 1) for row in group}
            continue
        padded = "".join(f"{row.text}{separator * (width - row.width)}\n" for row in group)
        cells = _listed(parse(f"\n{padded}", separator, width).table)
        odd |= {row.place: found[: row.width] for row, found in zip(group, cells, strict=True)}
    regular = iter(_listed(parsed.table))
    return [odd.get(place) or next(regular) for place in range(len(parsed.table) + len(odd))]


def _listed(table: pa.Table) -> list[Row]:
    return list(map(list, zip(*(column.to_pylist() for column in table.columns), strict=True)))
