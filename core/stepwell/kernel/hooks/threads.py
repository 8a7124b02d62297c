"""A thread on which one plugin's code runs, so that it can hold up nothing but itself."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

from stepwell.kernel.hooks.host import PATIENCE, Plugin, describe_error

MAX_BACKLOG = 128 << 20
_FORK_WAIT = 1.0

Task = Callable[[], object]


class Mark:
    """A place in a thread's queue. Unlike an `Event`, a signal handler may wait for it."""

    def __init__(self) -> None:
        self._made = time.monotonic()
        self._ahead = threading.Lock()
        self._ahead.acquire()
        self.is_reached = False

    def reach(self) -> None:
        self.is_reached = True
        self._ahead.release()

    def wait(self, timeout: float) -> bool:
        return self.is_reached or self._ahead.acquire(timeout=max(timeout, 0))

    def wait_until_age(self, seconds: float) -> None:
        self.wait(self._made + seconds - time.monotonic())


_starts: deque[Mark] = deque(maxlen=64)


class PluginThread:
    """Runs `first`, then tasks in order. `idle` runs whenever it is due, and returns the seconds
    until it next is."""

    def __init__(
        self,
        plugin: Plugin,
        first: Task = lambda: None,
        idle: Callable[[], float | None] = lambda: None,
    ) -> None:
        self.plugin = plugin
        self._idle = idle
        self._tasks: SimpleQueue[tuple[Task, int] | None] = SimpleQueue()
        self._submitted = self._completed = 0  # each has one writer, so neither needs a lock
        self._busy_since: float | None = None
        self._cut_off = False
        self._thread = threading.Thread(
            target=self._work, name=f"stepwell-{plugin.name}", daemon=True
        )
        self.submit(first)
        self.started = self.mark()

    def start(self) -> None:
        try:
            self._thread.start()
        except RuntimeError as error:  # at exit, or at the system's limit
            self.cut(f"has no thread ({error})")
        else:
            _starts.append(self.started)

    def submit(self, task: Task, size: int = 0) -> None:
        """Queue a task that keeps `size` bytes alive."""
        if self._submitted - self._completed > MAX_BACKLOG:
            self.cut(f"fell over {MAX_BACKLOG >> 20} MB of rows behind")
        if not self._cut_off:
            if size:
                self._submitted += size
            self._tasks.put((task, size))

    def mark(self) -> Mark:
        mark = Mark()
        self.submit(mark.reach)
        return mark

    def wait(self, mark: Mark, deadline: float) -> bool:
        """False if it is still short of `mark` at the deadline. One that hangs is cut off."""
        if threading.current_thread() is self._thread:  # the plugin itself is ending the run
            return True
        while not self._cut_off and not mark.wait(0.02):
            now, busy_since = time.monotonic(), self._busy_since
            if busy_since is not None and now - busy_since > PATIENCE:
                self.cut(f"did not return within {PATIENCE:g} seconds")
            elif now > deadline:
                return False
        return True

    def close(self) -> None:
        self._tasks.put(None)

    def cut(self, reason: str) -> None:
        self._cut_off = True
        self.plugin.report(f"{reason} and gets no more events from this run")
        with suppress(Empty):
            while True:
                self._tasks.get_nowait()
        self.close()

    def _work(self) -> None:
        pause = None
        while True:
            try:
                item = self._tasks.get(timeout=pause)
            except Empty:
                item = (lambda: None, 0)
            if item is None:
                return
            self._busy_since = time.monotonic()
            try:
                item[0]()
                pause = self._idle()
            except BaseException as error:  # noqa: BLE001
                self.plugin.report(f"raised {describe_error(error)}")
            self._busy_since = None
            self._completed += item[1]


def drain(threads: list[PluginThread], deadline: float) -> None:
    """Close the threads once they have run all that is queued, or cut them off at the deadline."""
    for thread, mark in [(thread, thread.mark()) for thread in threads]:
        if not thread.wait(mark, deadline):
            thread.cut("had not caught up when the run ended")
        thread.close()


def _let_plugins_start() -> None:
    """Plugins import as they start. A child forked meanwhile would hang on the same import."""
    while _starts:
        with suppress(IndexError):
            _starts.pop().wait_until_age(_FORK_WAIT)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_let_plugins_start)
