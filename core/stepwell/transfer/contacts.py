"""What a server has heard from runs that are going on elsewhere.

A request that timed out may still arrive, after later ones. It must then change nothing.
"""

import sqlite3
import time
from typing import Any

from stepwell.kernel.records.model import Status, timestamp

Fields = dict[str, Any]

SILENCE = 120.0  # seconds without a word, after which a run elsewhere counts as crashed


def heard_lately(db: sqlite3.Connection, attempt_id: str) -> bool:
    query = "SELECT 1 FROM stepwell_contacts WHERE attempt_id = ? AND heard_at > ?"
    return bool(db.execute(query, [attempt_id, timestamp(time.time() - SILENCE)]).fetchone())


def note_contact(db: sqlite3.Connection, run: Fields) -> bool:
    """Returns whether this state of the run's last attempt is later than any heard before."""
    *earlier, last = run["attempts"]
    fields = {**last, "run_id": run["id"], "revision": run["revision"]}
    known = db.execute(
        """SELECT revision, heartbeat_at FROM stepwell_contacts
        JOIN stepwell_attempts USING (attempt_id) WHERE attempt_id = :id""",
        fields,
    ).fetchone()
    is_news = not known or run["revision"] > known[0] or last["heartbeat_at"] > known[1]
    if is_news or run["revision"] == known[0]:
        db.execute(
            "REPLACE INTO stepwell_contacts VALUES (:id, :run_id, :revision, :heard_at)",
            {**fields, "heard_at": timestamp() if last["status"] == Status.RUNNING else ""},
        )
        if last["status"] == Status.CRASHED:  # which comes with no later heartbeat
            query = "UPDATE stepwell_attempts SET status = ? WHERE attempt_id = ? AND status = ?"
            db.execute(query, [Status.CRASHED.value, last["id"], Status.RUNNING.value])
    for attempt in earlier:
        if attempt["status"] != Status.RUNNING:
            query = "UPDATE stepwell_contacts SET heard_at = '' WHERE attempt_id = ?"
            db.execute(query, [attempt["id"]])
    return is_news


def is_first_arrival(db: sqlite3.Connection, run_id: str, log_id: str | None) -> bool:
    """For an artifact's record: a second time, it could move an alias back."""
    query = "INSERT OR IGNORE INTO stepwell_received_records VALUES (?, ?)"
    return log_id is None or bool(db.execute(query, [log_id, run_id]).rowcount)
