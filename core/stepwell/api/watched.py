"""A run that another process logs to, as the process that has started that one sees it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stepwell.api.crash_alerts import Reporter
from stepwell.api.run import Run
from stepwell.api.syncing import sync
from stepwell.features.console.transcript import Transcript
from stepwell.features.housekeeping.edits import target_of
from stepwell.kernel.hooks.host import disabled_plugins
from stepwell.kernel.records.labels import bounded
from stepwell.kernel.records.model import Attempt, Status, timestamp
from stepwell.kernel.records.secrets import redact_text
from stepwell.kernel.records.stream import ATTEMPT, AttemptNews, Records
from stepwell.kernel.state.apply import apply
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location
from stepwell.kernel.tracking.live_run import Progress

_NOTICE = re.compile(r"(?m)^stepwell: .*\n")  # which a run's own capture leaves out too


class WatchedRun:
    """Made from `ticket_of(run)`. Only `write` is sure not to wait."""

    def __init__(self, ticket: Mapping[str, Any]) -> None:
        self._location = Location(Path(ticket["folder"]), ticket["project"])
        self._attempt = Attempt(**ticket["attempt"])
        self.key = (ticket["folder"], ticket["project"], self._attempt.run_id)
        options = ticket["options"]
        self._reporter = Reporter(self._location, options)
        self._guest = Run(self._location, self._attempt, Progress())
        is_captured = options.get("capture_console", True) and "console" not in disabled_plugins()
        self._transcript = Transcript(self._guest) if is_captured else None

    def write(self, stream: int, text: str) -> None:
        """Add to the run's output. `stream` is 0 for stdout and 1 for stderr."""
        if self._transcript:
            self._transcript.write(stream, _NOTICE.sub("", text))
            self._transcript.flush(stream)

    def flush(self, timeout: float) -> None:
        self._guest.flush(timeout)

    def check_stall(self, limit: float | None) -> None:
        self._reporter.stall(self._attempt.run_id, limit)

    def report_death(self, cause: str, is_stopped: bool) -> None:
        """Record why the process died with its run open. A stop raises no alert."""
        news = AttemptNews(id=self._attempt.id, error=bounded(redact_text(cause)))
        news["status"] = Status.STOPPED if is_stopped else Status.CRASHED
        news["finished_at"] = timestamp()
        with self._reporter.source.open() as reading:
            run = reading.find(self._attempt.run_id)
        with database.writing(self._location) as target, target.transaction() as db:
            apply(target_of(db, self._location, run), Records.one(ATTEMPT, news))
        self._reporter.crash(run.id, self._attempt.id)

    def report_late_failure(self, cause: str) -> None:
        """Alert that the job has failed after its run had finished well."""
        event, title = ("late", self._attempt.id), "Job failed after its run"
        self._reporter.alert(self._attempt.run_id, event, title, redact_text(cause))

    def close(self) -> None:
        """Store the rest of the output."""
        if self._transcript:
            self._transcript.close()
        self._guest.finish(exit_code=0)

    def send(self) -> None:
        """Send what waits to the run's server, if it has one."""
        if self._attempt.destination:
            sync(self._location.project, dir=self._location.folder, run=[self._attempt.run_id])


def keep_secret(name: str, value: str) -> None:
    """Redact the value of a job's variable from now on, as if it were this process's own."""
    if os.environ.get(name) != value and value not in os.environ.values():
        os.environ[f"JOB_{len(os.environ)}_{name}" if name in os.environ else name] = value
