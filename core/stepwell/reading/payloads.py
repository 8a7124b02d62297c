"""Rows of a table as dicts, with their JSON parsed."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stepwell.kernel.errors import StoreError
from stepwell.kernel.records.decoding import parse
from stepwell.kernel.storage.schema import JSON_COLUMNS


def parsed_rows(
    table: str, columns: Iterable[str], rows: Iterable[Sequence[Any]]
) -> Iterator[dict[str, Any]]:
    names = list(columns)
    encoded = [name for name in JSON_COLUMNS.get(table, ()) if name in names]
    for values in rows:
        row = dict(zip(names, values, strict=True))
        try:
            for name in encoded:
                row[name] = row[name] and _parsed(row[name])
        except ValueError:
            raise StoreError(
                f"The row of {table} with id {values[0]} does not hold JSON. "
                "Repair or delete it with a SQLite client."
            ) from None
        yield row


def _parsed(payload: str | bytes) -> Any:
    try:
        return parse(payload.encode() if isinstance(payload, str) else payload)
    except ValueError:  # another program may have written a bare NaN
        return json.loads(payload, parse_constant=str)
