"""Decodes a chunk of stored JSON quickly, if it has only keys and types that were seen before."""

from collections.abc import Iterator
from functools import cached_property, reduce
from operator import getitem
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from stepwell.kernel.records.decoding import NON_FINITE, has_long_integer, parse
from stepwell.reading.columns import cells, kinds
from stepwell.reading.columns.arrays import from_numpy, from_texts, to_numpy
from stepwell.reading.columns.block import Column, Rows
from stepwell.reading.columns.cells import Decoded
from stepwell.reading.columns.kinds import ValueKind
from stepwell.reading.columns.scan import PAYLOAD_SEPARATOR, Chunk, field_of
from stepwell.reading.key_lists import KeyPath

MAX_KEYS = 500  # with more, its work for each key costs more than it saves
_MAX_CELLS = 4_000_000  # Arrow fills in every key for every row
_ARROW_READS = (kinds.BOOL, kinds.INT, kinds.LONG, kinds.FLOAT, kinds.TEXT)
# Arrow's reader has no spelling for these. Each number fits in the place of its word.
_STAND_INS = {"NaN": 7e-97, "Infinity": 7e-98, "-Infinity": 7e-99}

Columns = dict[KeyPath, Column]


class ArrowReader:
    """Arrow's JSON reader, held to a strict schema so that it infers nothing."""

    def __init__(self, known: dict[KeyPath, ValueKind]) -> None:
        self._known = known

    @cached_property
    def _schema(self) -> pa.Schema:
        return pa.schema(_fields(self._known))

    def taught(self, found: dict[KeyPath, ValueKind], rows: int) -> "ArrowReader":
        """A reader that also knows these columns."""
        crowded = len(self._known) * rows > _MAX_CELLS // 4  # with the keys of earlier runs
        known = {} if crowded else dict(self._known)
        for path, kind in found.items():
            wider = kinds.common_kind([known.get(path, kinds.NULL), kind])
            known[path] = wider if wider in _ARROW_READS else kind
        return ArrowReader({path: kind for path, kind in known.items() if _arrow_reads(kind)})

    def decode(self, chunk: Chunk) -> Decoded | None:
        """Return None if the chunk does not fit the schema, or a value might come out changed."""
        if (columns := self._columns(chunk)) is None:
            return None
        decoded = cells.from_columns(chunk.rows, columns)
        _tag_integers(decoded, chunk)
        return decoded

    def _columns(self, chunk: Chunk) -> Columns | None:
        if not 0 < len(self._known) * chunk.rows <= _MAX_CELLS:
            return None
        data = chunk.payloads
        readable, replaced = _with_stand_ins(data)
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(pa.py_buffer(readable)),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
                pyarrow.json.ParseOptions(self._schema, unexpected_field_behavior="error"),
            )
        except pa.ArrowException:
            return None
        arrays = dict(_leaves(table.column_names, [c.combine_chunks() for c in table.columns], ()))
        if len(table) != chunk.rows:
            return None
        # To Arrow, None and an empty dict look just like a key that is absent.
        if any(array.null_count for array in arrays.values()) and _has_empty_value(data):
            return None
        columns = {}
        for path, array in arrays.items():
            if array.null_count < len(array):
                if (column := _checked_column(self._known[path], array, data)) is None:
                    return None
                columns[path] = column
        return _without_stand_ins(columns, replaced) if replaced else columns


def _tag_integers(decoded: Decoded, chunk: Chunk) -> None:
    """Find the integers that came as floats only because another run has floats for the key."""
    found, bounds = decoded.cells, decoded.cells.bounds
    runs = payloads = None
    for path, start, stop in zip(decoded.keys.paths, bounds, bounds[1:], strict=False):
        values, rows = found.values[start:stop], found.rows[start:stop]
        if found.tags[start] != cells.FLOAT or not (is_whole := values == np.floor(values)).any():
            continue
        if runs is None:
            runs = to_numpy(field_of(chunk, "run_id").dictionary_encode().indices)
        owners, last_rows = runs[rows], np.full(runs.max() + 1, -1)
        last_rows[owners] = rows
        last_rows[owners[~is_whole | (np.abs(values) > kinds.MAX_EXACT_INT)]] = -1
        is_integer = last_rows >= 0
        for run in np.flatnonzero(is_integer).tolist():
            payloads = payloads or chunk.payloads.split(PAYLOAD_SEPARATOR)
            is_integer[run] = _is_integer(payloads[last_rows[run]], path)
        found.tags[start:stop][is_integer[owners]] = cells.INT


