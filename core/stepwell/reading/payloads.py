"""Rows of a table as dicts, with their JSON parsed."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stepwell.kernel.errors import StoreError
from stepwell.kernel.records.decoding import leaves, parse
from stepwell.kernel.storage.schema import JSON_COLUMNS

LEFT_OUT = "stepwell-left-out:"  # starts the text that the cache holds in place of a table's rows


def parsed_rows(
    table: str, columns: Iterable[str], rows: Iterable[Sequence[Any]]
) -> Iterator[dict[str, Any]]:
    names = list(columns)
    encoded = [name for name in JSON_COLUMNS.get(table, ()) if name in names]
    for values in rows:
        row = dict(zip(names, values, strict=True))
        try:
            for name in encoded:
                row[name] = row[name] and parsed_json(row[name])
        except ValueError:
            raise StoreError(
                f"The row of {table} with id {values[0]} does not hold JSON. "
                "Repair or delete it with a SQLite client."
            ) from None
        yield row


def logged_in(db: sqlite3.Connection, table: str, row_id: int) -> dict[str, Any]:
    """Give one row's values by address. A row that is gone has none."""
    rows = db.execute(f"SELECT id, CAST(metrics AS BLOB) FROM {table} WHERE id = ?", [row_id])
    found = parsed_rows(table, ("id", "metrics"), rows)
    return {key: value for row in found for key, value in leaves(row["metrics"])}


def parsed_json(payload: str | bytes) -> Any:
    try:
        return parse(payload.encode() if isinstance(payload, str) else payload)
    except ValueError:  # another program may have written a bare NaN
        return json.loads(payload, parse_constant=str)
