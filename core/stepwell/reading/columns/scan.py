"""Fetches a table in chunks, each column as one string, so that Python never touches a row."""

import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

from stepwell.reading.runs import StoredRun, run_condition

# JSON whitespace that no writer of JSON produces.
PAYLOAD_SEPARATOR = b"\r\t\n"
FIELD_SEPARATOR = b"\xff"  # never part of UTF-8

_CHUNK_BYTES = 4 << 20
_MAX_CHUNK_BYTES = 16 << 20
_MAX_CHUNK_ROWS = 50_000


class JsonTable(NamedTuple):
    name: str
    payload: str
    structure: tuple[str, ...]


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
    rows: int
    payloads: bytes
    fields: dict[str, bytes]
    progress: float  # the share of the scan that is done


def scan(db: sqlite3.Connection, table: JsonTable, run: StoredRun | None) -> Iterator[Chunk]:
    """The rows of a run, or all rows, in the order in which they were stored."""
    condition, arguments = run_condition(run)
    joins = [
        f"CAST(group_concat(ifnull({column}, ''), x'{separator.hex()}') AS BLOB)"
        for column, separator in [
            (table.payload, PAYLOAD_SEPARATOR),
            *((name, FIELD_SEPARATOR) for name in table.structure),
        ]
    ]
    # The unary plus keeps SQLite on the primary key, and so in order.
    query = f"""SELECT count(*), {", ".join(joins)} FROM {table.name}
        WHERE id BETWEEN ? AND ? AND {condition.replace("run_", "+run_")}"""
    first, last = (
        db.execute(f"SELECT {end}(id) FROM {table.name} WHERE {condition}", arguments).fetchone()[0]
        for end in ("min", "max")
    )
    start, span = first, 256  # small at first: the first chunks teach the decoder the keys
    while first is not None and start <= last:
        found = _fetch(db, query, [start, start + span - 1, *arguments], limited=span > 1)
        if found is None:
            span = max(span // 8, 1)
            continue
        count, payloads, *fields = found
        start += span
        if count:
            progress = min((start - first) / (last - first + 1), 1.0)
            named = {name: data or b"" for name, data in zip(table.structure, fields, strict=True)}
            yield Chunk(count, payloads or b"", named, progress)
        fitting = span * _CHUNK_BYTES // max(len(payloads or b""), 1)
        span = max(min(span * 8, fitting, _MAX_CHUNK_ROWS), 1)


def _fetch(db: sqlite3.Connection, query: str, arguments: list[Any], limited: bool) -> Any:
    """The query's one row, or None if the rows have suddenly become much larger."""
    usual = db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_CHUNK_BYTES if limited else -1)
    try:
        return db.execute(query, arguments).fetchone()
    except sqlite3.DataError:
        if not limited:
            raise
        return None
    finally:
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, usual)
