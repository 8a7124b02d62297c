"""Reads MLflow's SQLite store."""

import math
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import stepwell
from stepwell_integrations.importers.finding import sqlite_uri
from stepwell_integrations.importers.mlflow.stored import SYSTEM, Point, StoredRun


@contextmanager
def opened(file: Path) -> Iterator[list[StoredRun]]:
    """Give the store's runs, whose points can be read inside the block."""
    try:
        with closing(sqlite3.connect(f"{sqlite_uri(file)}?mode=ro", uri=True)) as db:
            yield list(_runs(db))
    except sqlite3.Error as error:
        raise stepwell.UsageError(f"Cannot read {file} as an MLflow store: {error}.") from error


def _runs(db: sqlite3.Connection) -> Iterator[StoredRun]:
    for fields in db.execute(
        """SELECT run_uuid, r.name, e.name, 'deleted' IN (r.lifecycle_stage, e.lifecycle_stage),
            status, coalesce(start_time, 0), end_time
        FROM runs r JOIN experiments e USING (experiment_id)"""
    ):
        tags, params = (
            dict(db.execute(f"SELECT key, value FROM {table} WHERE run_uuid = ?", fields[:1]))
            for table in ("tags", "params")
        )
        yield StoredRun._make([*fields, tags, params, partial(_points, db, fields[0])])


def _points(db: sqlite3.Connection, run_id: str, is_system: bool) -> Iterator[Point]:
    for time, step, key, value, is_nan in db.execute(
        f"""SELECT timestamp, step, key, value, is_nan FROM metrics
        WHERE run_uuid = ? AND (key GLOB '{SYSTEM}*') = ? ORDER BY timestamp, step, key""",
        [run_id, is_system],
    ):
        if abs(value) == sys.float_info.max:  # how it stores an infinity
            value *= math.inf
        yield time, step, key, math.nan if is_nan else value
