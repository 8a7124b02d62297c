"""Opens a project's database.

A connection lives for one piece of work. So none crosses a fork, a file that is replaced is
noticed, and on a network file system the database is open only under the lock.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from stepwell.kernel.errors import BusyError, FormatError, StoreError
from stepwell.kernel.storage import fencing, fork_safety, lease, locks, schema
from stepwell.kernel.storage.location import Location, share_with_group

# Longer than a lease, so that one wait outlasts a holder that died.
LOCK_TIMEOUT = 4 * lease.LEASE_SECONDS
# Short, because a fork waits for open connections. The writer tries again later.
_WRITE_BUSY_TIMEOUT = 0.25
_last_written: list[object] = []  # the file as this process left it, whose format needs no look


class WritableDatabase:
    """A connection that holds the project's lock."""

    def __init__(
        self, location: Location, db: sqlite3.Connection, confirm_lock: Callable[[], None]
    ) -> None:
        self.location = location
        self.db = db
        self.confirm_lock = confirm_lock

    def expect_large_statements(self) -> None:
        """What it takes to undo one would otherwise be held in memory."""
        self.db.execute("PRAGMA temp_store = FILE")

    @contextmanager
    def transaction(self, script: str = "") -> Iterator[sqlite3.Connection]:
        """A transaction that begins with `script`."""
        self.confirm_lock()
        with self.db:
            self.db.executescript(f"BEGIN IMMEDIATE; {script}")
            yield self.db
            self.confirm_lock()
        self.confirm_lock()  # if it was lost meanwhile, the commit went to a discarded file


@contextmanager
def writing(
    location: Location, timeout: float = LOCK_TIMEOUT, outwait_stall: bool = True
) -> Iterator[WritableDatabase]:
    """Open the database for writing, creating it if need be. A commit is synced to disk."""
    with (
        _store_errors(location),
        project_lock(location, timeout, to_write=True, outwait_stall=outwait_stall) as confirm,
        _connect_for_writing(location, _writable_file(location)) as db,
    ):
        database = WritableDatabase(location, db, confirm)
        version = schema.stored_format(db)
        mode = "DELETE" if location.on_network else "WAL"
        db.executescript(
            f"PRAGMA page_size = 16384; PRAGMA journal_mode = {mode}; PRAGMA synchronous = FULL"
        )
        if version < schema.FORMAT_VERSION:
            with database.transaction(schema.creation_script(db)):
                if version == 1:
                    from stepwell.kernel.state import format1

                    format1.upgrade_database(db, location)
        yield database
    _last_written[:] = [_state_of(location.database)]


def _state_of(file: Path) -> tuple[Path, int, int] | None:
    with suppress(OSError):
        return file, (status := file.stat()).st_ino, status.st_mtime_ns
    return None


@contextmanager
def reading(
    location: Location, timeout: float = LOCK_TIMEOUT, as_stored: bool = False
) -> Iterator[sqlite3.Connection]:
    """One consistent, read-only snapshot. Unless `as_stored`, every table of ours seems present."""
    with _store_errors(location), ExitStack() as stack:
        db = stack.enter_context(_connect(_snapshot_uri(location, stack, timeout), timeout))
        db.execute("BEGIN")
        version = schema.stored_format(db)
        is_foreign = as_stored and version == 0 and schema.columns_of(db, "metrics")
        if version < schema.FORMAT_VERSION and not is_foreign:
            schema.present_as_current(db)
        yield db


@contextmanager
def project_lock(
    location: Location, timeout: float, to_write: bool, outwait_stall: bool = True
) -> Iterator[Callable[[], None]]:
    """Hold the project. Gives a function that raises if the hold was lost."""
    if not location.on_network:
        with locks.file_lock(location, timeout, outwait_stall=outwait_stall):
            yield lambda: None
        return
    with lease.hold_lease(location.lease, timeout, to_write) as confirm:

        def recover(copy: Path) -> None:
            with _connect_for_writing(location, copy) as db:
                schema.stored_format(db)
            confirm()

        if (mark := lease.eviction_mark(location.lease)).exists():
            fencing.replace_with_copy(location.database, recover)
            mark.unlink()
        yield confirm


def size_on_disk(location: Location) -> int:
    total = 0
    for file in location.database_files:
        with suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


