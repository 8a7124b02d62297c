"""Rewrites a database without its free pages. Live runs' rows wait in their journals meanwhile."""

import os
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing

from stepwell.features.traces import storing
from stepwell.kernel.errors import StoreError
from stepwell.kernel.storage import database
from stepwell.kernel.storage.flushing import flush_file
from stepwell.kernel.storage.fork_safety import using_sqlite
from stepwell.kernel.storage.location import Location

_WORTHWHILE = 0.01  # the share of a file that must be free for a rewrite to pay
_READER_WAIT_MS = 5000


def spare_bytes(location: Location) -> int:
    """About what `compact` would free."""
    with database.reading(location) as db:
        free, pages, page_size = (
            db.execute(f"PRAGMA main.{name}").fetchone()[0]
            for name in ("freelist_count", "page_count", "page_size")
        )
        is_due = free > pages * _WORTHWHILE or storing.index_is_stale(db)
    return max(free, 1) * page_size if is_due else 0


def compact(location: Location) -> int:
    """Returns the bytes freed."""
    if not spare_bytes(location):
        return 0
    before = database.size_on_disk(location)
    with database.writing(location) as target:
        target.expect_large_statements()
        with target.transaction() as db:
            storing.drop_deleted_from_index(db)
        target.db.execute("PRAGMA cache_spill = ON")
        try:
            if location.on_network:
                _replace_with_compact_copy(location, target.db, target.confirm_lock)
            else:
                _vacuum(target.db)
        except (sqlite3.OperationalError, OSError) as error:
            code = getattr(error, "sqlite_errorname", "SQLITE_IOERR")
            if not code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise
            raise StoreError(
                f"Cannot compact {location.database}, which is unchanged: {error}. It needs room "
                "for one copy beside it, and for one in SQLITE_TMPDIR."
            ) from error
        return max(before - database.size_on_disk(location), 0)


def _vacuum(db: sqlite3.Connection) -> None:
    # The file shrinks at the checkpoint. A slow reader only puts that off until a later one.
    db.executescript(
        f"VACUUM; PRAGMA busy_timeout = {_READER_WAIT_MS}; PRAGMA wal_checkpoint(TRUNCATE)"
    )


def _replace_with_compact_copy(
    location: Location, db: sqlite3.Connection, confirm_lease: Callable[[], None]
) -> None:
    """The copy lies in the lease, so whoever evicts us removes it, and it cannot replace theirs."""
    copy = location.lease / f"compact-{os.urandom(8).hex()}"
    db.close()  # Windows replaces no open file
    try:
        copy.touch()
        confirm_lease()
        shutil.copy(location.database, copy)  # SQLite has VACUUM INTO only from 3.27
        uri = database.sqlite_uri(copy) + "?mode=rw&nolock=1"
        with using_sqlite(), closing(sqlite3.connect(uri, uri=True)) as own:
            own.executescript("PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE; VACUUM")
        flush_file(copy)
        confirm_lease()
        copy.replace(location.database)
    finally:
        copy.unlink(missing_ok=True)
