"""Reads what format 1 stored: its databases and its journals."""

import sqlite3
from typing import Any

from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.model import Attempt, microseconds
from stepwell.kernel.records.stream import ALERTS, ATTEMPT, CHANGE, SYSTEM_METRICS, Change, Records
from stepwell.kernel.state.apply import enqueue
from stepwell.kernel.state.registry import Target
from stepwell.kernel.state.sections import CONFIG, LABELS, SUMMARY, TAGS
from stepwell.kernel.state.stored_state import stored_state
from stepwell.kernel.storage.location import Location
from stepwell.kernel.storage.schema import TABLES

_RENAMED = {"s": SYSTEM_METRICS, "a": ALERTS, "f": "artifact", "w": "saved_files"}
_SECTIONS = {"c": CONFIG, "u": SUMMARY, "n": LABELS, "t": TAGS}


def upgrade_database(db: sqlite3.Connection, location: Location) -> None:
    """Finish the upgrade, once the new tables and columns are there."""
    db.create_function("microseconds", 1, lambda time: microseconds(time) if time else 0)
    # A config or summary is as new as the run's last sign of life.
    for section, table in ((CONFIG, "configs"), (SUMMARY, "stepwell_runs")):
        db.execute(
            f"""INSERT INTO stepwell_sections SELECT run_id, '{section}', NULL,
            json_array(json_array(
                (SELECT microseconds(max(heartbeat_at)) + 1 FROM stepwell_attempts
                    WHERE run_id = run.run_id), '',
                json((SELECT json_group_array(key) FROM json_each(CAST({section} AS TEXT))))))
            FROM {table} run WHERE {section} != '{{}}' AND json_valid(CAST({section} AS TEXT))
                AND run_id IN (SELECT run_id FROM stepwell_attempts)"""
        )
    query = "SELECT run_id, space_id FROM stepwell_destinations WHERE revision > sent_revision"
    for run_id, destination in db.execute(query).fetchall():
        for records in list(stored_state(db, run_id)):
            enqueue(Target(db, location, run_id, "", destination), records)
    for statement in (
        """INSERT INTO stepwell_outbox (space_id, run_id, kind, log_id, step, timestamp, payload)
        SELECT space_id, run_id, 'artifact', log_id, 0, timestamp, record
        FROM stepwell_pending_artifacts ORDER BY id""",
        """UPDATE stepwell_attempts SET heard_at = (SELECT nullif(heard_at, '')
        FROM stepwell_contacts WHERE attempt_id = stepwell_attempts.attempt_id)""",
        "DROP TABLE stepwell_pending_artifacts",
        "DROP TABLE stepwell_contacts",
        "ALTER TABLE stepwell_destinations RENAME TO format1",
        f"CREATE TABLE stepwell_destinations ({TABLES['stepwell_destinations']})",
        "INSERT INTO stepwell_destinations SELECT run_id, space_id, refusal FROM format1",
        "DROP TABLE format1",
    ):
        db.execute(statement)


def upgrade_journal(attempt: Attempt, records: Records) -> Records:
    if records.kind not in (*_SECTIONS, "p", "e", "w"):
        return records._replace(kind=_RENAMED.get(records.kind, records.kind))
    payloads = [
        dump(_payload(attempt, records.kind, time, parse(payload)))
        for time, payload in zip(records.timestamps, records.payloads, strict=True)
    ]
    kind = CHANGE if records.kind in _SECTIONS else _RENAMED.get(records.kind, ATTEMPT)
    return records._replace(kind=kind, payloads=payloads)


def _payload(attempt: Attempt, letter: str, time: str, old: Any) -> Any:
    if letter == "w":
        return {"names": old}
    if letter == "e":
        return {"id": attempt.id, "finished_at": time, **old}
    if letter == "p":
        return {"id": attempt.id, "provenance": old[0]}
    values, unset = ({"name": old}, []) if letter == "n" else old
    values = dict.fromkeys(values, True) if letter == "t" else values
    return Change(section=_SECTIONS[letter], set=values, unset=unset, clock=microseconds(time))
