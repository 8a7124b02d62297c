"""Takes what has arrived out of the outbox, while the next batch is on its way."""

import threading
from contextlib import suppress

from stepwell import Outbox, StoreError


class Receipts:
    """For one channel's thread. What fails to be cleared is kept, and cleared with the next."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._spans: list[tuple[str, int, int]] = []
        self._meanwhile = threading.Thread()

    def add(self, queue: str, first: int, last: int) -> None:
        self._spans.append((queue, first, last))

    def clear(self, wait: bool) -> None:
        if wait:
            if self._meanwhile.is_alive():
                self._meanwhile.join()
            while self._spans:
                self._clear_some()
        elif self._spans and not self._meanwhile.is_alive():
            self._meanwhile = threading.Thread(
                target=self._clear_quietly, name="stepwell-receipts", daemon=True
            )
            with suppress(RuntimeError):  # no thread can start at exit
                self._meanwhile.start()

    def _clear_quietly(self) -> None:
        with suppress(StoreError, OSError):
            while self._spans:
                self._clear_some()

    def _clear_some(self) -> None:
        """Few enough that the run's writer does not wait long for the lock."""
        self._outbox.clear(spans := self._spans[:8])
        del self._spans[: len(spans)]