def _is_integer(payload: bytes, path: KeyPath) -> bool:
    try:
        return type(reduce(getitem, path, parse(payload))) is int
    except ValueError:  # another program wrote a bare NaN
        return False


def _places(data: bytes, text: bytes, rare: int) -> Rows:
    """Where `text` starts, found by its byte at `rare`. Several times as fast as `bytes.find`."""
    if text[rare] not in data:
        return np.zeros(0, np.int64)
    codes = np.frombuffer(data, np.uint8)
    places = np.flatnonzero(codes[rare : max(len(data) - len(text) + rare + 1, 0)] == text[rare])
    for offset, code in enumerate(text):
        places = places[codes[places + offset] == code]
    return places


def _with_stand_ins(data: bytes) -> tuple[Any, int]:
    """The JSON with numbers for the values that are not finite, and how many those are."""
    if b"N" not in data and b"I" not in data:
        return data, 0
    codes, replaced = np.frombuffer(data, np.uint8).copy(), 0
    for word, number in _STAND_INS.items():
        places = _places(data, f':"{word}"'.encode(), rare=2 + word.startswith("-"))
        for offset, code in enumerate(str(number).ljust(len(word) + 2).encode(), 1):
            codes[places + offset] = code
        replaced += len(places)
    return codes, replaced


def _without_stand_ins(columns: Columns, expected: int) -> Columns | None:
    """None if a run has really logged one of those numbers."""
    for path, column in columns.items():
        if column.kind == kinds.FLOAT:
            values = to_numpy(column.values).copy()
            for word, number in _STAND_INS.items():
                places = np.flatnonzero(values == number)
                values[places] = NON_FINITE[word]
                expected -= len(places)
            columns[path] = column._replace(values=from_numpy(values))
    return None if expected else columns


def _arrow_reads(kind: ValueKind) -> bool:
    return kind in _ARROW_READS or kind in (("list", kinds.FLOAT), ("list", kinds.INT))


def _fields(known: dict[KeyPath, ValueKind]) -> list[pa.Field]:
    groups: dict[str, dict[KeyPath, ValueKind]] = {}
    for path, kind in known.items():
        groups.setdefault(path[0], {})[path[1:]] = kind
    return [
        pa.field(key, kinds.arrow_type(group[()]) if () in group else pa.struct(_fields(group)))
        for key, group in groups.items()
    ]


def _leaves(names: list[str], arrays: list[pa.Array], path: KeyPath) -> Iterator[Any]:
    for name, array in zip(names, arrays, strict=True):
        if pa.types.is_struct(array.type):
            yield from _leaves([field.name for field in array.type], array.flatten(), (*path, name))
        else:
            yield (*path, name), array


def _has_empty_value(data: bytes) -> bool:
    return bool(len(_places(data, b"null", rare=1)) or len(_places(data, b"{}", rare=0)))


def _checked_column(kind: ValueKind, array: pa.Array, data: bytes) -> Column | None:
    """None if Arrow's reading may differ from Python's."""
    rows = None
    if array.null_count:
        rows = to_numpy(pc.indices_nonzero(array.is_valid()))
        array = array.drop_null()
    if kind == kinds.TEXT:
        spelled = pc.is_in(array, from_texts(list(NON_FINITE)))
        return None if pc.any(spelled).as_py() else Column(kind, rows, array)
    if kind == kinds.BOOL:
        return Column(kind, rows, array)
    numbers = array.flatten() if isinstance(kind, tuple) else array
    lowest, highest = (bound or 0 for bound in pc.min_max(numbers).as_py().values())
    if max(-lowest, highest) < kinds.MAX_EXACT_INT:
        return Column(kinds.INT if kind == kinds.LONG else kind, rows, array)
    if kind in (kinds.INT, kinds.LONG):
        return Column(kinds.kind_of_range(lowest, highest), rows, array)
    return None if has_long_integer(data, digits=16) else Column(kind, rows, array)
