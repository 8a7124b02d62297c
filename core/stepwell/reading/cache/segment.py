"""A segment's file: a line that lists its pieces, then the pieces, with a checksum for each page.

Its values lie key after key, so one key's curve reads that key.
"""

import zlib
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from stepwell.kernel.records.model import parse_time
from stepwell.reading import key_lists
from stepwell.reading.cache import checked_files
from stepwell.reading.columns import cells, decoder, kinds
from stepwell.reading.columns.block import Column, Rows
from stepwell.reading.columns.cells import Cells, Decoded
from stepwell.reading.columns.kinds import ValueKind
from stepwell.reading.key_lists import KeyList, KeyPath

TIME = pa.timestamp("us", "UTC")
TEXTS = ("timestamp", "log_id")  # of the table's own columns; the others are numbers

PAGE = 16 << 10
_ROWS = np.arange(cells.MAX_ROWS, dtype=np.uint16)
_MOST_RECENT = 16
_recent_keys: dict[str, KeyList] = {}

Read = Callable[[int, int], bytes]  # takes an offset and a size


class LeftOutError(Exception):
    """Never reaches a user: the segment's twin, which has its logged tables, is read instead."""


class Spans(NamedTuple):
    """Rows that follow each other, of one run and one writer, and in order. Each field is an
    array. Rows with another program's ids have the writer "", and their ids as a sequence."""

    sizes: Rows
    runs: Rows  # places in a list of labels, as are the writers
    writers: Rows
    first_sequences: Rows
    last_sequences: Rows
    first_times: Rows
    last_times: Rows
    highest_steps: Rows


def checksums_of(data: memoryview) -> list[int]:
    return [zlib.crc32(data[start : start + PAGE]) for start in range(0, len(data), PAGE)]


def _deserialised(data: memoryview, type: pa.DataType) -> pa.Array:
    return pa.ipc.read_record_batch(pa.py_buffer(data), _schema(type)).column(0)


