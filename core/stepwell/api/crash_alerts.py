"""Raises alerts about a run from outside its process.

An alert's id is made from the event, and only whoever stores it sends it. So one event sends one
alert, however many watch.
"""

import sqlite3
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from stepwell.api.run import Run
from stepwell.features.console.reading import last_printed, read_page
from stepwell.features.console.records import LAST_OUTPUT
from stepwell.features.housekeeping.edits import target_of
from stepwell.kernel.errors import StepwellError
from stepwell.kernel.hooks.host import disabled_plugins, installed_plugins
from stepwell.kernel.records.labels import bounded, fingerprint
from stepwell.kernel.records.model import Alert, AlertLevel, Attempt, Status, parse_time, timestamp
from stepwell.kernel.records.stream import ALERTS, Records
from stepwell.kernel.state.apply import apply
from stepwell.kernel.state.runs import StoredRun, row_count_and_last_step
from stepwell.kernel.state.succession import StoredAttempt
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Folder, Location, data_folder, project_names
from stepwell.kernel.tracking.live_run import Progress
from stepwell.reading.causes import Rhythms, cause_of, duration
from stepwell.reading.source import Reading, Source

_LAST_LINES = 15
_LONGEST_LINE = 200
_LONGEST_ERROR = 1200  # with the lines, about what a chat message holds
_GRACE = 30.0  # seconds in which a `stepwell run` may tell of a crash, with its cause


def failure_text(run: Run, error: str) -> str:
    """Word an alert: the cause, the end of the traceback, and the last lines of output."""
    run.flush(2.0)
    with suppress(StepwellError, OSError), Source(run._location).open() as reading:
        return _text(reading, reading.find(run.id), error)
    return _summary(error)


def _summary(error: str) -> str:
    cause, whole = cause_of(error) or "", error.strip()
    # Python lists the frames of a fatal error with the innermost first.
    part = whole[:_LONGEST_ERROR] if whole.startswith("Fatal") else whole[-_LONGEST_ERROR:]
    return cause if whole == cause else f"{cause}\n\n{part}"


def _text(reading: Reading, run: StoredRun, error: str) -> str:
    lines = read_page(reading.db, reading.location, run, last=500).text.splitlines()
    told = set(error.splitlines())
    if error.startswith("Fatal") and (heading := error.partition("\n")[0]) in lines:
        del lines[-1 - lines[::-1].index(heading) :]  # then come all threads' stacks
    news = [line[:_LONGEST_LINE] for line in lines if line.strip() and line not in told]
    return _summary(error) + (LAST_OUTPUT + "\n".join(news[-_LAST_LINES:]) if news else "")


