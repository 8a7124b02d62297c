"""Decodes rows of thousands of numbers without parsing their keys.

Such rows mostly repeat the keys of an earlier row. If all the text between a row's values equals
that row's, only the values need reading, and Arrow reads them where they lie.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from stepwell.reading.columns import kinds, python_reader, spans
from stepwell.reading.columns.block import Rows
from stepwell.reading.columns.cells import Cells, Decoded
from stepwell.reading.columns.scan import PAYLOAD_SEPARATOR, Chunk
from stepwell.reading.key_lists import KeyList, KeyPath, restored

FEWEST_BYTES = 8000  # a shorter row is parsed sooner than it is compared
_FIRST = 300  # bytes, in which a logged table shows itself
_FEWEST_KEYS = 200
_FREE_LESSONS = 8  # beyond these, a template is made only for each one that has paid off


class _Template:
    def __init__(self, row: dict[str, Any]) -> None:
        paths: list[KeyPath] = []
        skeleton = orjson.dumps(_blanked(row, (), paths))
        *before, self._after = skeleton.replace(b'":null', b'":\0').split(b"\0")
        self._sizes = np.fromiter(map(len, before), np.int64, len(before))
        text, ends = b"".join(before), self._sizes.cumsum()
        marks = _value_starts(text)
        self.marks = len(marks) if len(before) == len(paths) >= _FEWEST_KEYS else -1
        self._chosen = marks.searchsorted(ends)  # the others open dicts
        self._between = spans.texts_of(text, np.append(0, ends.repeat(2)))
        self._keys = restored(KeyList.of(paths).stored)

    def decode(self, row: memoryview, marks: Rows) -> Decoded | None:
        """Return None unless the row is the template with other values."""
        count, end = len(self._sizes), len(row) - len(self._after)
        offsets = np.empty(2 * count + 1, np.int32)
        offsets[1::2] = starts = marks[self._chosen]
        offsets[:-1:2], offsets[-1] = starts - self._sizes, end
        if offsets[0] or row[end:] != self._after or np.diff(offsets).min() <= 0:
            return None
        if not spans.texts_of(row, offsets).equals(self._between):
            return None
        if not (values := spans.values_in(row, offsets)):
            return None
        found = Cells(np.ones(count, np.int64), np.zeros(count, np.uint16), *values[:2])
        if not len(values.others):
            return Decoded(1, self._keys, found, {}, {})
        return python_reader.with_others(1, self._keys, found, values.others)


# Kept between reads, since a live run adds one such row at a time.
_templates: deque[_Template] = deque(maxlen=8)


class TemplateReader:
    """Decodes any chunk exactly: long rows by a template if one fits, and the rest in Python."""

    def __init__(self) -> None:
        self._lessons = _FREE_LESSONS

    def decode(self, chunk: Chunk) -> tuple[list[Decoded], list[int]]:
        """Return the values in parts, and the places of rows that hold no JSON object."""
        parts: list[Decoded] = []
        faults: list[int] = []
        done = done_rows = 0

        def catch_up(end: int, rows: int) -> None:
            if rows > done_rows:
                part, found = python_reader.decode_exactly(data[done:end], rows - done_rows)
                parts.append(part)
                faults.extend(done_rows + place for place in found)

        data = chunk.payloads
        for index, (start, end) in enumerate(_row_bounds(data)):
            is_wide = end - start >= FEWEST_BYTES and data.find(b"[{", start, start + _FIRST) < 0
            if is_wide and (row := self._row(memoryview(data)[start:end])):
                catch_up(start - len(PAYLOAD_SEPARATOR), index)
                parts.append(row)
                done, done_rows = end + len(PAYLOAD_SEPARATOR), index + 1
        catch_up(len(data), chunk.rows)
        return parts, faults

    def _row(self, row: memoryview) -> Decoded | None:
        if len(marks := _value_starts(row)) < _FEWEST_KEYS:
            return None
        for template in tuple(_templates):
            if template.marks == len(marks) and (found := template.decode(row, marks)):
                self._lessons += 1
                return found
        if self._lessons <= 0:
            return None
        self._lessons -= 1
        try:
            template = _Template(dict(orjson.loads(row)))
        except (ValueError, TypeError):
            return None
        if found := template.decode(row, marks) if template.marks == len(marks) else None:
            _templates.appendleft(template)
        return found


def _row_bounds(data: bytes) -> Iterator[tuple[int, int]]:
    start = end = 0
    while (end := data.find(PAYLOAD_SEPARATOR[:1], end)) >= 0:  # one byte is found much sooner
        if data.startswith(PAYLOAD_SEPARATOR, end):
            yield start, end
            start = end + len(PAYLOAD_SEPARATOR)
        end += 1
    yield start, len(data)


def _blanked(row: dict[str, Any], path: KeyPath, paths: list[KeyPath]) -> dict[str, Any]:
    """Put None for each value, and add its path to `paths`."""
    blank: dict[str, Any] = dict.fromkeys(row)
    for key, value in row.items():
        if type(value) is dict and value and len(path) + 1 < kinds.MAX_NESTING:
            blank[key] = _blanked(value, (*path, key), paths)
        else:
            paths.append((*path, key))
    return blank


def _value_starts(row: bytes | memoryview) -> Rows:
    codes = np.frombuffer(row, np.uint8)
    colons = np.flatnonzero(codes == ord(":"))
    return np.compress(codes[colons - 1] == ord('"'), colons) + 1
