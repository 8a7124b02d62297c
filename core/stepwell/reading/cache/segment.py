"""A segment's file: a line that lists its pieces, then each piece as an Arrow message."""

import zlib
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from stepwell.kernel.records.model import parse_time
from stepwell.reading.cache import checked_files
from stepwell.reading.columns import kinds
from stepwell.reading.columns.arrays import from_numpy, from_texts, to_numpy
from stepwell.reading.columns.block import Block, Column, KeyPath
from stepwell.reading.columns.decoder import unreadable_row
from stepwell.reading.columns.kinds import ValueKind

TIME = pa.timestamp("us", "UTC")

_WRITER_ID_LENGTH = 16
_REPETITIVE = ("run_id", "run_name", "writer")  # kept as codes for a few labels
_NUMBERS = (kinds.FLOAT, kinds.INT, kinds.LONG)  # kept as they are in memory
_TYPES = {"id": pa.int64(), "step": pa.int64(), "time": TIME}

Read = Callable[[int, int], bytes]  # takes an offset and a size
Place = list[int]  # a piece's offset, size and checksum


def encode(block: Block, unreadable: list[int], file: str) -> tuple[list[Any], list[str]]:
    """The parts of the file, and the ids of its runs."""
    pieces: list[Any] = []
    end = 0

    def add(*parts: Any) -> Place:
        nonlocal end
        start, checksum = end, 0
        for part in parts:
            end, checksum = end + memoryview(part).nbytes, zlib.crc32(part, checksum)
        pieces.extend(parts)
        return [start, end - start, checksum]

    own = {name: block.structure[name].chunk(0) for name in block.structure.column_names}
    writers = pc.binary_slice(own["log_id"].view(pa.binary()), 0, _WRITER_ID_LENGTH)
    own.update(time=times_of(own["timestamp"]), writer=writers)
    faults = [[own["run_id"][row].as_py(), own["id"][row].as_py()] for row in unreadable]
    labels = {}
    for name in _REPETITIVE:
        coded = own.pop(name).dictionary_encode(null_encoding="encode")
        found = coded.dictionary.view(pa.binary()).to_pylist()
        labels[name] = [(label or b"").decode(errors="replace") for label in found]
        if len(found) > 1:
            own[name] = coded.indices
    header = {
        "rows": (length := len(block.structure)),
        "labels": labels,
        "faults": faults,
        "own": {name: add(_serialised(array)) for name, array in own.items()},
        "nulls": [[path, add(rows)] for path, rows in block.nulls.items()],
        # Flat lists, so that the header of thousands of columns is soon read.
        "keys": ["/".join(path) for path in block.columns],
        "paths": orjson.dumps(list(block.columns)).decode(),
        "kinds": [column.kind for column in block.columns.values()],
        "counts": [len(column.values) for column in block.columns.values()],
        "places": [n for column in block.columns.values() for n in add(*_parts(column, length))],
    }
    return [checked_files.sealed(header, file), *pieces], labels["run_id"]


def _parts(column: Column, length: int) -> list[Any]:
    """Its rows, unless it fills them all, and then its values."""
    values = to_numpy(column.values) if column.kind in _NUMBERS else _serialised(column.values)
    return [values] if len(column.values) == length else [column.positions(), values]


def _serialised(array: pa.Array) -> pa.Buffer:
    return pa.RecordBatch.from_arrays([array], [""]).serialize()


def _deserialised(data: pa.Buffer, type: pa.DataType) -> pa.Array:
    return pa.ipc.read_record_batch(data, _schema(type)).column(0)


