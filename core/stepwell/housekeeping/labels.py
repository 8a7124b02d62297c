"""Changes a run's name and tags. A live run's later rows take the new name."""

import sqlite3
from collections.abc import Iterable
from typing import Any

from stepwell.errors import UsageError
from stepwell.housekeeping.runs import find_exactly
from stepwell.reading.source import Source
from stepwell.records.decoding import decode, dump
from stepwell.records.labels import checked_label, checked_tags
from stepwell.store import database
from stepwell.store.schema import own_rows, tables_with


def rename_run(source: Source, wanted: Any, name: str) -> None:
    """Media stays in its folder, since rows name it by its whole path."""
    if not (new_name := checked_label(name)) or new_name.isspace():
        raise UsageError("A run's name cannot be empty.")
    with source.open() as reading:
        run = find_exactly(reading, wanted)
        if any(new_name in (each.name, each.id) for each in reading.runs if each.id != run.id):
            raise UsageError(f"Another run is called {new_name!r}. Choose another name.")
    values = {"id": run.id, "name": new_name, "project": source.location.project}
    with database.writing(source.location) as target:
        target.expect_large_statements()
        with target.transaction() as db:
            _rename(db, values)


def _rename(db: sqlite3.Connection, values: dict[str, str]) -> None:
    for table in set(tables_with(db, "run_name")) & set(tables_with(db, "run_id")):
        chosen = f"run_id = :id AND {own_rows(table)}"
        db.execute(f"UPDATE {table} SET run_name = :name WHERE {chosen}", values)
    query = "UPDATE artifact_versions SET producer_run_name = :name WHERE producer_run_id = :id"
    db.execute(query, values)


def tag_runs(
    source: Source, wanted: Iterable[Any], add: Iterable[str], remove: Iterable[str]
) -> None:
    added, removed = checked_tags(add), checked_tags(remove)
    with source.open() as reading:
        runs = [find_exactly(reading, each) for each in wanted]
    with database.writing(source.location) as target, target.transaction() as db:
        for run in runs:
            row = db.execute("SELECT tags FROM stepwell_runs WHERE run_id = ?", [run.id]).fetchone()
            tags = dict.fromkeys([*(decode(row[0]) if row else ()), *added])
            db.execute(
                """INSERT INTO stepwell_runs (run_id, tags) VALUES (?, ?)
                ON CONFLICT (run_id) DO UPDATE SET tags = excluded.tags""",
                [run.id, dump([tag for tag in tags if tag not in removed])],
            )
            if not run.attempts:  # Trackio's may have no config, to which tags are joined
                db.execute(
                    """INSERT OR IGNORE INTO configs (run_id, run_name, config, created_at)
                    VALUES (?, ?, '{}', ?)""",
                    [run.id, run.name, run.created_at],
                )
