"""A segment's file: a line that lists its pieces, then each piece as an Arrow message."""

import zlib
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stepwell.reading.cache import files
from stepwell.reading.columns import kinds
from stepwell.reading.columns.block import Block, Column, KeyPath, Rows
from stepwell.reading.columns.decoder import unreadable_row
from stepwell.reading.columns.kinds import ValueKind
from stepwell.records.model import parse_time

TIME = pa.timestamp("us", "UTC")

_WRITER_ID_LENGTH = 16
_REPETITIVE = ("run_id", "run_name", "writer")  # kept as codes for a few labels
_TYPES = {"id": pa.int64(), "step": pa.int64(), "time": TIME}

Read = Callable[[int, int], bytes]  # takes an offset and a size
Place = list[int]  # a piece's offset, size and checksum


def encode(block: Block, unreadable: list[int]) -> tuple[list[Any], list[str]]:
    """The parts of the file, and the ids of its runs."""
    pieces: list[pa.Buffer] = []
    end = 0

    def add(array: Any) -> Place:
        nonlocal end
        values = from_numpy(array) if isinstance(array, np.ndarray) else array
        pieces.append(piece := pa.RecordBatch.from_arrays([values], [""]).serialize())
        end += piece.size
        return [end - piece.size, piece.size, zlib.crc32(piece)]

    own = {name: block.structure[name].chunk(0) for name in block.structure.column_names}
    writers = pc.binary_slice(own["log_id"].view(pa.binary()), 0, _WRITER_ID_LENGTH)
    own.update(time=_times(own["timestamp"]), writer=writers)
    faults = [[own["run_id"][row].as_py(), own["id"][row].as_py()] for row in unreadable]
    labels = {}
    for name in _REPETITIVE:
        coded = own.pop(name).dictionary_encode(null_encoding="encode")
        found = coded.dictionary.view(pa.binary()).to_pylist()
        labels[name] = [(label or b"").decode(errors="replace") for label in found]
        if len(found) > 1:
            own[name] = coded.indices
    header = {
        "rows": len(block.structure),
        "labels": labels,
        "faults": faults,
        "own": {name: add(array) for name, array in own.items()},
        "columns": [
            [path, kind, None if rows is None else add(rows), add(values)]
            for path, (kind, rows, values) in block.columns.items()
        ],
        "nulls": [[path, add(rows)] for path, rows in block.nulls.items()],
    }
    return [files.sealed(header), *pieces], labels["run_id"]


class Segment:
    """Reads pieces as they are asked for. Raises `DamagedError` or `OSError` if it cannot."""

    def __init__(self, first_line: bytes, read: Read) -> None:
        self._header = header = files.unsealed(first_line)
        self._start = len(first_line)
        self._read = read
        self.rows: int = header["rows"]
        self.labels: dict[str, list[str]] = header["labels"]
        self._columns = {tuple(path): rest for path, *rest in header.pop("columns")}
        self.nulls: dict[KeyPath, Place] = {tuple(path): place for path, place in header["nulls"]}

    @property
    def kinds(self) -> dict[KeyPath, ValueKind]:
        return {path: _kind(kind) for path, (kind, *_) in self._columns.items()}

    @cached_property
    def paths(self) -> dict[str, list[KeyPath]]:
        """The paths that each `a/b` address can mean, the literal key first."""
        paths: dict[str, list[KeyPath]] = {"/".join(path): [] for path in self._columns}
        for path in sorted(self._columns, key=len):
            paths["/".join(path)].append(path)
        return paths

    def check_rows(self, is_wanted: Callable[[str], bool]) -> None:
        """A row that is not JSON stops the reading of its own run only."""
        for run_id, row_id in self._header["faults"]:
            if is_wanted(run_id):
                raise unreadable_row(row_id)

    def codes(self, name: str) -> Any:
        """For each row, the index of its label."""
        place = self._header["own"].get(name)
        return to_numpy(self._piece(place, pa.int32())) if place else np.zeros(self.rows, np.int32)

    def own(self, name: str) -> pa.Array:
        """One of the table's own columns, or `time`."""
        if name in _REPETITIVE:
            return pa.array(self.labels[name], pa.string()).take(from_numpy(self.codes(name)))
        return self._piece(self._header["own"][name], _TYPES.get(name, pa.string()))

    def column(self, path: KeyPath) -> Column:
        listed, rows, values = self._columns[path]
        kind = _kind(listed)
        return Column(kind, rows and self._rows(rows), self._piece(values, kinds.arrow_type(kind)))

    def block(self, structure: tuple[str, ...]) -> Block:
        return Block(
            pa.table({name: self.own(name) for name in structure}),
            {path: self.column(path) for path in self._columns},
            {path: self._rows(place) for path, place in self.nulls.items()},
        )

    def _rows(self, place: Place) -> Rows:
        rows: Rows = to_numpy(self._piece(place, pa.int64()))
        return rows

    def _piece(self, place: Place, type: pa.DataType) -> pa.Array:
        offset, size, checksum = place
        data = self._read(self._start + offset, size)
        if len(data) != size or zlib.crc32(data) != checksum:
            raise files.DamagedError
        return pa.ipc.read_record_batch(pa.py_buffer(data), _schema(type)).column(0)


# Arrow's own conversions import pandas, if it is installed, which takes longer than most reads.
def to_numpy(array: pa.Array) -> Any:
    """A view of numbers or times that has no nulls."""
    dtype = np.float64 if array.type == pa.float64() else np.dtype(f"i{array.type.byte_width}")
    if not len(array):
        return np.zeros(0, dtype)
    return np.frombuffer(
        array.buffers()[1], dtype, len(array), array.offset * array.type.byte_width
    )


def from_numpy(array: Any) -> pa.Array:
    data = pa.py_buffer(np.ascontiguousarray(array))
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [None, data])


@cache
def _schema(type: pa.DataType) -> pa.Schema:
    return pa.schema([("", type)])


def _kind(listed: Any) -> ValueKind:
    return listed if isinstance(listed, str) else tuple(map(_kind, listed))


def _times(stamps: pa.Array) -> pa.Array:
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
