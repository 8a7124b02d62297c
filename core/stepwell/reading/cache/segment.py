"""A segment's file: a line that lists its pieces, then the pieces, with a checksum for each page.

Its values lie key after key, so one key's curve reads that key.
"""

import re
import zlib
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from stepwell.kernel.records.model import parse_time
from stepwell.reading import key_lists
from stepwell.reading.cache import checked_files
from stepwell.reading.columns import cells, decoder, kinds
from stepwell.reading.columns.arrays import from_numpy, to_numpy
from stepwell.reading.columns.block import Column, Rows
from stepwell.reading.columns.cells import Cells, Decoded
from stepwell.reading.columns.decoder import DecodedChunk
from stepwell.reading.columns.kinds import ValueKind
from stepwell.reading.key_lists import KeyList, KeyPath

TIME = pa.timestamp("us", "UTC")
TEXTS = ("timestamp", "log_id")  # of the table's own columns; the others are numbers

_PAGE = 16 << 10
_WRITER = re.compile(rb"[0-9a-f]{16}-")
_WRITER_BYTES, _LOG_ID_BYTES = 17, 29

Read = Callable[[int, int], bytes]  # takes an offset and a size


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


def encode(chunks: Sequence[DecodedChunk], file: str) -> tuple[list[Any], list[str]]:
    """Return the parts of the file, and the ids of its runs."""
    structure = pa.concat_tables(chunk.structure for chunk in chunks).combine_chunks()
    own = {name: structure[name].chunk(0) for name in structure.column_names}
    logged, body = cells.joined([part for chunk in chunks for part in chunk.parts]), _Body()
    runs = own["run_id"].dictionary_encode()
    numbers = {name: to_numpy(own[name]) for name in ("id", "step") if name in own}
    numbers["time"] = _microseconds(times := times_of(own["timestamp"]))
    writers, codes, numbers["sequence"] = _writers(own["log_id"], numbers["id"])
    found, tags = logged.cells, logged.cells.group_tags()
    pieces = {
        "spans": np.stack(_spans(to_numpy(runs.indices), codes, numbers)).astype(np.int64),
        "keys": logged.keys.stored,
        "key_tags": tags,
        "bounds": found.bounds.astype(np.uint32),
        "values": found.values,
        "rows": found.rows if found.counts.sum() < len(tags) * logged.length else b"",
        "tags": found.tags if (tags & (tags - 1)).any() else b"",
        **{name: _serialised(own[name]) for name in TEXTS},
        **{name: _offsets(array) for name, array in numbers.items()},
    }
    header = {
        "rows": logged.length,
        "runs": runs.dictionary.to_pylist(),
        "writers": writers,
        "bases": {name: int(array.min()) for name, array in numbers.items()},
        "untimed": times.null_count,
        "faults": [
            [chunk.structure[name][row].as_py() for name in ("run_id", "id")]
            for chunk in chunks
            for row in chunk.unreadable
        ],
        "pieces": {name: body.add(piece) for name, piece in pieces.items()},
    }
    others = [
        [
            path,
            column.kind,
            body.add(column.positions().astype("u2")),
            body.add(_serialised(column.values)),
        ]
        for path, column in logged.others.items()
    ]
    nulls = [[path, body.add(rows)] for path, rows in logged.nulls.items()]
    header["pieces"]["others"] = body.add(orjson.dumps([others, nulls]))
    header["pages"] = body.checksums
    return [checked_files.sealed(header, file), *body.parts], header["runs"]


class _Body:
    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.checksums: list[int] = []
        self._size = 0

    def add(self, piece: Any) -> list[int]:
        """Append a piece, and return its offset and size."""
        data = np.frombuffer(piece, np.uint8).data
        place = [self._size, len(data)]
        for part in (data, memoryview(bytes(-len(data) % 8))):  # Arrow wants them aligned
            self.parts.append(part)
            if room := -self._size % _PAGE:
                self.checksums[-1] = zlib.crc32(part[:room], self.checksums[-1])
            self.checksums += _checksums(part[room:])
            self._size += len(part)
        return place


