"""A run's connection to its journal, writer thread and plugins, in one process."""

import threading
import time
from typing import TYPE_CHECKING

from stepwell.kernel.hooks.events import Events
from stepwell.kernel.hooks.host import Plugin, installed_plugins
from stepwell.kernel.journal.format import Batch, Header
from stepwell.kernel.records.stream import ALERTS
from stepwell.kernel.tracking.names import new_writer_id
from stepwell.kernel.tracking.writer import Writer

if TYPE_CHECKING:
    from stepwell.kernel.tracking.live_run import LiveRun


class Recorder:
    """Without `plugins` it is a guest's: it adds rows to the run, and cannot end it."""

    def __init__(self, run: "LiveRun", plugins: list[Plugin] | None) -> None:
        self.is_guest = plugins is None
        self._run = run
        self._events = None if plugins is None else Events(run, plugins)
        writer_id = new_writer_id() if self.is_guest else run._attempt.id
        wants_rows = any("batch_written" in plugin.hooks for plugin in plugins or ())
        self.writer = Writer(
            run._location, run._attempt, writer_id, run._lock, self._committed, wants_rows
        )
        self.append = self.writer.journal.append
        self._closing = threading.Lock()

    def announce(self) -> None:
        if self._events:
            self._events.start()
        if remote := (run := self._run)._remote:
            run._send_to(remote)

    def _committed(self, header: Header, batch: Batch) -> None:
        if self._events is None and ALERTS in batch.lines.kinds:
            self._events = Events(self._run, list(installed_plugins()), alerts_only=True)
        if self._events:
            self._events.committed(header, batch)

    def begin_closing(self) -> bool:
        """True for the first caller only."""
        return self._closing.acquire(blocking=False)

    def close(self, timeout: float, may_overrun: bool) -> None:
        """Return within `timeout`: a sixth of it for plugins' last samples, a sixth at least for
        their last events, and the rest for the database, then for the server. Only that
        may overrun, since a temporary disk would take what is unsent with it."""
        start = time.monotonic()
        try:
            if self._events and not self.is_guest:
                self._events.settle(start + timeout / 6)
        finally:
            self.writer.close(start + timeout * 5 / 6 - time.monotonic())
        if self._events:
            self._events.finish(start + timeout)
            if (late := self._run._recorder) and late is not self:  # the last hooks recorded
                late.writer.flush(start + timeout - time.monotonic())
        if (remote := self._run._remote) and not self.is_guest:
            try:
                if may_overrun and (drain := getattr(remote, "drain", None)):
                    drain(timeout)
                else:
                    remote.finish(start + timeout)
            except KeyboardInterrupt:
                if threading.main_thread().is_alive():  # at exit, other runs have yet to end
                    raise
