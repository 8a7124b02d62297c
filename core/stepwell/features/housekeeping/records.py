"""Removes a run from the database, for good."""

import sqlite3
from collections.abc import Iterator

from stepwell.kernel.records.stream import Records
from stepwell.kernel.state import registry
from stepwell.kernel.state.attempts import DELETED
from stepwell.kernel.state.registry import Feature, Kind, Target
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.storage.schema import own_rows, quoted, tables_with

DELETION = "deletion"
_INDEXED_BY_NAME = ("metrics", "system_metrics", "alerts")


def _places(db: sqlite3.Connection) -> Iterator[tuple[str, str]]:
    """Yield each table that holds a part of a run, and the condition for that part."""
    for table in tables_with(db, "run_id"):
        if table != "stepwell_attempts":
            by_name = " AND run_name = :name" * (table in _INDEXED_BY_NAME)
            yield table, f"run_id = :id AND {own_rows(table)}{by_name}"


def stored_bytes(db: sqlite3.Connection, project: str, run: StoredRun) -> int:
    """Add up the values that deleting a run removes. Their indexes take more."""
    total, values = 0, {"id": run.id, "name": run.name, "project": project}
    for table, chosen in _places(db):
        columns = db.execute(f"SELECT * FROM {table} LIMIT 0").description
        sums = (f"total(length(CAST({quoted(name)} AS BLOB)))" for name, *_ in columns)
        query = f"SELECT {' + '.join(sums)} FROM {table} WHERE {chosen}"
        total += int(db.execute(query, values).fetchone()[0])
    return total


def _delete(target: Target, records: Records) -> None:
    db = target.db
    values = {"id": target.run_id, "project": target.location.project, "deleted": DELETED}
    for hook in registry.hooks(lambda feature: feature.on_delete):
        hook(target)
    for table, chosen in _places(db):
        db.execute(f"DELETE FROM {table} WHERE {chosen}", {**values, "name": target.run_name})
    # A run from Trackio or a text file has no attempt to remember it by.
    db.execute(
        """INSERT INTO stepwell_attempts (attempt_id, run_id, status, started_at, heartbeat_at)
        SELECT :deleted || ':' || :id, :id, :deleted, '', ''
        WHERE NOT EXISTS (SELECT 1 FROM stepwell_attempts WHERE run_id = :id)""",
        values,
    )
    # The attempts stay, emptied, so that a journal that turns up later is ignored.
    db.execute(
        """UPDATE stepwell_attempts SET status = :deleted, error = NULL, provenance = '{}'
        WHERE run_id = :id""",
        values,
    )


FEATURE = Feature([Kind(DELETION, store=_delete, queued=False)])  # it frees this disk only
