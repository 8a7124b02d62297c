"""A Stepwell or Trackio database, with the journals, inbox, media and artifacts beside it."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import stepwell
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.projects import merging
from stepwell_integrations.importers.projects.inbox import Inbox
from stepwell_integrations.importers.projects.merging import Rows

_BATCH_BYTES = 8 << 20


def read(source: Path, intake: stepwell.Intake, source_project: str | None = None) -> None:
    inbox = Inbox(source if source.is_dir() else source.parent)
    files = {
        file.stem: file for file in finding.chosen_files("stepwell", source) if not file.is_dir()
    }
    if source.is_dir():
        files = {name: source / f"{name}.db" for name in inbox.projects()} | files
    file = files[merging.chosen_project(files, source_project, intake.project, source)]
    with intake.open_project(file) as db:
        merging.merge(_Database(db, file, inbox, intake), intake, file)


class _Database:
    def __init__(
        self, db: sqlite3.Connection, file: Path, inbox: Inbox, intake: stepwell.Intake
    ) -> None:
        self.media = merging.files_in(merging.inside(file.parent, "media", file.stem))
        self.blobs: Path | None = merging.inside(
            file.parent, "artifacts", file.stem, "blobs", "sha256"
        )
        self._db = db
        self._project = file.stem
        self._inbox = inbox
        self._progress = intake.progress

    def records(self, table: str) -> Iterator[dict[str, Any]]:
        names = [column[1] for column in self._db.execute(f"PRAGMA table_info({table})")]
        seen = set()
        for row in self._db.execute(f"SELECT * FROM {table}") if names else ():
            yield (record := dict(zip(names, row, strict=True)))
            seen.add(record.get("run_id"))
        for record in self._inbox.records(self._project, table):
            if table != "configs" or record["run_id"] not in seen:
                yield record

    def rows(self, table: str) -> Iterator[Rows]:
        (last_id,) = self._db.execute(f"SELECT max(id) FROM {table}").fetchone()
        cursor = self._db.execute(
            f"""SELECT id, run_id, run_name, {"step" if table == "metrics" else 0}, timestamp,
            CAST(metrics AS BLOB), log_id FROM {table} ORDER BY id"""
        )
        count = 8
        while batch := cursor.fetchmany(count):
            ids, *columns = zip(*batch, strict=True)
            yield (rows := Rows._make(columns))
            self._progress(table, ids[-1] / (last_id or 1))
            row_size = sum(map(len, filter(None, rows.metrics))) // len(batch) + 500
            count = min(count * 8, _BATCH_BYTES // row_size + 1)
        yield from self._inbox.rows(self._project, table)
