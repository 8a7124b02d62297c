"""Decodes chunks of stored JSON into blocks: the one place where JSON becomes Arrow.

Python decodes a chunk exactly, whatever it holds. The keys and types that it finds become a strict
schema, with which Arrow's reader decodes later chunks several times faster. Whenever a chunk does
not fit that schema, Python decodes it instead.
"""

import json
import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from stepwell.errors import StoreError
from stepwell.reading.columns import kinds, scan
from stepwell.reading.columns.block import Block, Column, KeyPath, Rows
from stepwell.reading.columns.kinds import ValueKind
from stepwell.reading.columns.scan import Chunk, JsonTable
from stepwell.reading.runs import StoredRun
from stepwell.records.decoding import NON_FINITE, has_long_integer, parse

_MAX_CELLS = 4_000_000  # Arrow's reader fills in every key for every row
_INTEGER_FIELDS = ("id", "step")
_ARROW_READS = (kinds.BOOL, kinds.INT, kinds.LONG, kinds.FLOAT, kinds.TEXT)

Decoded = tuple[dict[KeyPath, Column], dict[KeyPath, Rows]]


def read_blocks(
    db: sqlite3.Connection, table: JsonTable, run: StoredRun | None = None
) -> Iterator[tuple[Block, float]]:
    """Each block, with the share of the table read so far. There is always at least one."""
    decoder = _Decoder()
    chunks = scan.scan(db, table, run)
    chunk = next(chunks, None)
    if chunk is None:
        fields = {name: pa.array([], _field_type(name)) for name in table.structure}
        yield Block(pa.table(fields), {}, {}), 1.0
    with ThreadPoolExecutor(1, "stepwell-scan") as pool:
        while chunk:
            following = pool.submit(next, chunks, None)  # SQLite and Arrow both release the GIL
            structure = {name: _field(name, data) for name, data in chunk.fields.items()}
            yield Block(pa.table(structure), *decoder.decode(chunk)), chunk.progress
            chunk = following.result()


def _field_type(name: str) -> pa.DataType:
    return pa.int64() if name in _INTEGER_FIELDS else pa.string()


def _field(name: str, data: bytes) -> pa.Array:
    separators = np.flatnonzero(np.frombuffer(data, np.uint8) == scan.FIELD_SEPARATOR[0])
    offsets = np.empty(len(separators) + 2, np.int32)
    offsets[0], offsets[-1] = 0, len(data) - len(separators)
    offsets[1:-1] = separators - np.arange(len(separators))
    valid = np.packbits(offsets[1:] > offsets[:-1], bitorder="little") if name == "log_id" else None
    buffers = [valid, offsets, data.replace(scan.FIELD_SEPARATOR, b"")]
    buffers = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
    try:
        texts = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
        return texts.cast(pa.string()).cast(_field_type(name))
    except pa.ArrowInvalid as error:
        raise StoreError(f"The column {name!r} holds a value of another type: {error}") from None


