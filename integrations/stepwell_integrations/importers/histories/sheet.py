"""Finds a CSV file's separator and header, and streams the cells below that."""

import csv
import io
import os
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

import stepwell
from stepwell_integrations.importers.histories import roles

MAX_COLUMNS = 50_000

_SEPARATORS = "\t;,|"  # the rarer in other text, the earlier
_SAMPLE_CHARACTERS = 2 << 20
_SAMPLE_CELLS = 30_000
_TITLE_ROWS = 50
_BLOCK = 4 << 20  # also the longest row
_AXES = (*roles.STEPS, *roles.EPOCHS)

Row = list[str]


class Sheet(NamedTuple):
    file: Path
    encoding: str
    separator: str
    header: Row
    lines_above: int  # the header's own included
    sample: list[Row]  # the first rows below it

    def batches(self, on_cut_off: Callable[[], None]) -> Iterator[tuple[pa.RecordBatch, float]]:
        """Columns of text, null where empty, with the share of the file that is read."""
        done = 0
        try:
            parts: Iterator[Any] = chain(self._regular_batches(), [None])
            for (batch, share), following in pairwise(parts):
                if not following and _may_end_in_open_quote(batch):
                    raise pa.ArrowInvalid
                yield batch, share
                done += len(batch)
        except pa.ArrowInvalid:  # Arrow takes only rows that are as long as the header
            yield from self._padded_batches(done, on_cut_off)

    def _regular_batches(self) -> Iterator[tuple[pa.RecordBatch, float]]:
        names = list(map(str, range(len(self.header))))
        encoding = self.encoding.removesuffix("-sig")
        size, done = self.file.stat().st_size, 0
        for batch in pyarrow.csv.open_csv(
            pa.OSFile(str(self.file)),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=_BLOCK,
                skip_rows=self.lines_above,
                column_names=names,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ):
            yield batch, min((done := done + _BLOCK) / size, 1)

    def _padded_batches(
        self, done: int, on_cut_off: Callable[[], None]
    ) -> Iterator[tuple[pa.RecordBatch, float]]:
        size, names = self.file.stat().st_size, list(map(str, range(len(self.header))))
        with self.file.open(encoding=self.encoding, newline="") as text:
            rows = islice(self._padded_rows(text, on_cut_off), done, None)
            while batch := list(islice(rows, 200_000 // len(names) + 1)):
                columns = [pa.array(column, pa.string()) for column in zip(*batch, strict=True)]
                yield (
                    pa.record_batch(columns, names),
                    os.lseek(text.fileno(), 0, os.SEEK_CUR) / size,
                )

    def _padded_rows(
        self, text: io.TextIOBase, on_cut_off: Callable[[], None]
    ) -> Iterator[list[str | None]]:
        width, last_line, start = len(self.header), "", self.lines_above + 1
        lines = chain(iter(lambda: text.readline(_BLOCK), ""), [""])  # only an open quote reads on
        below = islice((last_line := line for line in lines), self.lines_above, None)
        reader = csv.reader(below, delimiter=self.separator)
        try:
            for row in reader:
                if row and not last_line and _has_line_break(row[-1]):
                    raise csv.Error("it opens a quote that is never closed")
                if any(map(str.strip, row[width:])):
                    raise csv.Error(f"it has {len(row)} cells, and the header has {width}")
                is_short = len(row) < width or not last_line
                if row and is_short and not last_line.endswith(("\n", "\r")):
                    on_cut_off()  # its last number may have lost digits
                elif row:
                    yield [cell or None for cell in row[:width]] + [None] * (width - len(row))
                start = self.lines_above + reader.line_num + 1
        except csv.Error as error:
            fault = f"Cannot read line {start} of {self.file}: {error}."
            raise stepwell.UsageError(fault) from None


def _may_end_in_open_quote(batch: pa.RecordBatch) -> bool:
    """Arrow would take all the rows after it for one cell."""
    return bool(len(batch)) and _has_line_break(batch.columns[-1][-1].as_py() or "")


def _has_line_break(cell: str) -> bool:
    return "\n" in cell or "\r" in cell


def open_sheet(file: Path, encoding: str) -> Sheet:
    with file.open(encoding=encoding, newline="") as stream:
        text = stream.read(_SAMPLE_CHARACTERS)
    if "\0" in text:
        raise UnicodeError
    lines = io.StringIO(text, newline="").readlines()
    if len(text) == _SAMPLE_CHARACTERS:
        lines.pop()
    sheets = filter(None, (_read_as(file, encoding, lines, each) for each in _SEPARATORS))
    if not (sheet := max(sheets, key=_likelihood, default=None)):
        raise stepwell.UsageError(f"{file} has no header: a row that names its columns.")
    if len(sheet.header) > MAX_COLUMNS:
        raise stepwell.UsageError(f"{file} has more than the {MAX_COLUMNS:,} columns allowed.")
    return sheet


def _read_as(file: Path, encoding: str, lines: list[str], separator: str) -> Sheet | None:
    reader = csv.reader(lines, delimiter=separator)
    rows: list[tuple[Row, int]] = []
    cells = 0
    try:
        for row in reader:
            if any(map(str.strip, row)):
                rows.append((row, reader.line_num))
            if (cells := cells + max(len(row), 5)) > _SAMPLE_CELLS and len(rows) > _TITLE_ROWS:
                break
    except csv.Error:  # a stray quote, if this is not the separator
        pass
    if (place := _header_place([row for row, _ in rows[:_TITLE_ROWS]])) is None:
        return None
    return Sheet(file, encoding, separator, *rows[place], [row for row, _ in rows[place + 1 :]])


def _header_place(rows: list[Row]) -> int | None:
    """Of the rows with no number: one that names a step, or else the first of the fullest."""
    ranks = {
        place: (len(cells) > 1 and _names_a_step(cells), len(cells))
        for place, cells in enumerate([cell for cell in row if cell.strip()] for row in rows)
        if not any(map(_is_number, cells)) or _names_a_step(cells[:1])
    }
    if not ranks:
        return None
    place = max(ranks, key=ranks.__getitem__)
    # A line of text below rows of numbers is a footer.
    return None if any(all(map(_is_number, row)) for row in rows[:place]) else place


def _is_number(cell: str) -> bool:
    return cell.strip().strip("+-").replace(",", "").replace(".", "").isdigit()


def _names_a_step(row: Row) -> bool:
    return bool(roles.named(row, _AXES))


def _likelihood(sheet: Sheet) -> tuple[bool, bool, float]:
    width = len(sheet.header)
    fitting = sum(len(row) == width for row in sheet.sample) / (len(sheet.sample) or 1)
    return width > 1 and _names_a_step(sheet.header), width > 1, round(fitting, 1)
