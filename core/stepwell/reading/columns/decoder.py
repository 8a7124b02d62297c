"""Turns chunks into blocks: the one place where stored JSON becomes Arrow.

Python decodes a chunk exactly. The keys and types that it finds become a schema, with which Arrow
decodes later chunks several times faster. A chunk that does not fit goes back to Python.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from stepwell.kernel.errors import StoreError
from stepwell.reading.columns import scan
from stepwell.reading.columns.arrow_reader import ArrowReader
from stepwell.reading.columns.block import Block, KeyPath
from stepwell.reading.columns.kinds import ValueKind
from stepwell.reading.columns.pipeline import map_ahead
from stepwell.reading.columns.python_reader import decode_exactly
from stepwell.reading.columns.scan import Chunk, JsonTable

_INTEGER_FIELDS = ("id", "step")

Known = dict[KeyPath, ValueKind]
Result = TypeVar("Result")


def decode(
    table: JsonTable,
    chunks: Iterable[Chunk],
    finish: Callable[[Chunk, Block, list[int]], Result],
    known: Known | None = None,
) -> Iterator[Result]:
    """What `finish`, on any thread, makes of each chunk, its block and its unreadable rows."""
    reader = ArrowReader({}).taught(known or {}, 0)

    def quickly(job: tuple[Chunk, ArrowReader]) -> Result | None:
        chunk, reader = job
        if (columns := reader.decode(chunk)) is None:
            return None
        return finish(chunk, Block(_structure(table, chunk), columns, {}), [])

    for (chunk, tried), result in map_ahead(quickly, ((chunk, reader) for chunk in chunks)):
        if result is None and tried is not reader:
            result = quickly((chunk, reader))
        if result is None:
            (columns, nulls), unreadable = decode_exactly(chunk)
            reader = reader.taught({path: c.kind for path, c in columns.items()}, chunk.rows)
            result = finish(chunk, Block(_structure(table, chunk), columns, nulls), unreadable)
        yield result


def read_blocks(db: sqlite3.Connection, table: JsonTable) -> Iterator[Block]:
    """A table that is not cached."""

    def checked(chunk: Chunk, block: Block, unreadable: list[int]) -> Block:
        if unreadable:
            raise unreadable_row(block.structure["id"][unreadable[0]].as_py())
        return block

    return decode(table, scan.scan(db, table), checked)


def unreadable_row(row_id: int) -> StoreError:
    return StoreError(
        f"The row with id {row_id} does not hold a JSON object. "
        "Repair or delete it with a SQLite client."
    )


def structure_schema(table: JsonTable) -> pa.Schema:
    return pa.schema({name: _field_type(name) for name in table.structure})


def _structure(table: JsonTable, chunk: Chunk) -> pa.Table:
    arrays = {name: _field(name, text, chunk.rows) for name, text in chunk.fields.items()}
    if "id" not in arrays:
        arrays["id"] = pa.arange(chunk.first, chunk.last + 1)
    return pa.table({name: arrays[name] for name in table.structure})


def _field_type(name: str) -> pa.DataType:
    return pa.int64() if name in _INTEGER_FIELDS else pa.string()


def _field(name: str, text: bytes, rows: int) -> pa.Array:
    separator = scan.FIELD_SEPARATOR if rows == 1 or scan.FIELD_SEPARATOR in text else b","
    places = np.flatnonzero(np.frombuffer(text, np.uint8) == separator[0])
    ends: list[Any] = [[0], places - np.arange(len(places)), [len(text) - len(places)]]
    offsets = np.concatenate(ends).astype(np.int32)
    valid = np.packbits(offsets[1:] > offsets[:-1], bitorder="little") if name == "log_id" else None
    buffers = [valid, offsets, text.replace(separator, b"")]
    buffers = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
    try:
        texts = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
        return texts.cast(pa.string()).cast(_field_type(name))
    except pa.ArrowInvalid as error:
        raise StoreError(f"The column {name!r} holds a value of another type: {error}") from None
