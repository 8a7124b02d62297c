"""Finds which runs have something waiting, and makes stored runs wait for a server."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence

from stepwell.features.media.records import queue_saved_files
from stepwell.kernel.state import registry, rows
from stepwell.kernel.state.apply import direct_to_server, enqueue
from stepwell.kernel.state.registry import Target
from stepwell.kernel.state.runs import StoredRun, run_condition
from stepwell.kernel.state.stored_state import stored_state
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location

_QUEUE_TABLES = ("pending_uploads", "stepwell_outbox")


def destinations_by_run(db: sqlite3.Connection) -> dict[str, list[str]]:
    sources = (f"{table} WHERE space_id IS NOT NULL" for table in (*rows.TABLES, *_QUEUE_TABLES))
    query = " UNION ".join(f"SELECT run_id, space_id FROM {source}" for source in sources)
    found = defaultdict(list)
    for run_id, destination in db.execute(query):
        found[run_id].append(destination)
    return found


def assign(
    location: Location, destination: str, runs: Sequence[StoredRun], with_saved_files: bool
) -> None:
    """Make all that the runs hold wait. What waited for another server goes to this one."""
    for run in runs:  # a transaction each, so that live runs get their turn
        with database.writing(location) as writable, writable.transaction() as db:
            target = Target(db, location, run.id, run.name, destination)
            _take_over(target)
            _mark_all(target, run)
            if with_saved_files and run is runs[-1]:
                queue_saved_files(target)


def _take_over(target: Target) -> None:
    for table in _QUEUE_TABLES:
        query = f"UPDATE {table} SET space_id = :destination WHERE run_id = :run_id"
        target.db.execute(query, target.waiting)
    target.db.execute("DELETE FROM stepwell_destinations WHERE run_id = ?", [target.run_id])
    direct_to_server(target)


def _mark_all(target: Target, run: StoredRun) -> None:
    db, (condition, arguments) = target.db, run_condition(run)
    for table in rows.TABLES:
        query = f"UPDATE {table} SET space_id = ? WHERE {condition}"
        db.execute(query, [target.destination, *arguments])
    for records in list(stored_state(db, run.id)):
        enqueue(target, records)
    db.execute(
        """INSERT INTO stepwell_outbox (space_id, run_id, kind, log_id, step, timestamp, payload)
        SELECT :destination, run_id, kind, log_id, step, timestamp, payload FROM stepwell_records
        WHERE run_id = :run_id ORDER BY id""",
        target.waiting,
    )
    for hook in registry.hooks(lambda feature: feature.on_resend):
        hook(target)
