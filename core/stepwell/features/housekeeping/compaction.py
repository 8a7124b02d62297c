"""Rewrites a database without its free pages. Live runs' rows wait in their journals meanwhile."""

import os
import shutil
import sqlite3
from collections.abc import Callable

from stepwell.features.traces import storing
from stepwell.kernel.errors import StoreError
from stepwell.kernel.storage import database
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
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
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
    try:
        copy.touch()
        confirm_lease()
        db.execute("VACUUM INTO ?", [str(copy)])
        shutil.copymode(location.database, copy)
        with copy.open("r+b") as file:
            os.fsync(file.fileno())
        confirm_lease()
        copy.replace(location.database)
    finally:
        copy.unlink(missing_ok=True)
