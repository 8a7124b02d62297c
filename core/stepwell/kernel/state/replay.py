"""Stores the journals that no live writer is draining."""

import sqlite3
import time
from contextlib import suppress

from stepwell.kernel.errors import BusyError, FormatError, StalledError
from stepwell.kernel.journal.format import Header
from stepwell.kernel.journal.found import FoundJournal, find_journals
from stepwell.kernel.journal.ownership import Liveness
from stepwell.kernel.notices import Warnings, notify
from stepwell.kernel.state import commit, registry
from stepwell.kernel.storage import database
from stepwell.kernel.storage.database import WritableDatabase
from stepwell.kernel.storage.lease import LEASE_SECONDS
from stepwell.kernel.storage.location import Location

DAMAGED_SUFFIX = ".damaged"
_WAIT = 5.0
_NETWORK_WAIT = 2 * LEASE_SECONDS  # the process that died may have held the lease
_MALFORMED = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError),
    *(sqlite3.IntegrityError, sqlite3.ProgrammingError),
)

_warnings = Warnings()


def abandoned_journals(location: Location, but: str = "") -> list[FoundJournal]:
    return [each for each in find_journals(location, but) if each.liveness is not Liveness.ALIVE]


def replay(location: Location) -> None:
    """Raises StoreError or OSError if the database cannot take the rows; they then stay put."""
    for hook in registry.hooks(lambda feature: feature.on_replay):
        hook(location)
    deadline = time.monotonic() + (_NETWORK_WAIT if location.on_network else _WAIT)
    while journals := abandoned_journals(location):
        try:
            left = max(deadline - time.monotonic(), 0)
            with database.writing(location, left, outwait_stall=False) as target:
                return replay_into(target, journals)
        except BusyError as error:
            if isinstance(error, StalledError) or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
    return None


def replay_into(target: WritableDatabase, journals: list[FoundJournal]) -> None:
    readable: list[tuple[FoundJournal, Header]] = []
    for journal in journals:
        try:
            header = journal.header()
        except FormatError as error:
            _warnings.once(journal.writer_id, str(error))
            continue
        except _MALFORMED as error:
            _leave(target, journal, error)
            continue
        if header:
            readable.append((journal, header))
        elif journal.liveness is Liveness.GONE:
            _remove(journal, damaged=_holding_records(journal))
    for journal, header in sorted(readable, key=lambda pair: str(pair[1].attempt.started_at)):
        try:
            _replay_journal(target, journal, header)
        except _MALFORMED as error:
            _leave(target, journal, error)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_ERROR":  # such as JSON that is none
                raise
            _leave(target, journal, error)


def _leave(target: WritableDatabase, journal: FoundJournal, error: Exception) -> None:
    """Pass over a journal whose records make no sense, so that it holds up no other."""
    files = target.location.journals / f"{journal.writer_id}.*"
    _warnings.once(journal.writer_id, f"Cannot store {files} ({error!r}). The files are kept.")


def _replay_journal(target: WritableDatabase, journal: FoundJournal, header: Header) -> None:
    damaged = set()
    for batch in journal.batches(commit.stored_position(target.db, journal.writer_id)):
        with target.transaction() as db:
            commit.apply_batches(db, target.location, header, [batch])
        if batch.garbled:
            damaged.add(batch.end.segment)
    if journal.liveness is Liveness.GONE:
        if not header.is_guest:
            with target.transaction() as db:
                commit.record_crash(db, target.location, header)
        _remove(journal, damaged)


def _holding_records(journal: FoundJournal) -> set[int]:
    """The segments with more in them than a header that was never finished."""
    numbers = set()
    for number, path in journal.segments.items():
        with suppress(FileNotFoundError):
            if path.read_bytes().count(b"\n") > 1:
                numbers.add(number)
    return numbers


def _remove(journal: FoundJournal, damaged: set[int]) -> None:
    for number, path in journal.segments.items():
        with suppress(OSError):  # removed by another process, or not ours to remove
            if number in damaged:
                kept = path.rename(f"{path}{DAMAGED_SUFFIX}")
                notify(f"Some records of a journal were garbled. The file is kept as {kept}.")
            else:
                path.unlink()
    with suppress(OSError):
        journal.owner.unlink()
