"""A thread on which one plugin's code runs, so that it can hold up nothing but itself."""

import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue

from stepwell.plugins.host import Plugin, describe_error

CALL_PATIENCE = 5.0
MAX_BACKLOG = 128 << 20

Task = Callable[[], object]


class Lane:
    """Runs tasks in order. `idle` runs whenever it is due, and returns the seconds until next."""

    def __init__(self, plugin: Plugin, idle: Callable[[], float | None] = lambda: None) -> None:
        self.plugin = plugin
        self._idle = idle
        self._tasks: SimpleQueue[tuple[Task, int] | None] = SimpleQueue()
        self._submitted = self._completed = 0  # each has one writer, so neither needs a lock
        self._busy_since: float | None = None
        self._cut_off = False
        threading.Thread(target=self._work, name=f"stepwell-{plugin.name}", daemon=True).start()

    def submit(self, task: Task, size: int = 0) -> None:
        """Queue a task that keeps `size` bytes alive."""
        if self._submitted - self._completed > MAX_BACKLOG:
            self._cut(f"fell over {MAX_BACKLOG >> 20} MB of rows behind")
        if not self._cut_off:
            self._submitted += size
            self._tasks.put((task, size))

    def wait(self, deadline: float) -> None:
        """Return when all that is queued has run, or else cut the plugin off."""
        done = threading.Lock()
        done.acquire()
        self._tasks.put((done.release, 0))
        while not self._cut_off and not done.acquire(timeout=0.02):
            now, busy_since = time.monotonic(), self._busy_since
            if busy_since is not None and now - busy_since > CALL_PATIENCE:
                self._cut(f"did not return within {CALL_PATIENCE:g} seconds")
            elif now > deadline:
                self._cut("had not caught up when the run ended")

    def close(self) -> None:
        self._tasks.put(None)

    def _cut(self, reason: str) -> None:
        self._cut_off = True
        self.plugin.report(f"{reason} and gets no more events from this run")
        try:
            while True:
                self._tasks.get_nowait()
        except Empty:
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
            except BaseException as error:
                self.plugin.report(f"raised {describe_error(error)}")
            self._busy_since = None
            self._completed += item[1]
