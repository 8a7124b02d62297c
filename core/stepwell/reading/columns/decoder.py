"""The one place where stored JSON becomes arrays.

Flat rows of numbers, and rows of very many keys, have quick readers of their own. Of other rows,
Python decodes a chunk exactly. The keys and types that it finds become a schema, with which Arrow
decodes later chunks several times faster. A chunk that does not fit goes back to Python.
"""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from stepwell.kernel.errors import StoreError
from stepwell.reading.columns import cells, kinds, scan, table_spans
from stepwell.reading.columns.arrays import from_numpy
from stepwell.reading.columns.arrow_reader import MAX_KEYS, ArrowReader
from stepwell.reading.columns.block import Block, Column
from stepwell.reading.columns.cells import Decoded
from stepwell.reading.columns.flat_reader import decode_flat
from stepwell.reading.columns.kinds import ValueKind
from stepwell.reading.columns.pipeline import map_ahead
from stepwell.reading.columns.scan import Chunk, JsonTable, field_of
from stepwell.reading.columns.template_reader import FEWEST_BYTES, TemplateReader
from stepwell.reading.key_lists import KeyList, KeyPath

_INTEGER_FIELDS = ("id", "step")
_FLAT_TRIES = 4  # beyond these, it may fail once for each success

Known = dict[KeyPath, ValueKind]


class DecodedChunk(NamedTuple):
    first: int
    last: int
    size: int  # of its JSON
    left_out: int  # the bytes of that which are logged tables, and were not decoded
    checksum: int
    structure: pa.Table  # the table's own columns
    parts: list[Decoded]  # what its rows logged, one after another
    unreadable: list[int]  # the places of rows that hold no JSON object


def decode(
    table: JsonTable, chunks: Iterable[Chunk], known: Known | None = None, whole: bool = True
) -> Iterator[DecodedChunk]:
    """Decode chunks on several threads. `known` has the types that they are likely to hold.

    Unless `whole`, the rows of logged tables are left out.
    """
    exact, flat_tries = TemplateReader(), _FLAT_TRIES
    reader: ArrowReader | None = ArrowReader({}).taught(known or {}, 0)

    def attempt(job: tuple[Chunk, ArrowReader | None]) -> DecodedChunk | None:
        nonlocal flat_tries
        stored, reader = job
        chunk, found = stored if whole else table_spans.without_tables(stored), None
        if flat_tries > 0 and len(chunk.payloads) < FEWEST_BYTES * chunk.rows:
            found = decode_flat(chunk)
            flat_tries += 1 if found else -1
        if found:
            parts, unreadable = [found], list[int]()
        elif reader is None:
            parts, unreadable = exact.decode(chunk)
        elif found := reader.decode(chunk):
            parts, unreadable = [found], []
        else:
            return None
        size = len(stored.payloads)
        facts = chunk.first, chunk.last, size, size - len(chunk.payloads), checksum_of(stored)
        return DecodedChunk(*facts, _structure(table, chunk), parts, unreadable)

    for (chunk, tried), result in map_ahead(attempt, ((chunk, reader) for chunk in chunks)):
        if result is None and reader and tried is not reader:
            result = attempt((chunk, reader))
        if result is None or tried is None:
            result = result or attempt((chunk, None))
            assert result
            reader = _taught(reader or ArrowReader({}), result.parts)
        yield result


def _taught(reader: ArrowReader, parts: list[Decoded]) -> ArrowReader | None:
    if any(len(part.keys) > MAX_KEYS for part in parts):
        return None
    logged = cells.joined(parts)
    return reader.taught(
        kinds_of(logged.keys, logged.cells.group_tags(), _kinds(logged.others)), logged.length
    )


def _kinds(columns: Mapping[KeyPath, Column]) -> Known:
    return {path: column.kind for path, column in columns.items()}


def kinds_of(keys: KeyList, tags: Any, others: Known) -> Known:
    """Work out each key's type, from its cells' combined tags and the type of its other values."""
    numbers = map(cells.NUMBER_KINDS.__getitem__, (tags & (cells.FLOAT | cells.INT)).tolist())
    found: Known = dict(zip(keys.paths, numbers, strict=True))
    return found | {path: kinds.common_kind([found[path], kind]) for path, kind in others.items()}


def checksum_of(chunk: Chunk) -> int:
    checksum = zlib.crc32(chunk.payloads, zlib.crc32(b"%d-%d" % (chunk.first, chunk.last)))
    for text in chunk.fields.values():
        checksum = zlib.crc32(text, checksum)
    return checksum


def read_blocks(db: sqlite3.Connection, table: JsonTable) -> Iterator[Block]:
    """Read a table that is not cached."""
    for chunk in decode(table, scan.scan(db, table)):
        if chunk.unreadable:
            raise unreadable_row(chunk.structure["id"][chunk.unreadable[0]].as_py())
        yield cells.joined(chunk.parts).block(chunk.structure)


def unreadable_row(row_id: int) -> StoreError:
    return StoreError(
        f"The row with id {row_id} does not hold a JSON object. "
        "Repair or delete it with a SQLite client."
    )


def structure_schema(table: JsonTable) -> pa.Schema:
    return pa.schema({name: _field_type(name) for name in table.structure})


def _structure(table: JsonTable, chunk: Chunk) -> pa.Table:
    arrays = {name: _field(chunk, name) for name in chunk.fields}
    if "id" not in arrays:
        arrays["id"] = from_numpy(chunk.first + np.arange(chunk.rows, dtype=np.int64))
    return pa.table({name: arrays[name] for name in table.structure})


def _field_type(name: str) -> pa.DataType:
    return pa.int64() if name in _INTEGER_FIELDS else pa.string()


def _field(chunk: Chunk, name: str) -> pa.Array:
    try:
        return field_of(chunk, name).cast(pa.string()).cast(_field_type(name))
    except pa.ArrowInvalid as error:
        raise StoreError(f"The column {name!r} holds a value of another type: {error}") from None