def _checksums(data: memoryview) -> list[int]:
    return [zlib.crc32(data[start : start + _PAGE]) for start in range(0, len(data), _PAGE)]


def _offsets(numbers: Any) -> Any:
    """Subtract the lowest, and take the smallest type that holds the rest."""
    offsets = (numbers - numbers.min()).view(np.uint64)
    return offsets.astype(np.min_scalar_type(offsets.max()))


def _microseconds(times: pa.Array) -> Any:
    """A row without a time takes the one before it, and so keeps its place."""
    filled = pc.fill_null_forward(times) if times.null_count else times
    numbers = to_numpy(filled).copy()
    numbers[: filled.null_count] = 0
    return numbers


def _writers(log_ids: pa.Array, ids: Rows) -> tuple[list[str], Rows, Rows]:
    """Return the writers, and each row's writer and sequence."""
    codes, sequences, labels = np.zeros(len(ids), np.int64), ids.copy(), [""]
    texts = log_ids.view(pa.binary())
    rows = np.flatnonzero(
        np.diff(np.frombuffer(texts.buffers()[1], np.int32, len(ids) + 1)) == _LOG_ID_BYTES
    )
    if len(rows):
        texts = texts if len(rows) == len(ids) else texts.take(from_numpy(rows))
        heads = pc.binary_slice(texts, 0, _WRITER_BYTES).dictionary_encode()
        numbered = []
        for head in heads.dictionary.to_pylist():
            numbered.append(len(labels) if _WRITER.fullmatch(head) else 0)
            labels += [head[:-1].decode()] if numbered[-1] else []
        digits = pc.binary_slice(texts, _WRITER_BYTES, _LOG_ID_BYTES).view(pa.string())
        places = to_numpy(pc.indices_nonzero(pc.ascii_is_decimal(digits)))
        writers = np.array(numbered)[to_numpy(heads.indices)[places]]
        places, writers = places[writers > 0], writers[writers > 0]
        codes[rows[places]] = writers
        sequences[rows[places]] = to_numpy(digits.take(from_numpy(places)).cast(pa.int64()))
    return labels, codes, sequences


def _spans(runs: Rows, writers: Rows, numbers: dict[str, Any]) -> Spans:
    sequences, times = numbers["sequence"], numbers["time"]
    breaks = (np.diff(runs) != 0) | (np.diff(writers) != 0)
    breaks |= (np.diff(sequences) <= 0) | (np.diff(times) < 0)
    firsts = np.append(0, np.flatnonzero(breaks) + 1)
    lasts = np.append(firsts[1:], len(runs)) - 1
    ends = (column[places] for column in (sequences, times) for places in (firsts, lasts))
    highest = np.maximum.reduceat(numbers.get("step", numbers["id"]), firsts)
    return Spans._make([lasts + 1 - firsts, runs[firsts], writers[firsts], *ends, highest])


def _serialised(array: pa.Array) -> pa.Buffer:
    return pa.RecordBatch.from_arrays([array], [""]).serialize()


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

    @cached_property
    def keys(self) -> KeyList:
        return key_lists.restored(bytes(self._piece("keys")))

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
        if offset + size <= _PAGE:
            return self._first_page[offset : offset + size]
        first, skipped = divmod(offset, _PAGE)
        return self._pages(first, -(-(offset + size) // _PAGE))[skipped : skipped + size]

    @cached_property
    def _first_page(self) -> memoryview:
        return self._pages(0, 1)

    def _pages(self, first: int, stop: int) -> memoryview:
        size = min(stop * _PAGE, self._size) - first * _PAGE
        data = memoryview(self._read(self._start + first * _PAGE, size))
        if len(data) != size or _checksums(data) != self._header["pages"][first:stop]:
            raise checked_files.DamagedError
        return data


_ROWS = np.arange(cells.MAX_ROWS, dtype=np.uint16)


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
