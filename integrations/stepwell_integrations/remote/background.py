"""Keeps sending a live run to a server or a lake, through faults, off the training thread."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress

import stepwell
from stepwell import Outbox
from stepwell_integrations.remote import retries
from stepwell_integrations.remote.backlog import describe, tell_what_waits

_FAILURES_TO_WARN = 4
_QUIET_WAIT = 12.0  # seconds, by which a place that is down has been given up


class SendsInBackground:
    """The end of a `stepwell.Remote` whose `start` makes a `Background`."""

    _background: "Background | None" = None

    def finish(self, deadline: float) -> None:
        if self._background:
            self._background.end(lambda: deadline)

    def drain(self, stall: float) -> None:
        """Finish, unless nothing moves for `stall` seconds."""
        began = time.monotonic()
        if background := self._background:
            background.end(lambda: max(began, background.moved_at()) + stall)


class Background(ABC):
    """Each of `jobs` has a thread, so that a checkpoint holds up no chart."""

    def __init__(self, outbox: Outbox, jobs: Iterable[str], first_look: float) -> None:
        self._outbox, self._first_look = outbox, first_look
        self._finishing, self._stopped = threading.Event(), threading.Event()
        self._unwarned = threading.Lock()
        self._deadline: Callable[[], float] = lambda: 0
        self._threads = [
            threading.Thread(target=self._work, args=[job], name="stepwell-sender", daemon=True)
            for job in jobs
        ]
        with suppress(RuntimeError):  # no thread can start at exit
            for thread in self._threads:
                thread.start()

    @abstractmethod
    def _step(self, job: str, is_last: bool) -> float | None:
        """Send some. Return the seconds until it is due again, or None if more waits."""

    @abstractmethod
    def moved_at(self) -> float:
        """Tell when data last moved, by `time.monotonic()`."""

    def end(self, deadline: Callable[[], float]) -> None:
        """Send the rest until a deadline, which may move, and say what is left."""
        self._deadline = deadline
        self._finishing.set()
        try:
            self._await_threads()
        finally:
            self._stopped.set()
            tell_what_waits(self._outbox)

    def _await_threads(self) -> None:
        outbox, quiet_until = self._outbox, time.monotonic() + _QUIET_WAIT
        for thread in self._threads:
            while thread.is_alive() and (left := self._deadline() - time.monotonic()) > 0:
                thread.join(min(left, 0.25))
                if time.monotonic() > quiet_until:
                    quiet_until = math.inf
                    stepwell.notify(
                        f"Waiting to send {describe(outbox) or 'the rest'} to "
                        f"{outbox.destination}. Ctrl-C leaves that to `stepwell sync`."
                    )

    def _work(self, job: str) -> None:
        self._finishing.wait(self._first_look)
        failures, give_up = 0, math.inf
        while not self._stopped.is_set():
            is_last = self._finishing.is_set()
            try:
                pause = self._step(job, is_last)
            except Exception as error:  # noqa: BLE001 - training goes on, and we try again
                failures, now = failures + 1, time.monotonic()
                if is_last:
                    give_up = min(give_up, now + retries.PATIENCE)
                if failures >= _FAILURES_TO_WARN or now > give_up:
                    self._warn_of(error)
                if now > give_up:
                    return
                must_wait = is_last or getattr(error, "retry_after", 0) > 0
                wake = self._stopped if must_wait else self._finishing
                wake.wait(retries.pause_after(failures, error, is_last))
                continue
            failures, give_up = 0, math.inf
            if pause is not None and is_last:
                return
            self._finishing.wait(pause or 0)

    def _warn_of(self, error: Exception) -> None:
        if not self._stopped.is_set() and self._unwarned.acquire(blocking=False):
            stepwell.notify(
                f"{self._explain(error)} Nothing is lost: the run waits on this machine."
            )

    def _explain(self, error: Exception) -> str:
        is_ours = isinstance(error, stepwell.StepwellError)
        return str(error) if is_ours else f"{stepwell.describe_error(error)}."
