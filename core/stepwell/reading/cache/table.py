"""A table's rows as segments, brought up to date with one snapshot of the database."""

import os
import sqlite3
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stepwell.reading.cache import checked_files, manifest
from stepwell.reading.cache.manifest import Entry, Manifest

if TYPE_CHECKING:
    from stepwell.reading.cache.segments import Segments

# Threads that find the same rows missing take turns, so that only the first decodes them.
_refreshing: dict[Path, threading.Lock] = {}
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_refreshing.clear)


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
        self._revision = revision
        self._marks: dict[int, list[Any]] = {}
        with _refreshing.setdefault(self.folder, threading.Lock()):
            self.entries = self._refreshed(revision, report)

    @property
    def mark(self) -> list[Any]:
        """Stands for the rows so far, of which there must be some. It starts with the last id."""
        return self._mark_at(self.entries[-1].last)

    def continues(self, mark: list[Any]) -> bool:
        """Whether rows have at most been appended since `mark` was taken."""
        return self._revision is not None and self._mark_at(mark[0]) == mark

    def _mark_at(self, row_id: int) -> list[Any]:
        if row_id not in self._marks:
            later = manifest.count_after(self.db, self.name, row_id)
            rows = sum(entry.rows for entry in self.entries) - later
            anchor = manifest.anchor_of(self.db, self.name, row_id)
            self._marks[row_id] = [row_id, self._revision, anchor, rows]
        return self._marks[row_id]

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
            kept = {manifest.FILE, *(entry.name for entry in entries)}
            checked_files.tidy(self.folder, kept, {entry.name for entry in before.entries})
        return entries