def refuse_newer_format(location: Location) -> None:
    try:
        if _state_of(location.database) not in (None, *_last_written):
            with reading(location, timeout=0.1, as_stored=True):
                pass
    except FormatError:
        raise
    except (StoreError, OSError):
        pass  # the writer thread waits for a locked database and reports a damaged one


def upgrade(location: Location) -> None:
    """Bring a file in an older format of ours up to date. Reading alone leaves it as it is."""
    with reading(location) as db:
        is_old = 0 < schema.stored_format(db) < schema.FORMAT_VERSION
    if is_old:
        with writing(location):
            pass


def sqlite_uri(file: Path) -> str:
    """Name a file for SQLite, which takes a Windows share's server only as part of the path."""
    uri = file.as_uri()
    return uri if uri.startswith("file:///") else uri.replace("file://", "file:////", 1)


def _writable_file(location: Location) -> Path:
    """The database, made by us: SQLite would ignore the umask and the folder's group."""
    if not location.database.exists():
        location.database.touch()
    share_with_group(location.database)
    if not os.access(location.database, os.W_OK):  # our -wal and -shm would lock its owner out
        raise StoreError(f"Cannot write to {location.database}. Its owner can allow that.")
    return location.database


def _snapshot_uri(location: Location, stack: ExitStack, timeout: float) -> str:
    if not location.database.exists():  # the first run has not committed yet
        return "file::memory:"
    uri = sqlite_uri(location.database) + "?mode=ro"
    if not location.writable:
        if location.on_network and not _in_wal_mode(location):
            return uri  # the lease cannot be taken, which leaves SQLite's own locks
        stack.enter_context(locks.read_only_lock(location, timeout))
    elif location.on_network or _has_file(location, "-journal") or _disk_is_full(location):
        try:
            stack.enter_context(project_lock(location, timeout, to_write=False))
        except OSError:  # over quota, say: no room for a lease, nor for anyone's commit
            return uri
        if _has_file(location, "-journal") or _has_file(location, "-wal"):
            with _connect_for_writing(location) as db:  # recovers from a writer's death
                schema.stored_format(db)
    else:
        return uri
    # No writer can start, so SQLite needs neither locks nor a shared-memory file.
    unsettled = _has_file(location, "-wal") or _has_file(location, "-journal")
    return uri if unsettled else uri + "&immutable=1"


@contextmanager
def _connect_for_writing(
    location: Location, file: Path | None = None
) -> Iterator[sqlite3.Connection]:
    uri = sqlite_uri(file or location.database)
    if location.on_network and not locks.supports_sqlite_locks(location):
        uri += "?vfs=unix-none"
    with _connect(uri, _WRITE_BUSY_TIMEOUT) as db:
        db.execute("PRAGMA temp_store = MEMORY")  # /tmp may be full, or tiny
        db.execute("PRAGMA fullfsync = ON")  # macOS's fsync stops at the drive's cache
        if location.on_network:
            # A file that arrives in WAL mode is then read without shared memory.
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            # Nothing reaches the file before the lease is confirmed for the commit.
            db.execute("PRAGMA cache_spill = OFF")
        yield db


@contextmanager
def _connect(uri: str, timeout: float) -> Iterator[sqlite3.Connection]:
    with fork_safety.using_sqlite():
        db = sqlite3.connect(
            uri, timeout=timeout, uri=True, isolation_level=None, check_same_thread=False
        )
        with closing(db):
            db.execute("PRAGMA mmap_size = 0")
            yield db


def _has_file(location: Location, suffix: str) -> bool:
    try:
        return Path(f"{location.database}{suffix}").stat().st_size > 0
    except FileNotFoundError:
        return False


def _in_wal_mode(location: Location) -> bool:
    with location.database.open("rb") as file:
        return file.read(19)[18:] == b"\x02"


def _disk_is_full(location: Location) -> bool:
    import psutil

    return psutil.disk_usage(str(location.folder)).free < 1 << 20


@contextmanager
def _store_errors(location: Location) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        path = location.database
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_PROTOCOL")):
            raise BusyError(f"Another program has locked {path}. Try again later.") from error
        raise StoreError(f"Cannot use {path}: {error}. Run `stepwell doctor`.") from error
