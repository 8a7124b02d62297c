"""Merges what is known about a run. What is here gives way only to a later state of itself."""

import sqlite3
from typing import Any

from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.model import Status
from stepwell.kernel.state.commit import DELETED
from stepwell.transfer import contacts

Fields = dict[str, Any]

_UNENDED = (Status.RUNNING, Status.CRASHED)


def stored_name(db: sqlite3.Connection, run_id: str) -> str | None:
    row = db.execute("SELECT run_name FROM configs WHERE run_id = ?", [run_id]).fetchone()
    return row[0] if row else None


def was_deleted(db: sqlite3.Connection, run: Fields) -> bool:
    """Unless it has an attempt that is new here, as a run started again under its old id has."""
    query = "SELECT attempt_id FROM stepwell_attempts WHERE run_id = ? AND status = ?"
    deleted = {attempt_id for (attempt_id,) in db.execute(query, [run["id"], DELETED])}
    if run["replace"]:  # a client that sends no attempts may have started it again
        deleted.discard(f"{DELETED}:{run['id']}")
    if not run["attempts"] and stored_name(db, run["id"]):  # more rows of such a run
        return False
    return bool(deleted) and deleted >= {attempt["id"] for attempt in run["attempts"]}


def merge_run(db: sqlite3.Connection, run: Fields) -> bool:
    """Returns whether the run is new."""
    fields = {**run, "tags": dump(run["tags"])}
    is_later = _is_later(db, run)
    is_new = db.execute(
        """INSERT OR IGNORE INTO configs (run_id, run_name, config, created_at)
        VALUES (:id, :name, '{}', :created_at)""",
        fields,
    ).rowcount
    db.execute(
        """INSERT OR IGNORE INTO stepwell_runs (run_id, run_group, tags, parent_id)
        VALUES (:id, :group, :tags, :parent_id)""",
        fields,
    )
    if run.get("revision") is not None and run["attempts"]:
        run, is_later = _as_reported(db, fields)
    elif run["replace"]:
        db.execute(
            """UPDATE stepwell_runs SET run_group = coalesce(:group, run_group),
            tags = iif(:tags = '[]', tags, :tags) WHERE run_id = :id""",
            fields,
        )
    for table, column in (("configs", "config"), ("stepwell_runs", "summary")):
        if run[column] is not None:
            _merge_document(db, table, column, run, is_later)
    for attempt in run["attempts"]:
        _merge_attempt(db, {**attempt, "run_id": run["id"]})
    return bool(is_new)


def _as_reported(db: sqlite3.Connection, run: Fields) -> tuple[Fields, bool]:
    """For a state that the run itself has sent: how to merge its documents, and if it is later."""
    query = "SELECT attempt_id, started_at FROM stepwell_attempts WHERE run_id = ? AND status != ?"
    here, last = dict(db.execute(query, [run["id"], DELETED])), run["attempts"][-1]
    is_current = max(here.values(), default="") <= last["started_at"]
    if is_current and last["id"] not in here:  # its rows or files may have come first
        db.execute(
            """UPDATE stepwell_runs SET run_group = coalesce(:group, run_group),
            tags = iif(:tags = '[]', tags, :tags), parent_id = coalesce(parent_id, :parent_id)
            WHERE run_id = :id""",
            run,
        )
        query = "UPDATE configs SET created_at = min(created_at, :created_at) WHERE run_id = :id"
        db.execute(query, run)
    if not contacts.note_contact(db, run):
        return {**run, "config": None, "summary": None}, False
    # A machine that took the run over need not know all that the earlier ones have set.
    knows_all = here.keys() <= {attempt["id"] for attempt in run["attempts"]}
    return {**run, "replace": knows_all}, is_current


def _is_later(db: sqlite3.Connection, run: Fields) -> bool:
    """Whether the run went on elsewhere, and was not resumed here."""
    query = """SELECT attempt_id, heartbeat_at FROM stepwell_attempts
        WHERE run_id = ? AND status != ?"""
    here = dict(db.execute(query, [run["id"], DELETED]))
    there = {attempt["id"]: attempt["heartbeat_at"] for attempt in run["attempts"]}
    return bool(here) and here.keys() <= there.keys() and max(there.values()) > max(here.values())


def _merge_document(
    db: sqlite3.Connection, table: str, column: str, run: Fields, is_later: bool
) -> None:
    query = f"SELECT CAST({column} AS BLOB) FROM {table} WHERE run_id = ?"
    stored = parse(db.execute(query, [run["id"]]).fetchone()[0])
    given = parse(run[column].encode())
    merged = given if run["replace"] else {**stored, **given, **({} if is_later else stored)}
    if merged != stored:
        db.execute(f"UPDATE {table} SET {column} = ? WHERE run_id = ?", [dump(merged), run["id"]])


def _merge_attempt(db: sqlite3.Connection, attempt: Fields) -> None:
    db.execute(
        f"""INSERT INTO stepwell_attempts (attempt_id, run_id, status, started_at, heartbeat_at,
            finished_at, from_step, error, provenance)
        VALUES (:id, :run_id, :status, :started_at, :heartbeat_at, :finished_at, :from_step,
            :error, :provenance)
        ON CONFLICT (attempt_id) DO UPDATE SET status = :status, finished_at = :finished_at,
            heartbeat_at = max(heartbeat_at, :heartbeat_at), error = :error,
            provenance = iif(:provenance = '{{}}', provenance, :provenance)
        WHERE run_id = :run_id AND (status = '{DELETED}' OR status IN (:running, :crashed) AND
            (:heartbeat_at > heartbeat_at OR :status NOT IN (:running, :crashed)))""",
        {**attempt, **{status.value: status.value for status in _UNENDED}},
    )
    for writer_id, mark in attempt["writers"].items():
        db.execute(
            """INSERT INTO stepwell_writers VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (writer_id) DO UPDATE
            SET segment = excluded.segment, line = excluded.line, byte = excluded.byte
            WHERE (excluded.segment, excluded.line) > (segment, line)""",
            [writer_id, attempt["id"], *mark],
        )
