"""Takes a journal's next full segment apart while SQLite stores the one before it."""

import threading
from contextlib import suppress

from stepwell.kernel.journal.format import Batch, Position
from stepwell.kernel.journal.live import LiveJournal


class ReadAhead:
    def __init__(self, journal: LiveJournal) -> None:
        self._journal = journal
        self._thread: threading.Thread | None = None
        self._ready: dict[Position, Batch | None] = {}  # by where it starts

    def read(self, start: Position, end: tuple[int, int]) -> Batch | None:
        """As `LiveJournal.read`."""
        if self._thread:
            self._thread.join()
        batch = self._ready.get(start) or self._journal.read(start, end)
        self._thread, self._ready = None, {}
        if batch and batch.end.segment + 1 < (end := self._journal.end())[0]:
            work = [batch.end, end]
            thread = threading.Thread(None, self._prepare, "stepwell-reader", work, daemon=True)
            with suppress(RuntimeError):  # no thread can start at exit
                thread.start()
                self._thread = thread
        return batch

    def _prepare(self, start: Position, end: tuple[int, int]) -> None:
        with suppress(Exception):  # `read` then meets the fault itself
            self._ready[start] = self._journal.read(start, end)
