"""Fetches a table in chunks, each column as one string, so that Python never touches a row."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

# JSON whitespace that no writer of JSON produces.
PAYLOAD_SEPARATOR = b"\r\t\n"
# Between the values of a field that has commas. UTF-8 never has this byte.
FIELD_SEPARATOR = b"\xff"
LOWEST_ID = -(1 << 63)

_CHUNK_BYTES = 4 << 20
_MAX_CHUNK_BYTES = 16 << 20
_MAX_CHUNK_ROWS = 50_000
_FEW_ROWS = 100


class JsonTable(NamedTuple):
    name: str
    payload: str
    structure: tuple[str, ...]

    @property
    def cached(self) -> "JsonTable":
        """The table without run names, so that a rename leaves the cache as it is."""
        return self._replace(structure=tuple(name for name in self.structure if name != "run_name"))


JSON_TABLES = {
    table.name: table
    for table in (
        JsonTable(
            "metrics", "metrics", ("id", "run_id", "timestamp", "run_name", "step", "log_id")
        ),
        JsonTable("system_metrics", "metrics", ("id", "run_id", "timestamp", "run_name", "log_id")),
        JsonTable("configs", "config", ("id", "run_id", "run_name", "created_at")),
    )
}


class Chunk(NamedTuple):
    first: int  # the ids of its first and last rows
    last: int
    rows: int
    payloads: bytes
    fields: dict[str, bytes]  # each column's values, joined by commas or else FIELD_SEPARATOR


def scan(
    db: sqlite3.Connection,
    table: JsonTable,
    first: int = LOWEST_ID,
    last: int = -LOWEST_ID - 1,
    span: int = 256,  # small at first: the first chunks teach the decoder the keys
) -> Iterator[Chunk]:
    """The rows with ids from `first` to `last`, in the order in which they were stored."""
    sample = f"""SELECT max(length(CAST({table.payload} AS BLOB))) FROM (
        SELECT {table.payload} FROM {table.name} WHERE id BETWEEN ? AND ? ORDER BY id LIMIT 4)"""
    (longest,) = db.execute(sample, [first, last]).fetchone()
    span = max(min(span, _MAX_CHUNK_ROWS, _CHUNK_BYTES // (longest or 1)), 1)
    while first <= last and (start := next_id(db, table, first)) is not None and start <= last:
        end = min(start + span - 1, last)
        try:
            chunk = fetch(db, table, start, end, _MAX_CHUNK_BYTES if span > 1 else -1)
        except sqlite3.DataError:  # the rows have suddenly become much larger
            if span == 1:
                raise
            span = max(span // 8, 1)
            continue
        yield chunk
        first = end + 1
        fitting = span * _CHUNK_BYTES // max(len(chunk.payloads), 1)
        span = max(min(span * 8, fitting, _MAX_CHUNK_ROWS), 1)


def next_id(db: sqlite3.Connection, table: JsonTable, start: int) -> int | None:
    query = f"SELECT min(id) FROM {table.name} WHERE id >= ?"
    found: int | None = db.execute(query, [start]).fetchone()[0]
    return found


def fetch(
    db: sqlite3.Connection, table: JsonTable, first: int, last: int, limit: int = -1
) -> Chunk:
    """Fetch the chunk that starts with the row `first`. Over `limit` bytes raise a `DataError`."""
    if last - first < _FEW_ROWS:
        return _fetch_singly(db, table, first, last, limit)

    def select(*columns: str) -> Any:
        query = f"SELECT {', '.join(columns)} FROM {table.name} WHERE id BETWEEN ? AND ?"
        return db.execute(query, [first, last]).fetchone()

    usual = db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, limit)
    try:
        rows, payloads = select("count(*)", _joined(table.payload, PAYLOAD_SEPARATOR))
    finally:
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, usual)
    (last,) = select("max(id)")
    names = _needed(table, first, last, rows)
    # A query of their own, with the default separator, takes half the time of any other way.
    fields = dict(zip(names, select(*map(_joined, names)), strict=True))
    for name, text in fields.items():
        if text.count(b",") != rows - 1:
            (fields[name],) = select(_joined(name, FIELD_SEPARATOR))
    return Chunk(first, last, rows, payloads, fields)


def _fetch_singly(
    db: sqlite3.Connection, table: JsonTable, first: int, last: int, limit: int
) -> Chunk:
    """Fetch the same chunk row by row, which copies long rows half as often."""
    names = (table.payload, *table.structure)
    shown = ", ".join(f"ifnull(CAST({name} AS BLOB), x'')" for name in names)
    query = f"SELECT {shown} FROM {table.name} WHERE id BETWEEN ? AND ? ORDER BY id"
    rows, size = [], 0
    with closing(db.execute(query, [first, last])) as cursor:
        for row in cursor:
            if 0 <= limit < (size := size + len(row[0])):
                raise sqlite3.DataError
            rows.append(row)
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    last, fields = int(columns["id"][-1]), {}
    for name in _needed(table, first, last, len(rows)):
        has_commas = any(b"," in value for value in columns[name])
        fields[name] = (FIELD_SEPARATOR if has_commas else b",").join(columns[name])
    return Chunk(first, last, len(rows), PAYLOAD_SEPARATOR.join(columns[table.payload]), fields)


def _needed(table: JsonTable, first: int, last: int, rows: int) -> list[str]:
    """List the table's own columns. Ids without gaps need not be read."""
    return [name for name in table.structure if name != "id" or rows != last - first + 1]


def field_of(chunk: Chunk, name: str) -> pa.Array:
    """Split one of the table's own columns into its values, as bytes."""
    text = chunk.fields[name]
    separator = FIELD_SEPARATOR if chunk.rows == 1 or FIELD_SEPARATOR in text else b","
    places = np.flatnonzero(np.frombuffer(text, np.uint8) == separator[0])
    ends: list[Any] = [[0], places - np.arange(len(places)), [len(text) - len(places)]]
    offsets = np.concatenate(ends).astype(np.int32)
    valid = np.packbits(offsets[1:] > offsets[:-1], bitorder="little") if name == "log_id" else None
    buffers = [valid, offsets, text.replace(separator, b"")]
    buffers = [None if buffer is None else pa.py_buffer(buffer) for buffer in buffers]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def _joined(column: str, separator: bytes = b"") -> str:
    value = "ifnull(log_id, '')" if column == "log_id" else column  # group_concat skips NULL
    between = f", x'{separator.hex()}'" if separator else ""
    return f"ifnull(CAST(group_concat({value}{between}) AS BLOB), x'')"
