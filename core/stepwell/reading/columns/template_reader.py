"""Decodes rows of thousands of numbers without parsing their keys.

Such rows mostly repeat the keys of an earlier row. If all the text between a row's values equals
that row's, only the values need reading, and Arrow reads them where they lie.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from stepwell.kernel.records.decoding import parse
from stepwell.reading.columns import cells, kinds, python_reader
from stepwell.reading.columns.arrays import from_numpy, to_numpy
from stepwell.reading.columns.block import Rows
from stepwell.reading.columns.cells import Cells, Decoded
from stepwell.reading.columns.scan import PAYLOAD_SEPARATOR, Chunk
from stepwell.reading.key_lists import KeyList, KeyPath, restored

_FEWEST_BYTES = 8000  # a shorter row is parsed sooner than it is compared
_FEWEST_KEYS = 200
_MOST_OTHERS = 0.05  # the share of a row's values that may be no numbers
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
        self._between = _texts(text, np.append(0, ends.repeat(2)))
        self._keys = restored(KeyList.of(paths).stored)

    def decode(self, row: memoryview, marks: Rows) -> Decoded | None:
        """Return None unless the row is the template with other values."""
        count, end = len(self._sizes), len(row) - len(self._after)
        offsets = np.empty(2 * count + 1, np.int32)
        offsets[1::2] = starts = marks[self._chosen]
        offsets[:-1:2], offsets[-1] = starts - self._sizes, end
        if offsets[0] or row[end:] != self._after or np.diff(offsets).min() <= 0:
            return None
        if not _texts(row, offsets).equals(self._between):
            return None
        try:
            return self._values(row, offsets)
        except ValueError:
            return None

    def _values(self, row: memoryview, offsets: Any) -> Decoded | None:
        codes, starts = np.frombuffer(row, np.uint8), offsets[1::2]
        is_number = codes[starts + (codes[starts] == ord("-"))] - np.uint8(ord("0")) < 10
        numbers = _texts(row, offsets, _odd(is_number))
        values = to_numpy(numbers.cast(pa.float64()))[1::2].copy()
        is_number &= np.abs(values) < kinds.MAX_EXACT_INT
        tags = np.full(len(values), cells.FLOAT, np.uint8)
        if len(whole := np.flatnonzero(is_number & (values == np.floor(values)))):
            digits = pc.ascii_ltrim(numbers.take(from_numpy(2 * whole + 1)), "-")
            tags[whole[to_numpy(pc.indices_nonzero(pc.ascii_is_decimal(digits)))]] = cells.INT
        found = Cells(np.ones(len(tags), np.int64), np.zeros(len(tags), np.uint16), values, tags)
        if not len(odd := np.flatnonzero(~is_number)):
            return Decoded(1, self._keys, found, {}, {})
        texts = _texts(row, offsets, _odd(~is_number)).drop_null().view(pa.binary()).to_pylist()
        parsed = {text: parse(text) for text in set(texts)}
        items, odd_tags = python_reader.tagged(map(parsed.__getitem__, texts))
        values[odd] = python_reader.doubles_of(items, odd_tags)
        tags[odd] = odd_tags
        if len(others := items[odd_tags >= cells.LONG]) > _MOST_OTHERS * len(values):
            return None
        if any(type(item) is dict and item for item in others):
            return None
        return python_reader.with_others(1, self._keys, found, others)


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
            if end - start >= _FEWEST_BYTES and (row := self._row(memoryview(data)[start:end])):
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


def _odd(chosen: Any) -> Any:
    valid = np.zeros(2 * len(chosen), np.bool_)
    valid[1::2] = chosen
    return np.packbits(valid, bitorder="little")


def _texts(data: bytes | memoryview, offsets: Any, valid: Any = None) -> pa.Array:
    """View a row as texts that are in turn what precedes a value, and the value.

    Those that are not `valid` are null. By default these are the values.
    """
    count = len(offsets) - 1
    bits = b"\x55" * (count // 8 + 1) if valid is None else valid
    buffers = map(pa.py_buffer, (bits, offsets.astype(np.int32, copy=False), data))
    return pa.Array.from_buffers(pa.string(), count, list(buffers))
