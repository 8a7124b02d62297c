"""Keeps sending a live run to its lake, through faults, off the training thread."""

from __future__ import annotations

import atexit
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import stepwell
from stepwell import Outbox
from stepwell_integrations.lake import address
from stepwell_integrations.remote.import_lock import import_lock
from stepwell_integrations.remote.sending.sender import await_threads, tell_what_waits

if TYPE_CHECKING:
    from stepwell_integrations.lake.sending import Sender

INTERVAL = 20.0  # seconds between sends, which leaves ten for the send itself
_FIRST_LOOK = 1.0
_FAILURES_TO_WARN = 3
_PATIENCE = 5.0  # for which `finish` keeps trying a store that fails

_FOR_THE_STATE = 5.0
_STALL = 10.0  # after which a request that makes no progress fails

_active: set[Background] = set()


class Background:
    """Rows and files each have a thread, so that a checkpoint holds up no row."""

    def __init__(self, outbox: Outbox, place: str) -> None:
        self._outbox, self._place = outbox, place
        self._finishing, self._stopped = threading.Event(), threading.Event()
        self._has_warned = False
        self._deadline: Callable[[], float] = lambda: 0
        self._sender: Sender | None = None
        self._threads = [self._start(self._send_rows), self._start(self._send_files)]
        _active.add(self)
        _hold_s3()

    def _start(self, step: Callable[[Sender, bool], float]) -> threading.Thread:
        thread = threading.Thread(target=self._work, args=[step], name="stepwell-lake", daemon=True)
        with suppress(RuntimeError):  # no thread can start at exit
            thread.start()
        return thread

    def finish(self, deadline: float) -> None:
        self._end(lambda: deadline)

    def drain(self, stall: float) -> None:
        """Finish, unless nothing moves for `stall` seconds."""
        began = time.monotonic()
        self._end(lambda: max(began, self._sender.store.moved_at if self._sender else 0) + stall)

    def _end(self, deadline: Callable[[], float]) -> None:
        self._deadline = deadline
        self._finishing.set()
        try:
            await_threads(self._threads, deadline, self._outbox)
        finally:
            self._stopped.set()
            tell_what_waits(self._outbox)
            _active.discard(self)
            if not _active:
                _release_s3()

    def _send_rows(self, sender: Sender, is_last: bool) -> float:
        """Return the seconds until it is due again."""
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

    def _send_files(self, sender: Sender, is_last: bool) -> float:
        sender.send_files()
        return min(4 * self._outbox.poll_interval, INTERVAL / 2)

    def _work(self, step: Callable[[Sender, bool], float]) -> None:
        failures, pause, give_up = 0, _FIRST_LOOK, None
        while not self._stopped.is_set():
            (self._stopped if give_up else self._finishing).wait(pause)
            is_last, began = self._finishing.is_set(), time.monotonic()
            try:
                with (sender := self._loaded()).store.explained("send to"):
                    pause, failures = step(sender, is_last), 0
            except Exception as error:  # noqa: BLE001 - training goes on, and we try again
                failures += 1
                give_up = give_up or (began + _PATIENCE if is_last else None)
                pause = 0.5 if give_up else min(2.0 ** min(failures - 1, 4), INTERVAL / 2)
                is_over = give_up is not None and time.monotonic() > give_up
                if is_over or failures >= _FAILURES_TO_WARN:
                    self._warn_of(error)
                is_last = is_over
            if is_last:
                return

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

    def _warn_of(self, error: Exception) -> None:
        if not (self._has_warned or self._stopped.is_set()):
            self._has_warned = True
            is_ours = isinstance(error, stepwell.StepwellError)
            text = str(error) if is_ours else f"{stepwell.describe_error(error)}."
            stepwell.notify(
                f"{address.without_secrets(text, self._place)} "
                "Nothing is lost: the run waits on this machine."
            )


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
