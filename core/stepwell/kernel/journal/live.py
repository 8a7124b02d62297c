"""The journal that this process writes."""

import itertools
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from stepwell.kernel.journal import format
from stepwell.kernel.journal.format import Batch, Header, Position, encode_record
from stepwell.kernel.journal.ownership import Ownership, lock_scope
from stepwell.kernel.journal.segments import Segment
from stepwell.kernel.notices import notify
from stepwell.kernel.records.model import Attempt
from stepwell.kernel.records.stream import ATTEMPT
from stepwell.kernel.storage import mounts
from stepwell.kernel.storage.location import Location

MEMORY_CAP = 64 << 20
_SMALLEST_SEGMENT = 64 << 10
_LARGEST_SEGMENT = 4 << 20
_ATTEMPT = ATTEMPT.encode()  # how it ended is kept, however full the memory is
_SPARE_SEGMENTS = 8  # kept after their commit, in case an older database is put back


class ClosedJournalError(Exception):
    pass


def _no_segment(record: bytes) -> None:
    raise ValueError("no segment is open")


class LiveJournal:
    """Callers of `append` hold `lock`, which is re-entrant for the sake of signal handlers.

    One thread reads and trims, without the lock.
    """

    def __init__(
        self,
        location: Location,
        attempt: Attempt,
        writer_id: str,
        lock: "threading.RLock",
        warn: Callable[[str], None],
        on_full_segment: Callable[[], None],
    ) -> None:
        self.header = Header(writer_id, attempt, "")
        self.lost = 0
        self._location = location
        self._warn = warn
        self._on_full_segment = on_full_segment
        self._lock = lock
        self._closed = False
        self._ownership: Ownership | None = None
        self._numbers = itertools.count()
        self._newest = -1
        self._trimmed = 0  # the first segment that has not been deleted
        self._segments: dict[int, Segment] = {}
        self._capacity = _SMALLEST_SEGMENT
        self._write: Callable[[bytes], object] = _no_segment
        self._in_memory: deque[bytes] = deque()  # records that the disk has refused
        self._memory_used = 0

    def append(self, kind: bytes, step: int, payload: bytes) -> None:
        record, write = encode_record(kind, step, payload), self._write
        try:
            write(record)
        except (ValueError, OSError):
            if self._closed:
                raise ClosedJournalError from None
            if self._in_memory or not self._write_to_new_segment(record):
                self._keep_in_memory(record, kind)

    def _write_to_new_segment(self, record: bytes) -> bool:
        try:
            while True:
                self._open_segment(len(record))
                with suppress(ValueError):  # a signal handler may have filled it already
                    self._write(record)
                    return True
        except OSError as error:
            self._seal()
            self._capacity = _SMALLEST_SEGMENT
            self._warn(
                f"Cannot write to {self._location.folder}: {error.strerror}. Rows wait in memory "
                f"(up to {MEMORY_CAP >> 20} MB) and are stored as soon as that is fixed."
            )
            return False

    def _open_segment(self, room: int) -> None:
        self._claim()
        self._seal()
        number = next(self._numbers)
        path = format.segment_path(self._location.journals, self.header.writer_id, number)
        header = self.header.encode()
        mapped = mounts.is_mappable(self._location.file_system) and not self.header.lock_scope
        try:
            segment = Segment(path, max(self._capacity, len(header) + room), mapped)
            segment.write(header)
        except OSError:
            path.unlink(missing_ok=True)
            raise
        self._capacity = min(self._capacity * 4, _LARGEST_SEGMENT)
        if number > self._newest:
            self._newest = number
            self._segments[number] = segment
            self._write = segment.write
            if number > 1:
                self._on_full_segment()
        else:  # a signal handler opened a later one meanwhile
            segment.seal()
            path.unlink()

    def _claim(self) -> None:
        if self._ownership is None or not self._ownership.renew():
            self._location.create_folders()
            self.header = self.header._replace(lock_scope=lock_scope(self._location))
            self._ownership = Ownership(self._location, self.header)
            if (segment := self._segments.get(self._newest)) and not segment.path.exists():
                segment.restore()

    def _seal(self) -> None:
        self._write = _no_segment
        if segment := self._segments.get(self._newest):
            segment.seal()

    def _keep_in_memory(self, record: bytes, kind: bytes) -> None:
        if self._memory_used + len(record) <= MEMORY_CAP or kind == _ATTEMPT:
            self._in_memory.append(record)
            self._memory_used += len(record)
            return
        self.lost += 1
        if self.lost == 1:
            notify(
                f"{self._location.folder} still takes no writes and the memory buffer is full. "
                "New rows are being LOST until space is freed."
            )

    def retry_memory(self) -> bool:
        """Move what waits in memory to the disk. True when nothing waits."""
        while self._in_memory and self._lock.acquire(timeout=0.1):
            try:
                count = min(len(self._in_memory), 100)  # few, so that `log()` is not kept waiting
                for _ in range(count):
                    if self._closed or not self._write_oldest():
                        return False
                if self._in_memory:  # new records must queue behind them
                    self._write = _no_segment
            finally:
                self._lock.release()
        return not self._in_memory

    def _write_oldest(self) -> bool:
        record = self._in_memory[0]
        newest = self._segments.get(self._newest)
        self._write = newest.write if newest else _no_segment
        try:
            self._write(record)
        except (ValueError, OSError):
            if not self._write_to_new_segment(record):
                return False
        self._memory_used -= len(self._in_memory.popleft())
        return True

    def renew(self) -> None:
        """Show a sign of life. If the folder was deleted, make it again and save what is open."""
        if self._ownership and not self._ownership.renew() and self._lock.acquire(timeout=1):
            try:
                self._claim()
                self._seal()
            finally:
                self._lock.release()

    def end(self) -> tuple[int, int]:
        """A segment and an offset in it that no record so far lies beyond."""
        number = self._newest
        segment = self._segments.get(number)
        return number, segment.extent() if segment else 0

    def has_records(self, start: Position, end: tuple[int, int]) -> bool:
        return (start.segment, start.byte) < end

    def read(self, start: Position, end: tuple[int, int]) -> Batch | None:
        """The next records from `start`, or None once `end` is reached."""
        for number, segment in list(self._segments.items()):
            if start.segment <= number <= end[0]:
                if number > start.segment:
                    start = Position(number)
                stop = end[1] if number == end[0] else segment.extent()
                if stop > start.byte and (batch := self._read_segment(segment, start, stop)):
                    return batch
        return None

    def _read_segment(self, segment: Segment, start: Position, stop: int) -> Batch | None:
        try:
            batch = format.read_trusted(segment.path, start, stop)
        except (ValueError, FileNotFoundError):
            if self._closed and not self._ownership:  # another process is replaying it
                raise
            segment.seal()
            self._warn(f"{segment.path} was removed or garbled. Rows in it may be lost.")
            if not segment.path.exists():
                return None
            batch = format.read_checked(segment.path, start, skip_garbled=True)
        return batch if batch.size else None

    def count_from(self, start: Position) -> int:
        """How many records lie beyond `start`, not counting headers."""
        count = 0
        for number, segment in list(self._segments.items()):
            if number >= start.segment:
                lines = segment.path.read_bytes().count(b"\n")
                count += lines - (max(start.line, 1) if number == start.segment else 1)
        return count

    def holds(self, position: Position) -> bool:
        """Whether every record from `position` on can still be read."""
        return self._trimmed <= position.segment

    def trim(self, stored: Position, keep_spares: bool = True) -> None:
        """Delete the segments before the one in which the database's mark lies, but for a few."""
        spare = _SPARE_SEGMENTS if keep_spares else 0
        for number in [n for n in list(self._segments) if n < stored.segment - spare]:
            self._trimmed = number + 1
            with suppress(OSError):
                self._segments.pop(number).path.unlink()

    def close(self) -> None:
        """Take no more records."""
        with self._lock:
            self._closed = True
            self._seal()

    def rescue(self, folder: Path) -> None:
        """Write what still waits in memory into `folder`, as segments."""
        while self._in_memory:
            path = format.segment_path(folder, self.header.writer_id, next(self._numbers))
            with path.open("xb") as file:
                file.write(self.header.encode())
                while self._in_memory and file.tell() < _LARGEST_SEGMENT:
                    file.write(self._in_memory.popleft())

    @property
    def records_in_memory(self) -> int:
        return len(self._in_memory)

    def release(self, stored: bool) -> None:
        """Give up the files: delete them if the database has it all, else leave them for replay."""
        if stored:
            self.trim(Position(self._newest + 1), keep_spares=False)
        ownership, self._ownership = self._ownership, None
        if ownership:
            ownership.release()

    def abandon(self) -> None:
        """Let go of the parent's open segment in a forked child, changing nothing on disk."""
        self._closed = True
        self._seal()
