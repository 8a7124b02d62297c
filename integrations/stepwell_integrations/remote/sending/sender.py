"""Keeps channels going through faults, beside a live run."""

import math
import shlex
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import stepwell
from stepwell import Outbox
from stepwell_integrations.protocol.address import Address
from stepwell_integrations.remote import retries
from stepwell_integrations.remote.errors import BarredError
from stepwell_integrations.remote.sending import startup

if TYPE_CHECKING:
    from stepwell_integrations.remote.client import Client

_FAILURES_TO_WARN = 4
_QUIET_WAIT = 12.0  # seconds, by which a server that is down has been given up
_FIRST_LOOK = 0.25  # nothing is committed sooner


class Sender:
    """Rows, media and artifacts each have a thread, so a checkpoint holds up no chart."""

    def __init__(self, outbox: Outbox, address: Address) -> None:
        self._outbox = outbox
        self._finishing = threading.Event()
        self._stopped = threading.Event()
        self._refusal: str | None = None
        self._outage: str | None = None
        self._reporting = threading.Lock()
        self._address = address
        self._was_found = threading.Event()
        self._clients: list[Client] = []
        names = [name for name in startup.NAMES if name != "ancestors" or outbox.is_fork]
        self._threads = list(map(self._start, names))

    def _start(self, name: str) -> threading.Thread:
        thread = threading.Thread(
            target=self._work, args=[name], name="stepwell-sender", daemon=True
        )
        with suppress(RuntimeError):  # no thread can start at exit
            thread.start()
        return thread

    def finish(self, deadline: float) -> None:
        self._end(lambda: deadline)

    def drain(self, stall: float) -> None:
        """Finish, unless nothing moves for `stall` seconds."""
        began = time.monotonic()
        self._end(lambda: max([began, *(each.busy_until for each in self._clients)]) + stall)

    def _end(self, deadline: Callable[[], float]) -> None:
        self._finishing.set()
        try:
            await_threads(self._threads, deadline, self._outbox)
        finally:
            self._stopped.set()
            tell_what_waits(self._outbox)

    def _work(self, name: str) -> None:
        self._finishing.wait(_FIRST_LOOK)
        channel = startup.channel(name, self._outbox, self._address, self._was_found, self._refused)
        self._clients.append(channel.client)
        failures, failing_since = 0, None
        with channel.client:
            while not self._stopped.is_set():
                is_finishing = self._finishing.is_set()
                if is_finishing and name == "resends":  # the last reply may tell of a restart
                    for thread in filter(threading.Thread.is_alive, self._threads[:-1]):
                        thread.join()
                try:
                    has_more = channel.step()
                except BarredError as error:
                    self._stopped.set()
                    return self._refused(str(error))
                except Exception as error:  # noqa: BLE001 - training goes on, and we try again
                    failures += 1
                    failing_since = failing_since or (time.monotonic() if is_finishing else None)
                    if failing_since and time.monotonic() - failing_since > retries.PATIENCE:
                        return self._warn_of(error)
                    self._rest(failures, error, is_finishing)
                    continue
                failures, failing_since = 0, None
                if not has_more and is_finishing:
                    break
                if not has_more:
                    self._finishing.wait(self._outbox.poll_interval)
        return None

    def _rest(self, failures: int, error: Exception, is_finishing: bool) -> None:
        if failures >= _FAILURES_TO_WARN:
            self._warn_of(error)
        is_told_to_wait = getattr(error, "retry_after", 0)
        wake = self._stopped if is_finishing or is_told_to_wait else self._finishing
        wake.wait(retries.pause_after(failures, error, is_finishing))

    def _warn_of(self, error: Exception) -> None:
        with self._reporting:
            if self._outage is None and not self._stopped.is_set():
                is_ours = isinstance(error, stepwell.StepwellError)
                self._outage = str(error) if is_ours else f"{stepwell.describe_error(error)}."
                stepwell.notify(f"{self._outage} Nothing is lost: the run waits on this machine.")

    def _refused(self, refusal: str) -> None:
        with self._reporting:
            is_first, self._refusal = self._refusal is None, refusal
        if is_first:
            stepwell.notify(f"{refusal} What it refuses stays on this machine.")
            with suppress(stepwell.StoreError, OSError):
                self._outbox.note_refusal(refusal)


def await_threads(
    threads: Sequence[threading.Thread], deadline: Callable[[], float], outbox: Outbox
) -> None:
    """Wait for a run's senders until a deadline, which may move. A long wait is announced."""
    quiet_until = time.monotonic() + _QUIET_WAIT
    for thread in threads:
        while thread.is_alive() and (left := deadline() - time.monotonic()) > 0:
            thread.join(min(left, 0.25))
            if time.monotonic() > quiet_until:
                quiet_until = math.inf
                stepwell.notify(
                    f"Waiting to send {describe(outbox) or 'the rest'} to {outbox.destination}. "
                    "Ctrl-C leaves that to `stepwell sync`."
                )


def tell_what_waits(outbox: Outbox) -> None:
    if waiting := describe(outbox):
        where = f"--project {shlex.quote(outbox.project)}"
        if outbox.dir != stepwell.data_folder():
            where += f" --dir {shlex.quote(str(outbox.dir))}"
        stepwell.notify(
            f"Run {outbox.run_name!r} has yet to send {waiting} to "
            f"{outbox.destination}. All is stored here; `stepwell sync {where}` sends it."
        )


def describe(outbox: Outbox) -> str:
    """Such as "1,200 rows, 1 file". Empty if nothing waits."""
    try:
        backlog = outbox.backlog()
    except (stepwell.StoreError, OSError):
        return "what its database holds"
    counts = {"row": backlog.rows, "file": backlog.files, "artifact record": backlog.artifacts}
    parts = [f"{n:,} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n]
    parts += ["its config and status"] * backlog.state
    return ", ".join(parts)
