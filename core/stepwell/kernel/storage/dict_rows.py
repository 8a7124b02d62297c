"""Reads rows as dicts, for tables to which other programs' files may add or lack a column."""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any


def named_rows(
    db: sqlite3.Connection, query: str, values: Sequence[Any] | Mapping[str, Any] = ()
) -> list[dict[str, Any]]:
    cursor = db.execute(query, values)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor]
