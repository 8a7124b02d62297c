"""Reads a table as blocks: the one place where stored JSON becomes Arrow.

Python decodes a chunk exactly. The keys and types that it finds become a schema, with which Arrow
decodes later chunks several times faster. A chunk that does not fit goes back to Python.
"""

import sqlite3
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from stepwell.errors import StoreError
from stepwell.reading.columns import scan
from stepwell.reading.columns.arrow_reader import ArrowReader
from stepwell.reading.columns.block import Block, Column, KeyPath
from stepwell.reading.columns.pipeline import map_ahead
from stepwell.reading.columns.python_reader import decode_exactly
from stepwell.reading.columns.scan import Chunk, Field, JsonTable
from stepwell.reading.runs import StoredRun

_INTEGER_FIELDS = ("id", "step")


def read_blocks(
    db: sqlite3.Connection, table: JsonTable, run: StoredRun | None = None
) -> Iterator[tuple[Block, float]]:
    """Each block, with the share of the table read so far. There is always at least one."""
    reader = ArrowReader({})

    def decode(job: tuple[Chunk, ArrowReader]) -> tuple[pa.Table, dict[KeyPath, Column] | None]:
        chunk, reader = job
        structure = pa.table({name: _field(name, data) for name, data in chunk.fields.items()})
        return structure, reader.decode(chunk)

    jobs = ((chunk, reader) for chunk in scan.scan(db, table, run))
    chunk = None
    for (chunk, tried), (structure, columns) in map_ahead(decode, jobs):
        if columns is None and tried is not reader:
            columns = reader.decode(chunk)
        if columns is not None:
            yield Block(structure, columns, {}), chunk.progress
        else:
            block = Block(structure, *decode_exactly(chunk))
            reader = reader.taught(block.columns, chunk.rows)
            yield block, chunk.progress
    if chunk is None:
        schema = pa.schema({name: _field_type(name) for name in table.structure})
        yield Block(schema.empty_table(), {}, {}), 1.0


def _field_type(name: str) -> pa.DataType:
    return pa.int64() if name in _INTEGER_FIELDS else pa.string()


def _field(name: str, field: Field) -> pa.Array:
    offsets = field.offsets
    valid = np.packbits(offsets[1:] > offsets[:-1], bitorder="little") if name == "log_id" else None
    buffers = [valid, *field]
    buffers = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
    try:
        texts = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)
        return texts.cast(pa.string()).cast(_field_type(name))
    except pa.ArrowInvalid as error:
        raise StoreError(f"The column {name!r} holds a value of another type: {error}") from None
