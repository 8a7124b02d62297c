"""Removes runs from the database, for good."""

import sqlite3
from collections.abc import Collection

from stepwell.features.artifacts import tables
from stepwell.features.traces import storing
from stepwell.kernel.records.decoding import dump
from stepwell.kernel.state.commit import DELETED
from stepwell.kernel.storage.schema import own_rows, tables_with

_CHOSEN = "run_id IN (SELECT value FROM json_each(:ids))"


def delete_runs(db: sqlite3.Connection, project: str, run_ids: Collection[str]) -> None:
    values = {"ids": dump(list(run_ids)), "project": project, "deleted": DELETED}
    for run_id in run_ids:
        storing.delete_of_run(db, run_id)
        tables.forget_producer(db, run_id)
    for table in tables_with(db, "run_id"):
        if table != "stepwell_attempts":
            db.execute(f"DELETE FROM {table} WHERE {_CHOSEN} AND {own_rows(table)}", values)
    # A run from Trackio or a text file has no attempt to remember it by.
    db.execute(
        """INSERT OR IGNORE INTO stepwell_attempts (attempt_id, run_id, status, started_at,
            heartbeat_at, provenance)
        SELECT :deleted || ':' || value, value, :deleted, '', '', '{}' FROM json_each(:ids)
        WHERE value NOT IN (SELECT run_id FROM stepwell_attempts)""",
        values,
    )
    # The attempts stay, emptied, so that a journal that turns up later is ignored.
    db.execute(
        f"""UPDATE stepwell_attempts SET status = :deleted, error = NULL, provenance = '{{}}'
        WHERE {_CHOSEN}""",
        values,
    )
