"""The thread that moves a journal's records into the database."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from stepwell.kernel.errors import BusyError, StalledError
from stepwell.kernel.journal.format import Batch, Header, Position
from stepwell.kernel.journal.live import LiveJournal
from stepwell.kernel.journal.read_ahead import ReadAhead
from stepwell.kernel.notices import Warnings, notify
from stepwell.kernel.records.model import Attempt, timestamp
from stepwell.kernel.records.stream import ALERTS
from stepwell.kernel.state import commit, registry, replay
from stepwell.kernel.storage import database, fork_safety
from stepwell.kernel.storage.location import Location
from stepwell.kernel.tracking.switching import switching_quickly

COMMIT_INTERVAL = 0.25
NETWORK_COMMIT_INTERVAL = 3.0
HEARTBEAT_INTERVAL = 15.0
_TRANSACTION_BYTES = 12 << 20
_LONGEST_TURN = 1.5  # with the lock held, for which other writers must wait
_BUSY_WARNING_AFTER = 20.0

Reply = SimpleQueue[bool]


class Writer:
    """Owns a journal. Nothing here takes a lock that a signal handler could find held."""

    def __init__(
        self,
        location: Location,
        attempt: Attempt,
        writer_id: str,
        lock: "threading.RLock",
        on_commit: Callable[[Header, Batch], None],
        reports_rows: bool,
    ) -> None:
        """`on_commit` gets the committed records: all of them if `reports_rows`, else alerts."""
        self._reports_rows = reports_rows
        self._location = location
        self._on_commit = on_commit
        self._warnings = Warnings()
        self._position = self._reported = Position()
        self._requests: SimpleQueue[Reply | None] = SimpleQueue()
        self.journal = LiveJournal(location, attempt, writer_id, lock, self._warn, self._wake)
        self._reader = ReadAhead(self.journal)
        self._last_commit = time.monotonic()
        self._replayed = False
        self._is_closing = self._stopped = False
        self._thread = threading.Thread(target=self._work, name="stepwell-writer", daemon=True)
        with suppress(RuntimeError):  # no thread can start at exit; the journal will be replayed
            self._thread.start()

    def flush(self, timeout: float | None) -> bool:
        """Whether everything appended so far reached the database in time."""
        if not self._thread.is_alive():
            return False
        reply: Reply = SimpleQueue()
        self._requests.put(reply)
        try:
            return reply.get(timeout=None if timeout is None else max(timeout, 0))
        except Empty:
            return False

    def close(self, timeout: float) -> None:
        """Store what can be stored in time, and say what is left."""
        self._is_closing = True
        self.journal.retry_memory()
        self.journal.close()
        stored = False
        try:
            stored = self.flush(timeout)
        finally:
            self._stopped = True
            self._wake()
            self.journal.release(stored)
        if not stored:
            self._report_unstored()
        if self.journal.lost:
            notify(f"{self.journal.lost:,} records were LOST while the disk took no writes.")

    def _report_unstored(self) -> None:
        name = self.journal.header.attempt.run_name
        with suppress(OSError):
            if count := self.journal.count_from(self._position):
                notify(
                    f"{count:,} records of run {name!r} are still in the journal, in "
                    f"{self._location.journals}. They are safe, and are stored when the project "
                    "is next opened."
                )
        if count := self.journal.records_in_memory:
            import tempfile

            try:
                folder = Path(tempfile.mkdtemp(prefix="stepwell-rescued-"))
                self.journal.rescue(folder)
            except OSError as error:
                notify(f"{count:,} records of run {name!r} are LOST: {error}.")
            else:
                notify(
                    f"{count:,} records of run {name!r} found no room and are saved in {folder}. "
                    f"To store them, move the files there into {self._location.journals}."
                )

    def _wake(self) -> None:
        self._requests.put(None)

    def _warn(self, message: str) -> None:
        if not self._stopped:
            self._warnings.once("storage", message)

    def _work(self) -> None:
        interval = NETWORK_COMMIT_INTERVAL if self._location.on_network else COMMIT_INTERVAL
        waiting: list[Reply] = []
        while True:
            with suppress(Empty):
                requests = [self._requests.get(timeout=0.05 if waiting else interval)]
                requests += [self._requests.get() for _ in range(self._requests.qsize())]
                waiting += filter(None, requests)
            if self._stopped:
                return
            try:
                stored = self._drain()
            except BusyError as error:
                if time.monotonic() - self._last_commit > _BUSY_WARNING_AFTER:
                    self._warn(f"{error} Until then rows are safe in the journal.")
                if not (isinstance(error, StalledError) and self._is_closing):
                    continue
                stored = False  # it may be suspended for hours
            except Exception as error:  # noqa: BLE001 - training goes on, and we try again
                self._warn(f"{error} Until that is fixed, rows wait in {self._location.journals}.")
                stored = False
            while waiting:
                waiting.pop().put(stored)

    def _drain(self) -> bool:
        all_on_disk = self.journal.retry_memory()
        self.journal.renew()
        end = self.journal.end()
        with switching_quickly() if end[0] > self._position.segment else nullcontext():
            while self.journal.has_records(self._position, end) and not self._stopped:
                if not self._take_turn(end):
                    break
                self.journal.renew()
                time.sleep(0.02)  # others poll for the lock this often
        if time.monotonic() - self._last_commit > HEARTBEAT_INTERVAL:
            self._beat()
        return all_on_disk and not self._stopped

    def _take_turn(self, end: tuple[int, int]) -> bool:
        """Hold the lock and commit for a while. True if another turn is needed to reach `end`."""
        registry.before_commit()  # most of it, before others must wait
        patience = database.LOCK_TIMEOUT / 2
        with database.writing(self._location, patience, outwait_stall=False) as target:
            self._replay_others(target)
            turn_ends = time.monotonic() + _LONGEST_TURN
            while self._commit(target):
                unfinished = self.journal.has_records(self._position, end)
                if time.monotonic() > turn_ends or fork_safety.fork_is_waiting() or self._stopped:
                    return unfinished
                if not unfinished and self._position.segment >= self.journal.end()[0]:
                    break  # less than a segment has come in meanwhile
        return False

    def _commit(self, target: database.WritableDatabase) -> bool:
        """One transaction. False if there was nothing whole to commit.

        Beside a busy training loop each call into SQLite waits up to 5 ms for the GIL, so the
        transaction is large and its statements are few.
        """
        header, end = self.journal.header, self.journal.end()
        start = position = self._start(target)
        reported: list[Batch] = []

        def read() -> Iterator[Batch]:
            nonlocal position
            size = 0
            while size < _TRANSACTION_BYTES and (batch := self._reader.read(position, end)):
                kept = batch.lines if self._reports_rows else batch.lines.of_kind(ALERTS)
                if kept.kinds and kept.sequences[0] < self._reported.sequence:
                    kept = kept.where([each >= self._reported.sequence for each in kept.sequences])
                reported.append(batch._replace(lines=kept))
                position, size = batch.end, size + batch.size
                yield batch

        registry.before_commit()
        with target.transaction() as db:
            commit.apply_batches(db, self._location, header, read())
        self._position, self._last_commit = position, time.monotonic()
        self._reported = max(self._reported, position)
        for batch in reported:
            self._on_commit(header, batch)
        self.journal.trim(position)
        return position > start

    def _start(self, target: database.WritableDatabase) -> Position:
        """Where to read from: further back, if someone has put an older database in place."""
        if self._position == Position():
            return self._position
        stored = commit.stored_position(target.db, self.journal.header.writer_id)
        if stored < self._position and not self.journal.holds(stored):
            notify(
                f"{self._location.database} was replaced by an older copy. The rows that the "
                "journal still holds are stored again; import the newer copy for those before."
            )
        return min(stored, self._position)

    def _replay_others(self, target: database.WritableDatabase) -> None:
        if not self._replayed:
            with suppress(OSError):  # another user's journal must not hold up this run
                own = self.journal.header.writer_id
                replay.replay_into(target, replay.abandoned_journals(self._location, own))
            self._replayed = True

    def _beat(self) -> None:
        header = self.journal.header
        if not header.is_guest:
            with database.writing(self._location, 1.0) as target, target.transaction() as db:
                commit.record_heartbeat(db, header.attempt.id, timestamp())
        self._last_commit = time.monotonic()
