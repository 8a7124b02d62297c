"""Fetches a table in chunks, each column as one string, so that Python never touches a row."""

import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stepwell.reading.runs import StoredRun, run_condition

# JSON whitespace that no writer of JSON produces.
PAYLOAD_SEPARATOR = b"\r\t\n"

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


class Field(NamedTuple):
    """A column of text, laid out as Arrow lays it out."""

    offsets: NDArray[np.int32]
    data: bytes


class Chunk(NamedTuple):
    rows: int
    payloads: bytes
    fields: dict[str, Field]
    progress: float  # the share of the scan that is done


def scan(db: sqlite3.Connection, table: JsonTable, run: StoredRun | None) -> Iterator[Chunk]:
    """The rows of a run, or all rows, in the order in which they were stored."""
    condition, arguments = run_condition(run)
    first, last = (
        db.execute(f"SELECT {end}(id) FROM {table.name} WHERE {condition}", arguments).fetchone()[0]
        for end in ("min", "max")
    )
    start, span = first, 256  # small at first: the first chunks teach the decoder the keys
    while first is not None and start <= last:
        bounds = [start, start + span - 1, *arguments]
        found = _payloads(db, table, condition, bounds, limited=span > 1)
        if found is None:
            span = max(span // 8, 1)
            continue
        count, payloads = found
        start += span
        if count:
            progress = min((start - first) / (last - first + 1), 1.0)
            yield Chunk(count, payloads, _fields(db, table, condition, bounds, count), progress)
        fitting = span * _CHUNK_BYTES // max(len(payloads), 1)
        span = max(min(span * 8, fitting, _MAX_CHUNK_ROWS), 1)


def _payloads(
    db: sqlite3.Connection, table: JsonTable, condition: str, bounds: list[Any], limited: bool
) -> Any:
    """Their count and text, or None if the rows have suddenly become much larger."""
    joined = _joined(table.payload, f"'{PAYLOAD_SEPARATOR.decode()}'")
    usual = db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_CHUNK_BYTES if limited else -1)
    try:
        return _select(db, table, ["count(*)", joined], condition, bounds)
    except sqlite3.DataError:
        if not limited:
            raise
        return None
    finally:
        db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, usual)


def _fields(
    db: sqlite3.Connection, table: JsonTable, condition: str, bounds: list[Any], count: int
) -> dict[str, Field]:
    # A query of their own, with the default separator, takes half the time of any other way.
    texts = _select(db, table, [_joined(name) for name in table.structure], condition, bounds)
    fields = {}
    for name, text in zip(table.structure, texts, strict=True):
        fields[name] = field = _split(text, b",")
        if len(field.offsets) != count + 1:  # the text has commas, but UTF-8 never has this byte
            joined = _joined(name, "CAST(x'ff' AS TEXT)")
            fields[name] = _split(_select(db, table, [joined], condition, bounds)[0], b"\xff")
    return fields


def _split(text: bytes, separator: bytes) -> Field:
    places = np.flatnonzero(np.frombuffer(text, np.uint8) == separator[0])
    offsets = np.concatenate([[0], places - np.arange(len(places)), [len(text) - len(places)]])
    return Field(offsets.astype(np.int32), text.replace(separator, b""))


def _joined(column: str, *separator: str) -> str:
    value = "ifnull(log_id, '')" if column == "log_id" else column  # group_concat skips NULL
    return f"ifnull(CAST(group_concat({', '.join([value, *separator])}) AS BLOB), x'')"


def _select(
    db: sqlite3.Connection, table: JsonTable, columns: list[str], condition: str, bounds: list[Any]
) -> Any:
    # The unary plus keeps SQLite on the primary key, and so in order.
    query = f"""SELECT {", ".join(columns)} FROM {table.name}
        WHERE id BETWEEN ? AND ? AND {condition.replace("run_", "+run_")}"""
    return db.execute(query, bounds).fetchone()
