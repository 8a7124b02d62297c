"""Applies outside records so that no run is ever left in part, and no live writer waits for long.

Those that fit one short transaction get one. A longer series is first written to a file and
synced, then applied in turns. If that is cut short, whoever next opens the project finishes it.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from stepwell.features.artifacts.records import VERSIONS
from stepwell.kernel.errors import StoreError
from stepwell.kernel.records.stream import Records
from stepwell.kernel.state import sections
from stepwell.kernel.state.apply import apply
from stepwell.kernel.state.attempts import DELETED
from stepwell.kernel.state.registry import NO_RUN, Receipt, Target
from stepwell.kernel.storage import database
from stepwell.kernel.storage.fork_safety import PrivateFile
from stepwell.kernel.storage.location import DELIVERY_SUFFIXES, Location
from stepwell.kernel.storage.locks import try_lock
from stepwell.transfer import incoming_versions
from stepwell.transfer.archiving import marks

_READ_BUFFER = 4 << 20  # an item is a line of megabytes
_SUFFIX, _DRAFT_SUFFIX = DELIVERY_SUFFIXES
_DRAFT_LIFE = 3600
_LONGEST_TURN = 1.0
_GROWTH = 3  # from records to rows with their indexes, and the log that they pass through


class Addressee(NamedTuple):
    """Names the run that the records after it are for."""

    id: str
    name: str = ""
    created_at: str = ""
    attempt_ids: Sequence[str] = ()  # of the attempts among its records
    restore: bool = False  # even if the run was deleted here
    may_restart: bool = False  # its source names no attempts, and may have started it again
    is_live: bool = False  # the run itself has just sent them
    sources: Sequence[str] = ()  # what they were read from, to be remembered with the run


Item = Addressee | Records


def as_line(item: Item) -> bytes:
    return orjson.dumps(item._asdict(), option=orjson.OPT_APPEND_NEWLINE)


def from_line(line: bytes) -> Iterator[Item]:
    fields = orjson.loads(line)
    if type(fields) is list:
        from stepwell.transfer import format1

        yield from format1.upgrade_import(*fields)
    else:
        yield Records(**fields) if "kind" in fields else Addressee(**fields)


class _Recipient:
    """Applies items in order, over any number of transactions."""

    def __init__(self, location: Location, receipt: Receipt) -> None:
        self._location = location
        self._receipt = receipt
        self._target: Target | None = None

    def take(self, db: sqlite3.Connection, items: Iterable[Item]) -> None:
        if self._target:  # it may have been renamed or deleted between two transactions
            self._target.db = db
            self._refresh(self._target)
        for item in items:
            if isinstance(item, Addressee):
                self._begin(db, item)
            elif self._target:
                if item.kind == VERSIONS:
                    incoming_versions.prepare(self._target, item)
                apply(self._target, item)

    def _begin(self, db: sqlite3.Connection, run: Addressee) -> None:
        receipt = self._receipt
        self._target = Target(db, self._location, run.id, "", is_live=run.is_live, receipt=receipt)
        if run.id == NO_RUN:
            _remember_sources(db, run)
            return
        if is_refused(db, run, receipt):
            self._target = None
            return
        receipt.added["runs"] += sections.create_run(db, run.id, run.name, run.created_at)
        receipt.runs.append(run.id)
        _remember_sources(db, run)
        self._refresh(self._target)

    def _refresh(self, target: Target) -> None:
        query = "SELECT run_name FROM configs WHERE run_id = ?"
        if row := target.db.execute(query, [target.run_id]).fetchone():
            target.run_name = row[0]
        elif target.run_id != NO_RUN:
            self._target = None


def is_refused(db: sqlite3.Connection, run: Addressee, receipt: Receipt) -> bool:
    """Whether the run stays deleted. If so, the receipt is told."""
    if run.restore or not _was_deleted(db, run) or marks.is_archived(db, run.id):
        return False
    note = f"Skipped the run {run.name!r}, deleted here earlier. --restore brings it back."
    receipt.notes.append(note)
    return True


def _remember_sources(db: sqlite3.Connection, run: Addressee) -> None:
    query = "INSERT OR IGNORE INTO stepwell_received_records VALUES (?, ?)"
    db.executemany(query, [(source, run.id) for source in run.sources])


def _was_deleted(db: sqlite3.Connection, run: Addressee) -> bool:
    """Whether records that come with these attempts are for a run that was deleted here.

    An attempt that is new here starts the run again. So may a client that names no attempts.
    """
    query = "SELECT attempt_id FROM stepwell_attempts WHERE run_id = ? AND status = ?"
    deleted = {attempt_id for (attempt_id,) in db.execute(query, [run.id, DELETED])}
    if run.may_restart:
        deleted.discard(f"{DELETED}:{run.id}")
    if (
        not run.attempt_ids
        and db.execute("SELECT 1 FROM configs WHERE run_id = ?", [run.id]).fetchone()
    ):
        return False
    return bool(deleted) and deleted.issuperset(run.attempt_ids)


def deliver_at_once(location: Location, items: Iterable[Item], receipt: Receipt) -> None:
    with database.writing(location) as target, target.transaction() as db:
        _Recipient(location, receipt).take(db, items)


def deliver_in_turns(
    location: Location, lines: Iterable[bytes], receipt: Receipt, report: Callable[[float], None]
) -> None:
    """Deliver items that are given `as_line`."""
    path = location.journals / f"{os.urandom(8).hex()}{_SUFFIX}"
    draft = path.with_suffix(_DRAFT_SUFFIX)
    try:
        with draft.open("xb") as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        _check_room(location, draft.stat().st_size)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    with closing(PrivateFile(path, os.O_RDONLY)) as claim:
        _claim(claim)
        _store_file(location, path, receipt, report)
    path.unlink(missing_ok=True)


def _check_room(location: Location, size: int) -> None:
    """Once the first turn is stored, a full disk would leave the run in part."""
    import shutil

    needed, free = int(size * _GROWTH), shutil.disk_usage(location.folder).free
    if free < needed:
        raise StoreError(
            f"Storing this run needs {(needed - free >> 20) + 1:,} MB more free space in "
            f"{location.folder}. None of it was imported."
        )


def resume_deliveries(location: Location) -> None:
    """Where locks cannot be seen this may help a live import, which does no harm."""
    for name in location.deliveries():
        path = location.journals / name
        with suppress(FileNotFoundError):
            if name.endswith(_DRAFT_SUFFIX) and time.time() - path.stat().st_mtime > _DRAFT_LIFE:
                path.unlink()
            elif name.endswith(_SUFFIX):
                with closing(PrivateFile(path, os.O_RDONLY)) as claim:
                    if not _claim(claim):
                        continue
                    _store_file(location, path, Receipt(), lambda share: None)
                path.unlink()


def _claim(file: PrivateFile) -> bool:
    with suppress(OSError):
        return os.name == "nt" or try_lock(file.descriptor)  # on Windows a lock bars reading
    return True


def _store_file(
    location: Location, path: Path, receipt: Receipt, report: Callable[[float], None]
) -> None:
    recipient = _Recipient(location, receipt)
    with path.open("rb", _READ_BUFFER) as file:
        size = os.fstat(file.fileno()).st_size
        while file.tell() < size:
            with database.writing(location) as target, target.transaction() as db:
                recipient.take(db, _for_one_turn(file))
            report(file.tell() / size)
            time.sleep(0.025)  # others poll for the lock more often than this


def _for_one_turn(lines: Iterable[bytes]) -> Iterator[Item]:
    deadline = time.monotonic() + _LONGEST_TURN
    for line in lines:
        yield from from_line(line)
        if time.monotonic() > deadline:
            return
