"""Sends a live run to its lake: rows and files each on a thread of their own."""

from __future__ import annotations

import atexit
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from stepwell import Outbox
from stepwell_integrations.lake import address
from stepwell_integrations.remote.background import Background
from stepwell_integrations.remote.import_lock import import_lock

if TYPE_CHECKING:
    from stepwell_integrations.lake.sending import Sender

INTERVAL = 20.0  # seconds between sends, which leaves ten for the send itself
_FIRST_LOOK = 1.0
_FOR_THE_STATE = 5.0
_STALL = 10.0  # after which a request that makes no progress fails

_active: set[LakeBackground] = set()


class LakeBackground(Background):
    def __init__(self, outbox: Outbox, place: str) -> None:
        self._place = place
        self._sender: Sender | None = None
        super().__init__(outbox, ("rows", "files"), _FIRST_LOOK)
        _active.add(self)
        _hold_s3()

    def moved_at(self) -> float:
        return self._sender.store.moved_at if self._sender else 0

    def end(self, deadline: Callable[[], float]) -> None:
        try:
            super().end(deadline)
        finally:
            _active.discard(self)
            if not _active:
                _release_s3()

    def _step(self, job: str, is_last: bool) -> float:
        with (sender := self._loaded()).store.explained("send to"):
            if job == "rows":
                return self._send_rows(sender, is_last)
            sender.send_files()
        return min(4 * self._outbox.poll_interval, INTERVAL / 2)

    def _send_rows(self, sender: Sender, is_last: bool) -> float:
        began, was_announced = time.monotonic(), sender.is_announced
        if is_last:
            sender.finish(self._await_files)
        elif sender.is_announced:
            sender.send_rows()
        else:
            sender.announce()
        if not was_announced:
            sender.warn_of_taken_id()
        return began + (INTERVAL if sender.is_announced else _FIRST_LOOK) - time.monotonic()

    def _await_files(self) -> None:
        """Have a run end after its files are there, unless they take all the time there is."""
        files = self._threads[1]
        while files.is_alive() and time.monotonic() < self._deadline() - _FOR_THE_STATE:
            files.join(0.25)

    def _loaded(self) -> Sender:
        if self._sender is None:
            with import_lock:
                from stepwell_integrations.lake.sending import Sender
                from stepwell_integrations.lake.store import Store

                if not self._stopped.is_set():
                    _hold_s3()
            sender = Sender(
                self._outbox, Store(self._place, _STALL, attempts=1), self._stopped.is_set
            )
            self._sender = self._sender or sender
        return self._sender

    def _explain(self, error: Exception) -> str:
        return address.without_secrets(super()._explain(error), self._place)


def _s3_shutdown() -> Callable[[], None] | None:
    return getattr(sys.modules.get("pyarrow.fs"), "ensure_s3_finalized", None)


def _hold_s3() -> None:
    """Arrow shuts S3 down at exit, which would be before a run that was left open has finished."""
    if shutdown := _s3_shutdown():
        atexit.unregister(shutdown)


def _release_s3() -> None:
    if shutdown := _s3_shutdown():
        atexit.unregister(shutdown)
        if threading.main_thread().is_alive():
            atexit.register(shutdown)
        else:
            shutdown()