class Reporter:
    """Tells of one project's crashes and stalls. `options` are `init`'s, for the sinks."""

    def __init__(self, location: Location, options: Mapping[str, Any]) -> None:
        self.source = Source(location)
        self._options = options
        self._rhythms = Rhythms()
        self._told: set[str] = set()

    def crash(self, run_id: str, attempt_id: str) -> None:
        """Alert, unless a process that ran beside this one has failed, and so has said why."""
        with self.source.open() as reading:
            run = reading.find(run_id)
        group = _side_by_side(run, attempt_id)
        crashed = [each for each in group if each.status is Status.CRASHED]
        if crashed and not any(each.status is Status.FAILED for each in group):
            unknown = "Its process or its machine is gone, and has left no cause."
            error = next((each.error for each in crashed if each.error), unknown)
            self.alert(run_id, ("crash", group[0].id), "Run crashed", error)

    def stall(self, run_id: str, limit: float | None = None, lag: float = 0.0) -> None:
        """Alert if the run has stalled. Its machine's clock is `lag` seconds behind ours."""
        with self.source.open() as reading:
            run, now = reading.find(run_id), time.time() - lag
            found = self._rhythms.stall(reading.db, run, now, last_printed(reading.db, run), limit)
        if found:
            text = f"No row for {duration(found.silence)}. {found.reason}"
            self.alert(run_id, ("stall", found.since), "Run stalled", text)

    def alert(self, run_id: str, event: tuple[str, str], title: str, error: str) -> None:
        id = fingerprint(run_id, *event)
        is_wanted = self._options.get("alert_on_trouble", True)
        if id in self._told or not is_wanted or "trouble" in disabled_plugins():
            return
        with self.source.open() as reading:
            if _has_alert(reading.db, id):
                self._told.add(id)
                return
            run = reading.find(run_id)
            text, (_, step) = _text(reading, run, error), row_count_and_last_step(reading.db, run)
        self._told.add(id)
        alert = Alert(title, bounded(text), AlertLevel.ERROR, step, timestamp())
        if self._store(run, id, alert):
            attempt = Attempt(id, run.id, run.name, run.created_at, run.group, run.tags)
            stand_in = Run(self.source.location, attempt, Progress(), self._options)
            stand_in.status = run.status
            for plugin in installed_plugins():
                plugin.call("alert_raised", run=stand_in, alert=alert)

    def _store(self, run: StoredRun, id: str, alert: Alert) -> bool:
        """Return False if another watcher was first. A full disk must not keep the word back."""
        location = self.source.location
        fields = {name: getattr(alert, name) for name in ("title", "text", "level", "step")}
        with (
            suppress(StepwellError, OSError),
            database.writing(location) as target,
            target.transaction() as db,
        ):
            if _has_alert(db, id):
                return False
            apply(target_of(db, location, run), Records.one(ALERTS, fields, id, alert.timestamp))
        return True


def _has_alert(db: sqlite3.Connection, id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM alerts WHERE alert_id = ?", [id]).fetchone())


def _side_by_side(run: StoredRun, attempt_id: str) -> list[StoredAttempt]:
    group: list[StoredAttempt] = []
    for attempt in run.attempts:
        if attempt.resumed_from and any(each.id == attempt_id for each in group):
            break
        group = [attempt] if attempt.resumed_from else [*group, attempt]
    return group


class FolderWatcher:
    """Looks for trouble in a data folder. What died before the first look is no news."""

    def __init__(self, dir: Folder = None, grace: float = _GRACE) -> None:
        self._folder = data_folder(dir)
        self._grace = grace
        self._since = timestamp()
        self._reporters: dict[str, Reporter] = {}
        self._alive: set[str] = set()
        self._dead_since: dict[str, float] = {}

    def look(self) -> None:
        for name in project_names(self._folder):
            location = Location(self._folder, name)
            if location.writable:  # else it could not be known who has told what
                with suppress(StepwellError, OSError):  # it is busy or damaged, or was deleted
                    self._look_at(self._reporters.setdefault(name, Reporter(location, {})))

    def _look_at(self, reporter: Reporter) -> None:
        query = """SELECT run_id, attempt_id, heard_at, json_extract(provenance, '$.supervised')
            FROM stepwell_attempts WHERE status IN ('running', 'crashed')
            AND json_extract(provenance, '$.alert_on_trouble') IS NOT 0"""
        with reporter.source.open() as reading:
            rows = reading.db.execute(query).fetchall()
            runs = reading.by_ids(list({row[0] for row in rows}))
        attempts = {each.id: each for run in runs for each in run.attempts}
        for run_id, id, heard_at, is_supervised in (row for row in rows if row[1] in attempts):
            attempt = attempts[id]
            if attempt.status is Status.RUNNING:
                self._alive.add(id)
                self._dead_since.pop(id, None)
                if not is_supervised:  # its `stepwell run` knows the limit
                    heard, beat = map(
                        parse_time, (heard_at or attempt.heartbeat_at, attempt.heartbeat_at)
                    )
                    reporter.stall(run_id, lag=(heard - beat).total_seconds())
            elif id in self._alive or (heard_at or attempt.heartbeat_at) > self._since:
                self._on_dead(reporter, run_id, id)

    def _on_dead(self, reporter: Reporter, run_id: str, id: str) -> None:
        now = time.monotonic()
        if now - self._dead_since.setdefault(id, now) >= self._grace:
            reporter.crash(run_id, id)
            self._dead_since[id] = float("inf")
