"""Which segments hold a table's rows, and whether they still match the database.

docs/reading.md states the rule. A cache that is up to date is confirmed without importing Arrow.
"""

import os
import sqlite3
import zlib
from pathlib import Path
from typing import NamedTuple

from stepwell.kernel.storage.revision import stored_revision
from stepwell.reading.cache import checked_files

FILE = "manifest"

_SETTLED_SECONDS = 2.0  # within a tick of a coarse clock, a file can change and keep its times


class Entry(NamedTuple):
    """A segment: the rows with ids from `first` to `last`."""

    name: str  # of its file; includes a checksum of the rows as stored
    first: int
    last: int
    rows: int
    size: int  # of the rows' JSON
    anchor: int  # a checksum of the last row
    runs: list[str]
    values: int
    chunks: list[list[int]]  # the last id and the checksum of each piece in which it was read


class Manifest(NamedTuple):
    revision: str | None
    entries: list[Entry]

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        revision, entries = checked_files.load(folder / FILE) or (None, [])
        return cls(revision, [Entry(*entry) for entry in entries])

    def save(self, folder: Path) -> None:
        checked_files.save(folder / FILE, [self.revision, [*map(list, self.entries)]])


def revision_of(db: sqlite3.Connection, database: Path, opened_at: float) -> str | None:
    """Stays the same only while no row changes. None if there is no telling."""
    if revision := stored_revision(db):
        return revision
    try:
        main = database.stat()
        log = os.stat(wal) if os.path.exists(wal := f"{database}-wal") else None
    except OSError:
        return None
    written = (log.st_size, log.st_mtime) if log and log.st_size else (0, 0.0)
    if max(main.st_mtime, main.st_ctime, written[1]) > opened_at - _SETTLED_SECONDS:
        return None
    return repr((main.st_ino, main.st_size, main.st_mtime_ns, main.st_ctime_ns, written))


def anchor_of(db: sqlite3.Connection, table: str, row_id: int) -> int:
    """Tells a database from a copy of it that went on to get other rows."""
    query = f"""SELECT CAST(run_id || timestamp || ifnull(log_id, metrics) AS BLOB)
        FROM {table} WHERE id = ?"""
    row = db.execute(query, [row_id]).fetchone()
    return zlib.crc32(row[0] or b"") if row else -1


def count_after(db: sqlite3.Connection, table: str, row_id: int) -> int:
    return int(db.execute(f"SELECT count(*) FROM {table} WHERE id > ?", [row_id]).fetchone()[0])


def trusted_entries(
    db: sqlite3.Connection, table: str, manifest: Manifest, revision: str | None, last_id: int
) -> list[Entry]:
    """The segments that are known to be right without reading their rows again."""
    # Another reader, with a later snapshot, may have cached rows that this one cannot see.
    entries = [entry for entry in manifest.entries if entry.last <= last_id]
    if revision is None or revision != manifest.revision or not entries:
        return []
    end = entries[-1]
    if anchor_of(db, table, end.last) != end.anchor:
        return []
    if end.last < last_id:  # REPLACE removes a row without firing a trigger
        (total,) = db.execute(f"SELECT count(*) FROM {table}").fetchone()
        if total - count_after(db, table, end.last) != sum(entry.rows for entry in entries):
            return []
    return entries