class _Decoder:
    def __init__(self) -> None:
        self._known: dict[KeyPath, ValueKind] = {}
        self._schema: pa.Schema | None = None

    def decode(self, chunk: Chunk) -> Decoded:
        if self._schema is not None and len(self._known) * chunk.rows <= _MAX_CELLS:
            columns = self._decode_with_arrow(chunk)
            if columns is not None:
                return columns, {}
        decoded = _decode_with_python(chunk)
        self._learn(decoded[0], chunk.rows)
        return decoded

    def _learn(self, columns: dict[KeyPath, Column], rows: int) -> None:
        if len(self._known) * rows > _MAX_CELLS // 4:  # forget the keys of earlier runs
            self._known = {}
        for path, column in columns.items():
            wider = kinds.common_kind([self._known.get(path, kinds.NULL), column.kind])
            self._known[path] = wider if wider in _ARROW_READS else column.kind
        self._known = {path: kind for path, kind in self._known.items() if _arrow_reads(kind)}
        self._schema = pa.schema(_fields(self._known)) if self._known else None

    def _decode_with_arrow(self, chunk: Chunk) -> dict[KeyPath, Column] | None:
        data = chunk.payloads
        for word in NON_FINITE:  # Arrow reads them as floats when they are bare
            if word.lstrip("-")[0].encode() in data:
                data = data.replace(f':"{word}"'.encode(), f":{word}".encode())
        try:
            table = pyarrow.json.read_json(
                pa.BufferReader(data),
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
        return columns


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
            yield from _leaves(array.type.names, array.flatten(), (*path, name))
        else:
            yield (*path, name), array


def _has_empty_value(data: bytes) -> bool:
    return b"null" in data or b"{}" in data


def _checked_column(kind: ValueKind, array: pa.Array, data: bytes) -> Column | None:
    """None if Arrow's reading may differ from Python's."""
    rows = None
    if array.null_count:
        rows = pc.indices_nonzero(array.is_valid()).to_numpy().astype(np.int64)
        array = array.drop_null()
    if kind == kinds.TEXT:
        spelled = pc.is_in(array, pa.array(list(NON_FINITE)))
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


def _decode_with_python(chunk: Chunk) -> Decoded:
    try:
        rows = parse(b"[%b]" % chunk.payloads.replace(scan.PAYLOAD_SEPARATOR, b","))
    except ValueError:
        rows = []
    if len(rows) != chunk.rows or set(map(type, rows)) != {dict}:
        rows = _decode_one_by_one(chunk)
    decoded: Decoded = ({}, {})
    _transpose(range(chunk.rows), rows, (), decoded, chunk.rows)
    return decoded


def _decode_one_by_one(chunk: Chunk) -> list[Any]:
    """For rows that another program wrote: accepts a bare NaN, and names a row that is not JSON."""
    rows = []
    ids = chunk.fields["id"].split(scan.FIELD_SEPARATOR)
    for row_id, payload in zip(ids, chunk.payloads.split(scan.PAYLOAD_SEPARATOR), strict=False):
        try:
            rows.append(dict(json.loads(payload, parse_constant=str)))
        except (ValueError, TypeError, RecursionError):
            raise StoreError(
                f"The row with id {row_id.decode()} does not hold a JSON object. "
                "Repair or delete it with a SQLite client."
            ) from None
    return rows


def _transpose(indices: Any, rows: list[Any], path: KeyPath, decoded: Decoded, length: int) -> None:
    by_key: dict[str, tuple[list[int], list[Any]]] = {}
    for index, row in zip(indices, rows, strict=True):
        for key, value in row.items():
            try:
                where, values = by_key[key]
            except KeyError:
                where, values = by_key[key] = ([], [])
            where.append(index)
            values.append(value)
    for key, (where, values) in by_key.items():
        _add_column(where, values, (*path, key), decoded, length)


def _add_column(
    where: list[int], values: list[Any], path: KeyPath, decoded: Decoded, length: int
) -> None:
    columns, nulls = decoded
    types = set(map(type, values))
    if dict in types and len(path) < kinds.MAX_NESTING:
        nested, (where, values) = _split(where, values, [type(v) is dict and v for v in values])
        _transpose(*nested, path, decoded, length)
        if not values:
            return
    if type(None) in types:
        (null_rows, _), (where, values) = _split(where, values, [v is None for v in values])
        nulls[path] = np.array(null_rows, np.int64)
    kind = kinds.JSON if dict in set(map(type, values)) else kinds.kind_of_all(values)
    rows = None if len(where) == length else np.array(where, np.int64)
    columns[path] = Column(kind, rows, kinds.to_array(values, kind))


def _split(where: list[int], values: list[Any], chosen: list[Any]) -> list[tuple[Any, Any]]:
    """The rows and values that are chosen, then the others."""
    halves: list[tuple[Any, Any]] = [([], []), ([], [])]
    for index, value, is_chosen in zip(where, values, chosen, strict=True):
        half = halves[not is_chosen]
        half[0].append(index)
        half[1].append(value)
    return halves
