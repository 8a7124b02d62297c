"""Finds which runs have something waiting, and makes stored runs wait for a server."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from stepwell.features.artifacts.lookup import find_version
from stepwell.features.artifacts.manifests import LATEST
from stepwell.kernel.records.decoding import spell_floats
from stepwell.kernel.state.pending import MEDIA_FIELD, Marker
from stepwell.kernel.state.runs import StoredRun, run_condition
from stepwell.kernel.storage import database
from stepwell.kernel.storage.dict_rows import named_rows
from stepwell.kernel.storage.location import Location
from stepwell.transfer.waiting_rows import ROW_TABLES

_QUEUE_TABLES = ("pending_uploads", "stepwell_pending_artifacts")
_DOCUMENTS = {
    "metrics": "metrics",
    "system_metrics": "metrics",
    "traces": "'[' || messages || ',' || metadata || ',' || spans || ']'",
    "configs": "config",
    "stepwell_runs": "summary",
}


def destinations_by_run(db: sqlite3.Connection) -> dict[str, list[str]]:
    sources = [f"{table} WHERE space_id IS NOT NULL" for table in (*ROW_TABLES, *_QUEUE_TABLES)]
    sources.append("stepwell_destinations WHERE revision > sent_revision")
    query = " UNION ".join(f"SELECT run_id, space_id FROM {source}" for source in sources)
    found = defaultdict(list)
    for run_id, destination in db.execute(query):
        found[run_id].append(destination)
    return found


def assign(
    location: Location, destination: str, runs: Sequence[StoredRun], with_saved_files: bool
) -> None:
    for run in runs:  # a transaction each, so that live runs get their turn
        with database.writing(location) as target, target.transaction() as db:
            marker = Marker(db, location, destination, run.id, run.name)
            _take_over(marker)
            _mark_rows(marker, run)
            marker.mark_state()
            if with_saved_files and run is runs[-1]:
                marker.mark_saved_files()
    names = {run.id: run.name for run in runs}
    with database.writing(location) as target, target.transaction() as db:
        for link in _links(db):
            if (run_id := link["run_id"]) in names:
                _mark_link(Marker(db, location, destination, run_id, names[run_id]), link)


def _take_over(marker: Marker) -> None:
    """What waited for another server goes to this one instead."""
    db, keys = marker.db, [marker.destination, marker.run_id]
    for table in _QUEUE_TABLES:
        db.execute(f"UPDATE {table} SET space_id = ? WHERE run_id = ?", keys)
    query = "UPDATE stepwell_destinations SET sent_revision = revision WHERE run_id = ?"
    db.execute(query, keys[1:])


def _mark_rows(marker: Marker, run: StoredRun) -> None:
    db, (condition, arguments) = marker.db, run_condition(run)
    for table in (*ROW_TABLES, "traces"):
        query = f"UPDATE {table} SET space_id = ? WHERE {condition}"
        db.execute(query, [marker.destination, *arguments])
    for table, column in _DOCUMENTS.items():
        where, values = ("run_id = ?", [run.id]) if "_runs" in table else (condition, arguments)
        query = (
            f"SELECT CAST({column} AS TEXT) AS text FROM {table} WHERE {where} AND instr(text, ?)"
        )
        marker.mark_media(text for (text,) in db.execute(query, [*values, MEDIA_FIELD]).fetchall())


def _links(db: sqlite3.Connection) -> list[dict[str, Any]]:
    """In the order in which they came about, which gives the server the same `latest`."""
    return named_rows(
        db,
        """SELECT l.run_id, direction, l.created_at, name, manifest_digest AS digest
        FROM run_artifact_links l JOIN artifact_versions v ON v.id = artifact_version_id
        JOIN artifacts a ON a.id = artifact_id ORDER BY l.created_at, l.id""",
    )


def _mark_link(marker: Marker, link: dict[str, Any]) -> None:
    record = {name: link[name] for name in ("direction", "name", "digest")}
    if link["direction"] == "output":
        version = find_version(marker.db, f"{link['name']}:{link['digest']}")
        record |= {name: version[name] for name in ("type", "description", "manifest")}
        record["metadata"] = spell_floats(version["metadata"] or {})
        record["aliases"] = [alias for alias in version["aliases"] if alias != LATEST]
        record["overwrite"] = False
    # The same id each time, so that sending the run again moves no alias back.
    parts = [marker.run_id, link["direction"], link["name"], link["digest"]]
    marker.mark_artifact(":".join(parts + record.get("aliases", [])), link["created_at"], record)
