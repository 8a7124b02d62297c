"""A random number that changes whenever a stored row is changed or removed, by any program."""

import sqlite3

_WATCHED = {
    "metrics": "id, run_id, timestamp, run_name, step, metrics, log_id",
    "system_metrics": "id, run_id, timestamp, run_name, metrics, log_id",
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
    *(
        f"""CREATE TRIGGER IF NOT EXISTS {name} {event}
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
