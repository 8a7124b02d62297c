"""Lays decoded rows out as a segment's file."""

import hashlib
import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from stepwell.reading.cache import checked_files
from stepwell.reading.cache.segment import PAGE, TEXTS, Spans, checksums_of, times_of
from stepwell.reading.columns import cells
from stepwell.reading.columns.arrays import from_numpy, to_numpy
from stepwell.reading.columns.block import Column, Rows
from stepwell.reading.columns.decoder import DecodedChunk
from stepwell.reading.payloads import LEFT_OUT

_WRITER = re.compile(rb"[0-9a-f]{16}-")
_WRITER_BYTES, _LOG_ID_BYTES = 17, 29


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
    pieces = {  # with few rows, the first ones share a page
        "spans": np.stack(_spans(to_numpy(runs.indices), codes, numbers)).astype(np.int64),
        **{name: _offsets(array) for name, array in numbers.items()},
        "keys": logged.keys.stored,
        "key_tags": tags,
        "bounds": found.bounds.astype(np.uint32),
        "values": found.values,
        "rows": found.rows if found.counts.sum() < len(tags) * logged.length else b"",
        "tags": found.tags if (tags & (tags - 1)).any() else b"",
        **{name: _serialised(own[name]) for name in TEXTS},
    }
    header = {
        "rows": logged.length,
        "runs": runs.dictionary.to_pylist(),
        "writers": writers,
        "keys": hashlib.sha256(logged.keys.stored).hexdigest(),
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
    doubtful = logged.others.items() if any(chunk.left_out for chunk in chunks) else ()
    header["left_out"] = [path for path, column in doubtful if _has_left_out(column)]
    header["pieces"]["others"] = body.add(orjson.dumps([others, nulls]))
    header["pages"] = body.checksums
    return [checked_files.sealed(header, file), *body.parts], header["runs"]


def _has_left_out(column: Column) -> bool:
    return any(data and LEFT_OUT.encode() in data.to_pybytes() for data in column.values.buffers())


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
            if room := -self._size % PAGE:
                self.checksums[-1] = zlib.crc32(part[:room], self.checksums[-1])
            self.checksums += checksums_of(part[room:])
            self._size += len(part)
        return place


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
    lengths = np.diff(np.frombuffer(texts.buffers()[1], np.int32, len(ids) + 1))
    # An imported row's number is a place in a file, which has one more digit.
    rows = np.flatnonzero((lengths == _LOG_ID_BYTES) | (lengths == _LOG_ID_BYTES + 1))
    if len(rows):
        texts = texts if len(rows) == len(ids) else texts.take(from_numpy(rows))
        heads = pc.binary_slice(texts, 0, _WRITER_BYTES).dictionary_encode()
        numbered = []
        for head in heads.dictionary.to_pylist():
            numbered.append(len(labels) if _WRITER.fullmatch(head) else 0)
            labels += [head[:-1].decode()] if numbered[-1] else []
        digits = pc.binary_slice(texts, _WRITER_BYTES, _LOG_ID_BYTES + 1).view(pa.string())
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
