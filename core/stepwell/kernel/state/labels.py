"""Changes a run's name and tags, in an open transaction."""

import sqlite3
from collections.abc import Collection, Iterable

from stepwell.kernel.records.decoding import decode, dump
from stepwell.kernel.storage.schema import own_rows, tables_with


def rename(db: sqlite3.Connection, project: str, run_id: str, name: str) -> None:
    """Media stays in its folder, since rows name it by its whole path."""
    values = {"id": run_id, "name": name, "project": project}
    for table in set(tables_with(db, "run_name")) & set(tables_with(db, "run_id")):
        chosen = f"run_id = :id AND {own_rows(table)}"
        db.execute(f"UPDATE {table} SET run_name = :name WHERE {chosen}", values)
    query = "UPDATE artifact_versions SET producer_run_name = :name WHERE producer_run_id = :id"
    db.execute(query, values)


def retag(db: sqlite3.Connection, run_id: str, add: Iterable[str], remove: Collection[str]) -> None:
    row = db.execute("SELECT tags FROM stepwell_runs WHERE run_id = ?", [run_id]).fetchone()
    tags = dict.fromkeys([*(decode(row[0]) if row else ()), *add])
    db.execute(
        """INSERT INTO stepwell_runs (run_id, tags) VALUES (?, ?)
        ON CONFLICT (run_id) DO UPDATE SET tags = excluded.tags""",
        [run_id, dump([tag for tag in tags if tag not in remove])],
    )
