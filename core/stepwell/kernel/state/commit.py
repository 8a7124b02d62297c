"""Applies a batch of journal records to the database, exactly once."""

import json
import sqlite3
from collections.abc import Callable, Iterable
from typing import Any

from stepwell.features.artifacts import tables
from stepwell.features.traces import storing
from stepwell.kernel.journal.format import SEQUENCE_FORMAT, Batch, Header, Position, Records
from stepwell.kernel.records.decoding import dump
from stepwell.kernel.records.model import Attempt, Kind, Status
from stepwell.kernel.state import labels, pending
from stepwell.kernel.storage.bulk import insert_columns
from stepwell.kernel.storage.location import Location

DELETED = "deleted"  # the status that a deleted run's attempts keep, so that replays skip them


def stored_position(db: sqlite3.Connection, writer_id: str) -> Position:
    """The writer's high-water mark."""
    query = "SELECT segment, line, byte FROM stepwell_writers WHERE writer_id = ?"
    return Position(*db.execute(query, [writer_id]).fetchone() or ())


def apply_batches(
    db: sqlite3.Connection, location: Location, header: Header, batches: Iterable[Batch]
) -> None:
    """Store the records beyond the writer's mark, and move the mark, in the open transaction."""
    mark = stored_position(db, header.writer_id)
    run_name = _register(db, header.attempt)
    marker = None
    if run_name is not None and (destination := header.attempt.destination):
        marker = pending.Marker(db, location, destination, header.attempt.run_id, run_name)
        if mark == Position():  # a new attempt, or a new writer of one
            marker.mark_state()
    latest = ""
    for records, end, *_ in batches:
        if end <= mark or not records.kinds:
            continue
        if records.sequences[0] < mark.sequence:
            records = records.where([sequence >= mark.sequence for sequence in records.sequences])
        if run_name is not None:
            for payload in records.of_kind(Kind.NAME).payloads[-1:]:
                run_name = str(json.loads(payload))
                labels.rename(db, location.project, header.attempt.run_id, run_name)
            _store(db, header, run_name, records)
        if marker:
            marker.mark_records(header, records)
        mark, latest = end, max([latest, *records.timestamps[-1:]])
    record_heartbeat(db, header.attempt.id, latest)
    db.execute(
        "REPLACE INTO stepwell_writers VALUES (?, ?, ?, ?, ?)",
        [header.writer_id, header.attempt.id, *mark],
    )


def record_heartbeat(db: sqlite3.Connection, attempt_id: str, time: str) -> None:
    query = "UPDATE stepwell_attempts SET heartbeat_at = max(heartbeat_at, ?) WHERE attempt_id = ?"
    db.execute(query, [time, attempt_id])


def record_crash(db: sqlite3.Connection, attempt: Attempt) -> None:
    query = "UPDATE stepwell_attempts SET status = ? WHERE attempt_id = ? AND status = ?"
    if db.execute(query, [Status.CRASHED.value, attempt.id, Status.RUNNING.value]).rowcount:
        pending.raise_revision(db, attempt.run_id)


def _register(db: sqlite3.Connection, attempt: Attempt) -> str | None:
    """Make sure that the attempt and its run are known. Returns the run's name, unless deleted."""
    query = "SELECT 1 FROM stepwell_attempts WHERE attempt_id = ?"
    if not db.execute(query, [attempt.id]).fetchone():
        _add_attempt(db, attempt)
    row = db.execute(
        """SELECT run_name FROM configs JOIN stepwell_attempts USING (run_id)
        WHERE attempt_id = ? AND status != ?""",
        [attempt.id, DELETED],
    ).fetchone()
    return row[0] if row else None


def _add_attempt(db: sqlite3.Connection, attempt: Attempt) -> None:
    fields = {**attempt._asdict(), "tags": dump(attempt.tags)}
    db.execute(
        """INSERT INTO stepwell_attempts
            (attempt_id, run_id, status, started_at, heartbeat_at, from_step)
        VALUES (:id, :run_id, 'running', :started_at, :started_at, :from_step)""",
        fields,
    )
    db.execute(
        """INSERT INTO stepwell_runs (run_id, run_group, tags, parent_id)
        VALUES (:run_id, :group, :tags, :parent_id)
        ON CONFLICT (run_id) DO UPDATE SET run_group = :group, tags = :tags""",
        fields,
    )
    db.execute(
        """INSERT OR IGNORE INTO configs (run_id, run_name, config, created_at)
        VALUES (:run_id, :run_name, '{}', :started_at)""",
        fields,
    )


