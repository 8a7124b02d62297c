"""Removes a run from the database, for good."""

import sqlite3
from collections.abc import Collection

from stepwell.kernel.records.stream import Records
from stepwell.kernel.state import registry
from stepwell.kernel.state.attempts import DELETED
from stepwell.kernel.state.registry import Target
from stepwell.kernel.storage.schema import own_rows, tables_with

_INDEXED_BY_NAME = ("metrics", "system_metrics", "alerts")


def store(target: Target, records: Records) -> None:
    db = target.db
    values = {"id": target.run_id, "project": target.location.project, "deleted": DELETED}
    for hook in registry.hooks(lambda feature: feature.on_delete):
        hook(target)
    for table in tables_with(db, "run_id"):
        if table != "stepwell_attempts":
            chosen = f"run_id = :id AND {own_rows(table)}"
            if table in _INDEXED_BY_NAME:
                chosen += " AND run_name = :name"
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


def was_deleted(
    db: sqlite3.Connection, run_id: str, attempt_ids: Collection[str], may_restart: bool
) -> bool:
    """Whether records that come with these attempts are for a run that was deleted here.

    An attempt that is new here starts the run again. So may a client that names no attempts.
    """
    query = "SELECT attempt_id FROM stepwell_attempts WHERE run_id = ? AND status = ?"
    deleted = {attempt_id for (attempt_id,) in db.execute(query, [run_id, DELETED])}
    if may_restart:
        deleted.discard(f"{DELETED}:{run_id}")
    if (
        not attempt_ids
        and db.execute("SELECT 1 FROM configs WHERE run_id = ?", [run_id]).fetchone()
    ):
        return False
    return bool(deleted) and deleted.issuperset(attempt_ids)