class Segment:
    """Reads pieces as they are asked for. Raises `DamagedError` or `OSError` if it cannot."""

    def __init__(self, file: str, first_line: bytes, read: Read) -> None:
        self._header = header = checked_files.unsealed(first_line, file)
        self._start = len(first_line)
        self._read = read
        self.rows: int = header["rows"]
        self.labels: dict[str, list[str]] = header["labels"]
        self.keys: list[str] = header["keys"]  # each column's `a/b` address
        self.nulls: dict[KeyPath, Place] = {tuple(path): place for path, place in header["nulls"]}

    @property
    def kinds(self) -> dict[KeyPath, ValueKind]:
        return dict(zip(self._paths, map(_kind, self._header["kinds"]), strict=True))

    def columns_at(self, key: str) -> list[Column]:
        """Those that an address can mean, the literal key first."""
        if key not in self._indexes:
            return []
        return [self._column(index) for index in self._shared.get(key) or [self._indexes[key]]]

    def check_rows(self, is_wanted: Callable[[str], bool]) -> None:
        """A row that is not JSON stops the reading of its own run only."""
        for run_id, row_id in self._header["faults"]:
            if is_wanted(run_id):
                raise unreadable_row(row_id)

    def codes(self, name: str) -> Any:
        """For each row, the index of its label."""
        place = self._header["own"].get(name)
        if place is None:
            return np.zeros(self.rows, np.int32)
        return to_numpy(_deserialised(self._piece(place), pa.int32()))

    def own(self, name: str) -> pa.Array:
        """One of the table's own columns, or `time`."""
        if name in _REPETITIVE:
            return from_texts(self.labels[name]).take(from_numpy(self.codes(name)))
        return _deserialised(self._piece(self._header["own"][name]), own_type(name))

    def block(self, structure: tuple[str, ...]) -> Block:
        return Block(
            pa.table({name: self.own(name) for name in structure}),
            {path: self._column(index) for index, path in enumerate(self._paths)},
            {path: np.frombuffer(self._piece(at), np.int64) for path, at in self.nulls.items()},
        )

    @cached_property
    def _indexes(self) -> dict[str, int]:
        return dict(zip(self.keys, range(len(self.keys)), strict=True))

    @cached_property
    def _shared(self) -> dict[str, list[int]]:
        """The columns of each address, if any address has several."""
        indexes: dict[str, list[int]] = {}
        if len(self._indexes) < len(self.keys):
            for index in sorted(range(len(self.keys)), key=lambda index: len(self._paths[index])):
                indexes.setdefault(self.keys[index], []).append(index)
        return indexes

    @cached_property
    def _paths(self) -> list[KeyPath]:
        return list(map(tuple, orjson.loads(self._header["paths"])))

    def _column(self, index: int) -> Column:
        kind, count = _kind(self._header["kinds"][index]), self._header["counts"][index]
        data, rows = self._piece(self._header["places"][3 * index : 3 * index + 3]), None
        if count < self.rows:
            rows, data = np.frombuffer(data, np.int64, count), data.slice(8 * count)
        type = kinds.arrow_type(kind)
        if kind in _NUMBERS:
            return Column(kind, rows, pa.Array.from_buffers(type, count, [None, data]))
        return Column(kind, rows, _deserialised(data, type))

    def _piece(self, place: Place) -> pa.Buffer:
        offset, size, checksum = place
        data = self._read(self._start + offset, size)
        if len(data) != size or zlib.crc32(data) != checksum:
            raise checked_files.DamagedError
        return pa.py_buffer(data)


def own_type(name: str) -> pa.DataType:
    return _TYPES.get(name, pa.string())


@cache
def _schema(type: pa.DataType) -> pa.Schema:
    return pa.schema([("", type)])


def _kind(listed: Any) -> ValueKind:
    return listed if isinstance(listed, str) else tuple(map(_kind, listed))


def times_of(stamps: pa.Array) -> pa.Array:
    """Null where another program stored something that is not a time."""
    try:
        return stamps.cast(TIME)
    except pa.ArrowInvalid:  # early versions of Trackio wrote no zone
        return pa.array(map(_time_or_none, stamps.to_pylist()), TIME)


def _time_or_none(text: str) -> Any:
    try:
        return parse_time(text)
    except ValueError:
        return None