def _store(db: sqlite3.Connection, header: Header, run_name: str, records: Records) -> None:
    attempt = header.attempt
    for kind in set(records.kinds):
        chosen = records.of_kind(kind)
        if kind == Kind.ROW:
            chosen = storing.move_out(db, header, run_name, chosen)
        if kind in _ROW_INSERTS:
            shared = [attempt.run_id, run_name, attempt.destination, f"{header.writer_id}-"]
            _insert_rows(db, kind, shared, chosen)
        elif kind in _DOCUMENTS:
            _patch_document(db, kind, attempt, chosen)
        elif kind == Kind.ARTIFACT:
            for time, payload in zip(chosen.timestamps, chosen.payloads, strict=True):
                tables.apply_record(db, attempt.run_id, run_name, time, json.loads(payload))
        elif kind == Kind.TAGS:
            for payload in chosen.payloads:
                labels.retag(db, attempt.run_id, *json.loads(payload))
        elif kind == Kind.END:
            ending = json.loads(chosen.payloads[-1])
            db.execute(
                """UPDATE stepwell_attempts SET status = ?, error = ?, finished_at = ?
                WHERE attempt_id = ?""",
                [ending["status"], ending["error"], chosen.timestamps[-1], attempt.id],
            )


# The columns of VALUES are the sequence number, step, timestamp and payload.
_ROW_INSERTS = {
    Kind.ROW: ("metrics", "log_id, step, metrics", "column2, column4"),
    Kind.SYSTEM: ("system_metrics", "log_id, metrics", "column4"),
    Kind.ALERT: (
        "alerts",
        "alert_id, title, text, level, step",
        ", ".join(f"json_extract(column4, '$.{f}')" for f in ("title", "text", "level", "step")),
    ),
}


def _insert_rows(db: sqlite3.Connection, kind: str, shared: list[Any], rows: Records) -> None:
    table, columns, values = _ROW_INSERTS[kind]
    head = f"""INSERT OR IGNORE INTO {table} (run_id, run_name, space_id, timestamp, {columns})
        SELECT ?, ?, ?, column3, ? || printf('{SEQUENCE_FORMAT}', column1), {values}"""
    insert_columns(db, head, shared, (rows.sequences, rows.steps, rows.timestamps, rows.payloads))


# Records that change a JSON object: its table, column, key column, and which key.
_DOCUMENTS: dict[str, tuple[str, str, str, Callable[[Attempt], str]]] = {
    Kind.CONFIG: ("configs", "config", "run_id", lambda attempt: attempt.run_id),
    Kind.SUMMARY: ("stepwell_runs", "summary", "run_id", lambda attempt: attempt.run_id),
    Kind.PROVENANCE: ("stepwell_attempts", "provenance", "attempt_id", lambda attempt: attempt.id),
}


def _patch_document(db: sqlite3.Connection, kind: str, attempt: Attempt, patches: Records) -> None:
    table, column, key_column, key_of = _DOCUMENTS[kind]
    key = key_of(attempt)
    row = db.execute(f"SELECT {column} FROM {table} WHERE {key_column} = ?", [key]).fetchone()
    stored = json.loads(row[0])
    document = patched(stored, patches)
    if key_column == "run_id" and _is_superseded(db, attempt):
        document.update(stored)  # a late replay only fills gaps
    db.execute(f"UPDATE {table} SET {column} = ? WHERE {key_column} = ?", [dump(document), key])


def patched(document: dict[str, Any], patches: Records) -> dict[str, Any]:
    document = dict(document)
    for payload in patches.payloads:
        changed, removed = json.loads(payload)
        document.update(changed)
        for name in removed:
            document.pop(name, None)
    return document


def _is_superseded(db: sqlite3.Connection, attempt: Attempt) -> bool:
    query = "SELECT 1 FROM stepwell_attempts WHERE run_id = ? AND started_at > ?"
    return bool(db.execute(query, [attempt.run_id, attempt.started_at]).fetchone())
