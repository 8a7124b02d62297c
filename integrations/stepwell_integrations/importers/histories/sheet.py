"""Finds a CSV file's separator and header, and streams the cells below that."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

import stepwell
from stepwell_integrations.importers.histories import parsing, roles, tools
from stepwell_integrations.importers.histories.opening import open_text
from stepwell_integrations.importers.histories.parsing import MAX_COLUMNS
from stepwell_integrations.importers.skipping import Skipped

_SEPARATORS = "\t;,|"  # the rarer in other text, the earlier
_SAMPLE_CHARACTERS = 2 << 20
_SAMPLE_CELLS = 30_000
_TITLE_ROWS = 50
_BLOCK = 4 << 20  # also the longest row
_AXES = (*roles.STEPS, *roles.EPOCHS, *(tool.step for tool in tools.TOOLS if tool.step))
_CONTROL = re.compile(r"[\x00-\x08]")

Row = list[str]


class Sheet(NamedTuple):
    file: Path
    encoding: str | None
    separator: str
    header: Row
    rows_above: int  # the header included, and empty lines not
    titles: list[Row]  # those of them that hold something
    sample: list[Row]  # the first rows below it

    def batches(self, skipped: Skipped) -> Iterator[tuple[pa.RecordBatch, float]]:
        """Yield columns of text, null where empty, with the share of the file that is read."""
        size, done, lines, above = self.file.stat().st_size, 0, 0, self.rows_above
        rest = ""
        with open_text(self.file, self.encoding) as stream:
            for block in chain(iter(partial(stream.read, _BLOCK), ""), [""]):
                text, done = rest + (block or "\n"), done + len(block)
                parsed = parsing.parse(text, self.separator, len(self.header))
                rest = parsed.rest
                if len(rest) > _BLOCK or (not block and _line_breaks(rest) > 1):
                    fault = f"it opens a quote that is never closed, or is over {_BLOCK >> 20} MB"
                    raise self._refusal(lines + _line_breaks(text.removesuffix(rest)), fault)
                if not (block or above) and (rest or self._is_short(parsed)):
                    skipped.add("cut-off row(s)", "the last")  # whose number may have lost digits
                    return
                for batch in self._even(parsed, above, text, lines):
                    yield batch, min(done / size, 1)
                above = max(above - len(parsed.table) - len(parsed.odd), 0)
                lines += _line_breaks(text) - _line_breaks(rest)

    def _is_short(self, parsed: parsing.Parsed) -> bool:
        return any(row.width < len(self.header) and row.text.strip() for row in parsed.odd)

    def _even(
        self, parsed: parsing.Parsed, above: int, text: str, lines: int
    ) -> Iterator[pa.RecordBatch]:
        """Give the rows below the header its length. `lines` came before `text`."""
        if not (odd := [row for row in parsed.odd if row.place >= above]):
            yield from filter(len, parsed.table.slice(above - len(parsed.odd)).to_batches())
            return
        width, rows = len(self.header), parsing.all_rows(parsed, self.separator)
        for row in odd:
            if any(cell and cell.strip() for cell in rows[row.place][width:]):
                fault = f"it has {row.width} cells, and the header has {width}"
                raise self._refusal(lines + _line_breaks(text.partition(row.text)[0]), fault)
        padded = (row[:width] + [None] * (width - len(row)) for row in rows[above:])
        while batch := list(islice(padded, 200_000 // width + 1)):
            columns = [pa.array(column, pa.string()) for column in zip(*batch, strict=True)]
            yield pa.record_batch(columns, parsed.table.column_names)

    def _refusal(self, lines_before: int, fault: str) -> stepwell.UsageError:
        return stepwell.UsageError(f"Cannot read line {lines_before + 1} of {self.file}: {fault}.")


def _line_breaks(text: str) -> int:
    return text.count("\n") or text.count("\r")


def open_sheet(file: Path, encoding: str | None) -> Sheet:
    with open_text(file, encoding) as stream:
        text = stream.read(_SAMPLE_CHARACTERS)
    text += "\n" * (len(text) < _SAMPLE_CHARACTERS)
    separators = [each for each in _SEPARATORS if each in text] or [","]
    sheets = filter(None, (_read_as(file, encoding, text, each) for each in separators))
    if not (sheet := max(sheets, key=_likelihood, default=None)):
        raise stepwell.UsageError(
            f"{file} has no header: a row that names its columns. If it has, give its --encoding."
        )
    if len(sheet.header) > MAX_COLUMNS:
        raise stepwell.UsageError(f"{file} has more than the {MAX_COLUMNS:,} columns allowed.")
    return sheet


def _read_as(file: Path, encoding: str | None, text: str, separator: str) -> Sheet | None:
    cells, lines = 0, []
    for line in text.splitlines(keepends=True):
        lines.append(line)
        cells += max(line.count(separator) + 1, 5) * bool(line.strip())
        if cells > _SAMPLE_CELLS and len(lines) > 2 * _TITLE_ROWS:
            break
    found = parsing.all_rows(parsing.parse("".join(lines), separator, 1), separator)
    counted = enumerate(([cell or "" for cell in row] for row in found), 1)
    filled = {count: row for count, row in counted if any(map(str.strip, row))}
    rows = list(filled.values())
    if (place := _header_place(rows[:_TITLE_ROWS])) is None:
        return None
    above = list(filled)[place]
    return Sheet(file, encoding, separator, rows[place], above, rows[:place], rows[place + 1 :])


def _header_place(rows: list[Row]) -> int | None:
    """Of the rows of names: one that names a step, or else the first of the fullest."""
    ranks = {
        place: (len(cells) > 1 and _names_a_step(cells), len(cells))
        for place, cells in enumerate([cell for cell in row if cell.strip()] for row in rows)
        if not any(map(_is_number, cells)) or _names_a_step(cells[:1])
        if not any(map(_CONTROL.search, cells))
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
