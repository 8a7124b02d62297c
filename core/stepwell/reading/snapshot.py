"""What an exporter reads: a project as it stood at one moment."""

import sqlite3
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from stepwell.errors import not_found
from stepwell.reading.runs import StoredRun
from stepwell.store.schema import TABLES

if TYPE_CHECKING:
    import pyarrow as pa

OnProgress = Callable[[str, float], None]


class ProjectSnapshot:
    """Rows that are committed while it is open do not appear in it."""

    def __init__(
        self, name: str, db: sqlite3.Connection, runs: list[StoredRun], on_progress: OnProgress
    ) -> None:
        self.name = name
        self.runs = runs
        self._db = db
        self._on_progress = on_progress

    def table(self, name: str) -> "pa.RecordBatchReader":
        """Every row of a table, in batches. Metrics and configs get one column per key."""
        import pyarrow as pa

        from stepwell.reading.columns import decoder, plain, scan, wide

        if name not in TABLES:
            raise not_found("table", name, TABLES)
        if table := scan.JSON_TABLES.get(name):
            blocks = decoder.read_blocks(self._db, table)
            return wide.wide_reader(table, blocks, partial(self._on_progress, name))
        declared = {row[1]: row[2] for row in self._db.execute(f"PRAGMA table_info({name})")}
        types = {
            c: pa.int64() if kind == "INTEGER" else pa.string() for c, kind in declared.items()
        }
        columns = ", ".join("NULL" if column == "space_id" else f'"{column}"' for column in types)
        rows = self._db.execute(f"SELECT {columns} FROM {name}")
        return plain.declared_reader(pa.schema(types), rows)
