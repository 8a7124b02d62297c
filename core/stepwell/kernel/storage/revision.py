"""A random number that changes whenever a stored row is changed or removed, by any program.

A new name for its run is no such change.
"""

import sqlite3

_WATCHED = {
    "metrics": "id, run_id, timestamp, step, metrics, log_id",
    "system_metrics": "id, run_id, timestamp, metrics, log_id",
}
_TRIGGERS = {
    f"stepwell_{table}_{name}": event
    for table, columns in _WATCHED.items()
    for name, event in {
        "updated": f"AFTER UPDATE OF {columns} ON {table}",
        "deleted": f"AFTER DELETE ON {table}",
    }.items()
}

CREATION = [
    "CREATE TABLE IF NOT EXISTS stepwell_revision AS SELECT random() AS revision",
    *(f"DROP TRIGGER IF EXISTS {name}" for name in _TRIGGERS),
    *(
        f"""CREATE TRIGGER {name} {event}
        BEGIN UPDATE stepwell_revision SET revision = random(); END"""
        for name, event in _TRIGGERS.items()
    ),
]


def stored_revision(db: sqlite3.Connection) -> str | None:
    """None if the file lacks the triggers, as Trackio's files do."""
    present = {name for (name,) in db.execute("SELECT name FROM main.sqlite_master")}
    if not present >= {*_TRIGGERS, "stepwell_revision"}:
        return None
    # The schema's version shows if the triggers were taken away for a while.
    (schema_version,) = db.execute("PRAGMA main.schema_version").fetchone()
    row = db.execute("SELECT revision FROM stepwell_revision").fetchone()
    return f"{schema_version}:{row[0]}" if row else None