class Segment:
    """Reads pieces as they are asked for. Raises `DamagedError` or `OSError` if it cannot."""

    def __init__(self, file: str, first_line: bytes, read: Read) -> None:
        self._header = header = checked_files.unsealed(first_line, file)
        self._start = len(first_line)
        self._read = read
        self._size = -(-sum(header["pieces"]["others"]) // 8) * 8
        self.rows: int = header["rows"]
        self.runs: list[str] = header["runs"]
        self.writers: list[str] = header["writers"]
        self.has_every_time = not header["untimed"]
        self.left_out: list[KeyPath] = list(map(tuple, header["left_out"]))  # keys that have tables

    @cached_property
    def keys(self) -> KeyList:
        """Most segments have the keys of the one before, and then these are not read."""
        if (keys := _recent_keys.get(digest := self._header["keys"])) is None:
            if len(_recent_keys) >= _MOST_RECENT:
                _recent_keys.clear()
            keys = _recent_keys[digest] = key_lists.restored(bytes(self._piece("keys")))
        return keys

    @cached_property
    def spans(self) -> Any:
        """A row for each field of `Spans`."""
        return self._array("spans", np.int64).reshape(len(Spans._fields), -1)

    @property
    def counts(self) -> Any:
        """How many values each key has."""
        return np.diff(self._array("bounds", np.uint32)).astype(np.int64)

    @property
    def kinds(self) -> dict[KeyPath, ValueKind]:
        others = {path: kind for path, (kind, _, _) in self._others.items()}
        return decoder.kinds_of(self.keys, self._array("key_tags", np.uint8), others)

    @property
    def null_paths(self) -> list[KeyPath]:
        return [tuple(path) for path, _ in self._listed[1]]

    def check_rows(self, is_wanted: Callable[[str], bool]) -> None:
        """Raise if a wanted run has a row that is not JSON. It stops no other run."""
        for run_id, row_id in self._header["faults"]:
            if is_wanted(run_id):
                raise decoder.unreadable_row(row_id)

    def require(self, is_wanted: Callable[[str], bool]) -> None:
        """Raise `LeftOutError` if a wanted key has only placeholders for its tables."""
        if any(is_wanted("/".join(path)) for path in self.left_out):
            raise LeftOutError

    def numbers(self, name: str, rows: Any = slice(None), out: Any = None) -> Any:
        """Read the `id`, `step`, `time` or `sequence` of some rows."""
        offsets = self._array(name, f"u{self._header['pieces'][name][1] // self.rows}")[rows]
        base = self._header["bases"][name]
        return np.add(offsets, base, out, dtype=np.int64, casting="unsafe")

    def texts(self, name: str) -> pa.Array:
        return _deserialised(self._piece(name), pa.string())

    def cells(self, first: int, stop: int) -> Cells:
        """Read the values of the keys from place `first` to before `stop`."""
        bounds = self._array("bounds", np.uint32, first, stop + 1).astype(np.int64)
        part, counts = (int(bounds[0]), int(bounds[-1])), bounds[1:] - bounds[:-1]
        tags = self._array("key_tags", np.uint8, first, stop)
        if (size := part[1] - part[0]) == len(counts) * self.rows:
            rows = (
                _ROWS[: self.rows] if len(counts) == 1 else np.tile(_ROWS[: self.rows], len(counts))
            )
        else:
            rows = self._array("rows", np.uint16, *part)
        if self._header["pieces"]["tags"][1] and (tags & (tags - 1)).any():
            tags = self._array("tags", np.uint8, *part)
        elif len(tags) == 1 or (size and tags.min() == tags.max()):
            tags = np.full(size, tags[0])
        else:
            tags = tags.repeat(counts)
        return Cells(counts, rows, self._array("values", np.float64, *part), tags)

    def other_values(self, path: KeyPath) -> Column | None:
        """Read the exact values of a key's cells that are tagged LONG or OTHER."""
        if path not in self._others:
            return None
        kind, rows, values = self._others[path]
        places = np.frombuffer(self._bytes(*rows), np.uint16).astype(np.int64)
        return Column(kind, places, _deserialised(self._bytes(*values), kinds.arrow_type(kind)))

    def decoded(self) -> Decoded:
        others = {path: column for path in self._others if (column := self.other_values(path))}
        nulls = {tuple(p): np.frombuffer(self._bytes(*at), np.int64) for p, at in self._listed[1]}
        return Decoded(self.rows, self.keys, self.cells(0, len(self.keys)), others, nulls)

    @cached_property
    def _listed(self) -> Any:
        return orjson.loads(self._piece("others"))

    @cached_property
    def _others(self) -> dict[KeyPath, tuple[ValueKind, list[int], list[int]]]:
        return {tuple(p): (_kind(kind), rows, values) for p, kind, rows, values in self._listed[0]}

    def _array(self, name: str, type: Any, start: int = 0, stop: int | None = None) -> Any:
        (offset, size), width = self._header["pieces"][name], np.dtype(type).itemsize
        size = size if stop is None else (stop - start) * width
        return np.frombuffer(self._bytes(offset + start * width, size), type)

    def _piece(self, name: str) -> memoryview:
        return self._bytes(*self._header["pieces"][name])

    def _bytes(self, offset: int, size: int) -> memoryview:
        if offset + size <= PAGE:
            return self._first_page[offset : offset + size]
        first, skipped = divmod(offset, PAGE)
        return self._pages(first, -(-(offset + size) // PAGE))[skipped : skipped + size]

    @cached_property
    def _first_page(self) -> memoryview:
        return self._pages(0, 1)

    def _pages(self, first: int, stop: int) -> memoryview:
        size = min(stop * PAGE, self._size) - first * PAGE
        data = memoryview(self._read(self._start + first * PAGE, size))
        if len(data) != size or checksums_of(data) != self._header["pages"][first:stop]:
            raise checked_files.DamagedError
        return data


@cache
def _schema(type: pa.DataType) -> pa.Schema:
    return pa.schema([("", type)])


def _kind(listed: Any) -> ValueKind:
    return listed if isinstance(listed, str) else tuple(map(_kind, listed))


def times_of(stamps: pa.Array) -> pa.Array:
    """Parse timestamps. Null where another program stored something that is not a time."""
    try:
        return stamps.cast(TIME)
    except pa.ArrowInvalid:  # early versions of Trackio wrote no zone
        return pa.array(map(_time_or_none, stamps.to_pylist()), TIME)


def _time_or_none(text: str) -> Any:
    try:
        return parse_time(text)
    except ValueError:
        return None
