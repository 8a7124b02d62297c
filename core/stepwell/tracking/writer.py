"""The thread that moves a journal's records into the database."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from stepwell.errors import BusyError
from stepwell.notices import Warnings, notify
from stepwell.records.model import Attempt
from stepwell.store import commit, database, replay
from stepwell.store.journal.format import Batch, Header, Position
from stepwell.store.journal.live import LiveJournal
from stepwell.store.location import Location

COMMIT_INTERVAL = 0.25
NETWORK_COMMIT_INTERVAL = 3.0
HEARTBEAT_INTERVAL = 15.0
_LONGEST_TURN = 1.0  # with the lock held; other writers and forks are waiting
_BUSY_WARNING_AFTER = 20.0

Reply = SimpleQueue[bool]


class Writer:
    """Owns a journal. Nothing here takes a lock that a signal handler could find held."""

    def __init__(
        self,
        location: Location,
        attempt: Attempt,
        writer_id: str,
        on_commit: Callable[[Header, Batch], None],
    ) -> None:
        self._location = location
        self._on_commit = on_commit
        self._warnings = Warnings()
        self.journal = LiveJournal(location, attempt, writer_id, self._warn)
        self._position = Position()
        self._requests: SimpleQueue[Reply | None] = SimpleQueue()
        self._last_commit = time.monotonic()
        self._replayed = False
        self._stopped = False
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
        self.journal.retry_memory()
        self.journal.close()
        stored = False
        try:
            stored = self.flush(timeout)
        finally:
            self._stopped = True
            self._requests.put(None)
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

    def _warn(self, message: str) -> None:
        if not self._stopped:
            self._warnings.once("storage", message)

    def _work(self) -> None:
        interval = NETWORK_COMMIT_INTERVAL if self._location.on_network else COMMIT_INTERVAL
        waiting: list[Reply] = []
        while True:
            with suppress(Empty):
                request = self._requests.get(timeout=0.05 if waiting else interval)
                waiting += [request] if request else []
            if self._stopped:
                return
            try:
                stored = self._drain()
            except BusyError as error:
                if time.monotonic() - self._last_commit > _BUSY_WARNING_AFTER:
                    self._warn(f"{error} Until then rows are safe in the journal.")
                continue
            except Exception as error:  # whatever it is, training goes on and we try again
                self._warn(f"{error} Until that is fixed, rows wait in {self._location.journals}.")
                stored = False
            while waiting:
                waiting.pop().put(stored)

    def _drain(self) -> bool:
        all_on_disk = self.journal.retry_memory()
        self.journal.renew()
        end = self.journal.end()
        batch = self.journal.read(self._position, end)
        if batch is None and time.monotonic() - self._last_commit > HEARTBEAT_INTERVAL:
            self._beat()
        while batch and not self._stopped:
            batch = self._take_turn(batch, end)
            self.journal.renew()
            if batch:
                time.sleep(0.025)  # longer than others poll for the lock
        return all_on_disk and batch is None

    def _take_turn(self, first: Batch, end: tuple[int, int]) -> Batch | None:
        """Commit batches for a while. Returns the next one, if any is left."""
        header = self.journal.header
        batch: Batch | None = first
        with database.writing(self._location, database.LOCK_TIMEOUT / 2) as target:
            self._replay_others(target)
            turn_ends = time.monotonic() + _LONGEST_TURN
            while batch and time.monotonic() < turn_ends:
                with target.transaction() as db:
                    commit.apply_batch(db, header, batch)
                self._position = batch.end
                self._last_commit = time.monotonic()
                self._on_commit(header, batch)
                self.journal.trim(batch.end)
                batch = self.journal.read(batch.end, end)
        return batch

    def _replay_others(self, target: database.WritableDatabase) -> None:
        if not self._replayed:
            with suppress(OSError):  # another user's journal must not hold up this run
                replay.replay_into(target, replay.abandoned_journals(self._location))
            self._replayed = True

    def _beat(self) -> None:
        header = self.journal.header
        if not header.is_guest:
            with database.writing(self._location, 1.0) as target, target.transaction() as db:
                commit.record_heartbeat(db, header.attempt.id)
        self._last_commit = time.monotonic()
