"""A table's rows as segments, brought up to date with one snapshot of the database."""

import sqlite3
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from stepwell.reading.cache import files, manifest
from stepwell.reading.cache.manifest import Entry, Manifest

if TYPE_CHECKING:
    from stepwell.reading.cache.segments import Segments

SUMMARIES = "summaries"


class CachedTable:
    def __init__(
        self,
        db: sqlite3.Connection,
        name: str,
        cache: Path,
        revision: str | None,
        report: Callable[[float], None],
    ) -> None:
        self.db = db
        self.name = name
        self.folder = cache / name
        self.entries = self._refreshed(revision, report)

    @cached_property
    def segments(self) -> "Segments":
        from stepwell.reading.cache.segments import Segments

        return Segments(self.db, self.name, self.folder)

    @cached_property
    def entries_by_run(self) -> dict[str, list[Entry]]:
        found: dict[str, list[Entry]] = {}
        for entry in self.entries:
            for run_id in entry.runs:
                found.setdefault(run_id, []).append(entry)
        return found

    def close(self) -> None:
        if "segments" in vars(self):
            self.segments.close()

    def _refreshed(self, revision: str | None, report: Callable[[float], None]) -> list[Entry]:
        before = Manifest.load(self.folder)
        (last_id,) = self.db.execute(f"SELECT max(id) FROM {self.name}").fetchone()
        if last_id is None:
            entries = []
        elif entries := manifest.trusted_entries(self.db, self.name, before, revision, last_id):
            if entries[-1].last == last_id:
                return entries
            entries = self.segments.extended(entries, last_id, report)
        else:
            entries = self.segments.verified(before.entries, last_id, report)
        if (entries or before.entries) and (after := Manifest(revision, entries)) != before:
            after.save(self.folder)
            kept = {manifest.FILE, SUMMARIES, *(entry.name for entry in entries)}
            files.tidy(self.folder, kept, {entry.name for entry in before.entries})
        return entries
