"""Inserts many rows with one statement.

executemany would retake the GIL for each row, and wait up to 5 ms for it beside a busy training
loop. Short batches are padded, so that few sizes are compiled.
"""

import sqlite3
from collections.abc import Sequence
from functools import cache
from typing import Any

_STATEMENT_SIZES = (8, 128, 1024, 8000)
_MAX_VALUES = 32_000  # in a statement. SQLite takes 32,766, or 999 before version 3.32


@cache
def _statement(head: str, width: int, size: int) -> str:
    row = f"({','.join('?' * width)})"
    return f"{head} FROM (VALUES {','.join([row] * size)}) LIMIT ?"


def insert_columns(
    db: sqlite3.Connection,
    head: str,
    shared: Sequence[Any],
    columns: Sequence[Sequence[Any]],
    most: int = _STATEMENT_SIZES[-1],
) -> int:
    """Run `head`, an INSERT ... SELECT of `shared` and column1, column2... Returns rows added."""
    width, added = len(columns), 0
    room = min(db.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) - len(shared) - 1, _MAX_VALUES)
    most = min(most, room // width)
    sizes = [*(size for size in _STATEMENT_SIZES if size < most), most]
    for start in range(0, len(columns[0]), sizes[-1]):
        count = min(len(columns[0]) - start, sizes[-1])
        size = next(size for size in sizes if size >= count)
        values: list[object] = [0] * (width * size)
        for offset, column in enumerate(columns):
            values[offset : width * count : width] = column[start : start + count]
        added += db.execute(_statement(head, width, size), [*shared, *values, count]).rowcount
    return added
