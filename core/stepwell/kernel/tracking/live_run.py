"""A run, as the training script sees it. Features add their calls in a subclass."""

import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson

from stepwell.kernel.errors import UsageError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.hooks.host import Plugin, installed_plugins, provided
from stepwell.kernel.journal import format
from stepwell.kernel.journal.live import ClosedJournalError
from stepwell.kernel.records.configs import ConfigSnapshot
from stepwell.kernel.records.decoding import decode
from stepwell.kernel.records.encoding import encode_quickly, storable_text
from stepwell.kernel.records.labels import bounded, checked_kind, checked_label, checked_tags
from stepwell.kernel.records.model import AlertLevel, Attempt, Status, microseconds, timestamp
from stepwell.kernel.records.secrets import redact_text
from stepwell.kernel.records.stream import ALERTS, ATTEMPT, CHANGE, SYSTEM_METRICS, Change
from stepwell.kernel.state import clock, registry, sections
from stepwell.kernel.storage.location import Location
from stepwell.kernel.tracking import endings, exits
from stepwell.kernel.tracking.alerts import Alerts, level_named
from stepwell.kernel.tracking.config import Config, without_redacted
from stepwell.kernel.tracking.endings import Ending
from stepwell.kernel.tracking.recorder import Recorder
from stepwell.kernel.tracking.summary import Summary
from stepwell.kernel.tracking.values import MAX_STEP, ValueEncoder

FINISH_TIMEOUT = 30.0
_ROW = format.ROW.encode()
_BUILT_IN = (sections.CONFIG, sections.SUMMARY, sections.LABELS, sections.TAGS)


class Progress(NamedTuple):
    """Where a run stands when this process takes it up."""

    next_step: int = 0
    config: Mapping[str, Any] = {}
    summary: Mapping[str, Any] = {}
    notes: str | None = None
    resumed: bool = False
    definitions: Mapping[str, Mapping[str, Any]] = {}


class LiveRun:
    """Turns each call into a record in the run's journal."""

    def __init__(
        self,
        location: Location,
        attempt: Attempt,
        progress: Progress,
        options: Mapping[str, Any] | None = None,
        remote: Remote | None = None,
    ) -> None:
        self.id = attempt.run_id
        self.group = attempt.group
        self.project = location.project
        self.data_dir: Path = location.folder
        self.resumed = progress.resumed
        self.status = Status.RUNNING
        self.options: Mapping[str, Any] = options or {}
        self._name, self._tags, self._notes = attempt.run_name, attempt.tags, progress.notes
        self._location = location
        self._attempt = attempt
        self._remote = remote
        self._alerts = Alerts()
        self._next_step = progress.next_step
        self._declared = {name: dict(fields) for name, fields in progress.definitions.items()}
        self._clock = 0  # of its last change
        self._lock = threading.RLock()
        self._recorder: Recorder | None = None
        self._append: Callable[[bytes, int, bytes], None] = _no_journal
        self._plugins: list[Plugin] | None = None
        self._held: list[tuple[str, bytes]] | None = None  # its set-up, until it has a journal
        self._on_start: Callable[[], None] = lambda: None
        # All that outlives a call refers to this twin, so the program's letting go can be seen.
        self._inner = inner = self._twin()
        self._encoder = ValueEncoder(inner._rich_encoder, inner._load_encoders)
        self._config = Config(without_redacted(progress.config), inner._store_config)
        self._summary = Summary(inner._store_summary, progress.summary, inner._earlier_summary)
        self._own_values = self._summary._own

    def _twin(self) -> Self:
        """Another object for the same run."""
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__
        return twin

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LiveRun) and other._inner is self._inner

    def __hash__(self) -> int:
        return id(self._inner)

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        if label := checked_label(name):
            self._name = label
            self._change(sections.LABELS, orjson.dumps({"name": label}))

    @property
    def tags(self) -> tuple[str, ...]:
        return self._tags

    @tags.setter
    def tags(self, tags: Iterable[str]) -> None:
        earlier, self._tags = self._tags, checked_tags(tags)
        self._change(sections.TAGS, orjson.dumps(dict.fromkeys(self._tags, True)), earlier)

    @property
    def notes(self) -> str | None:
        return self._notes

    @notes.setter
    def notes(self, notes: str | None) -> None:
        self._notes = bounded(redact_text(str(notes))) if notes else None
        self._change(sections.LABELS, orjson.dumps({"notes": self._notes}))

    @property
    def config(self) -> Config:
        return self._config

    @config.setter
    def config(self, settings: object) -> None:
        if settings is not self._config:
            self._config.update(settings)

    @property
    def summary(self) -> Summary:
        return self._summary

    @property
    def step(self) -> int:
        """The step that the next `log()` without one will get."""
        return self._next_step

    def log(
        self,
        metrics: Mapping[Any, Any] | None = None,
        step: Any = None,
        commit: bool | None = None,
        sync: object = None,
        data: Mapping[Any, Any] | None = None,
    ) -> None:
        """Record a row. Once this returns, the row survives the death of the process.

        Without `step`, it is the highest so far plus one. With `commit=False` the next row shares
        this row's step. `data` is W&B's name for `metrics`, and its `sync` changes nothing.
        """
        snapshot = None
        if metrics is None:
            metrics = data
        payload = encode_quickly(metrics)
        if payload is None:
            snapshot = self._encoder.metrics(metrics, self._next_step if step is None else step)
            payload, metrics = snapshot.payload, snapshot.values
        if step is not None and not (type(step) is int and -MAX_STEP <= step <= MAX_STEP):
            step = self._encoder.step(step)
        with self._lock:
            if step is None:
                step = self._next_step
            if step >= self._next_step:
                self._next_step = step if commit is False or step == MAX_STEP else step + 1
            try:
                append = self._append  # quicker than calling it as a method
                append(_ROW, step, payload)
            except ClosedJournalError:
                self._record(format.ROW, payload, step)
            self._own_values.note_row(tuple(metrics), payload)  # type: ignore[arg-type]
        if (
            snapshot is not None
            and snapshot.non_finite
            and (news := self._alerts.on_first(snapshot.non_finite))
        ):
            self.alert(*news, AlertLevel.WARN, step)

    def log_system(self, metrics: Mapping[Any, Any]) -> None:
        """Record a row of system metrics. It has a time and no step."""
        payload = encode_quickly(metrics) or self._encoder.metrics(metrics).payload
        self._record(SYSTEM_METRICS, payload)

    def alert(
        self,
        title: str,
        text: str | None = None,
        level: str = "warn",
        step: Any = None,
        webhook_url: str | None = None,
        wait_duration: float | timedelta | None = None,
    ) -> None:
        """Record an alert, by default at the highest step so far, and send it to the sinks.

        `webhook_url` takes the place of the run's, for this alert. With `wait_duration`, it is
        dropped if one of the same title was recorded within that many seconds.
        """
        if wait_duration and self._alerts.is_too_soon(str(title), wait_duration):
            return
        if (known := level_named(level)) is None:
            message = f"An alert's level is info, warn or error. {level!r} is stored as warn."
            self._encoder.warnings.once("level", message)
        step = None if step is None else self._encoder.step(step)
        if step is None and self._next_step > 0:
            step = self._next_step - 1
        payload = self._alerts.payload(title, text, known or AlertLevel.WARN, step, webhook_url)
        self._record(ALERTS, payload)

    def record(self, kind: str, fields: Mapping[str, Any]) -> None:
        """Add a record of a plugin's own kind. It is as safe as a row, and follows the run."""
        if (known := registry.kinds.get(checked_kind(kind))) and known.store:
            raise UsageError(f"{kind!r} is one of Stepwell's own kinds. Choose another name.")
        payload = encode_quickly(fields) or self._encoder.metrics(fields).payload
        self._record(kind, payload, self._next_step)

    def update_section(
        self,
        section: str,
        values: Mapping[str, Any],
        remove: Collection[str] = (),
        project_wide: bool = False,
    ) -> None:
        """Set keys in a plugin's own section of the run's state, or of the project's."""
        if checked_kind(section) in _BUILT_IN:
            raise UsageError(f"{section!r} is one of Stepwell's own sections. Choose another name.")
        self._change(section, self._encoder.metrics(values).payload, remove, project_wide)

    def record_provenance(self, facts: Mapping[str, Any]) -> None:
        """Add to what is known of how this attempt was launched. Credentials are left out."""
        self._report(provenance=orjson.Fragment(self._encoder.settings(facts).payload))

    def flush(self, timeout: float | None = FINISH_TIMEOUT) -> bool:
        """Wait until SQLite holds all that was logged. False if it does not, in that time."""
        recorder = self._recorder
        return recorder.writer.flush(timeout) if recorder else True

    def finish(
        self,
        exit_code: int | None = None,
        quiet: bool | None = None,
        *,
        error: BaseException | str | None = None,
        stopped: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """End the run.

        It has failed if there is an `error`, an `exit_code` other than 0, or an exception on its
        way out, as in a `finally`. `stopped` is the reason for ending early on purpose.
        Without `timeout`, it takes up to 30 seconds, and longer only while data is being sent.
        """
        if error is None and exit_code is not None:
            error = f"Exit code {exit_code}" if exit_code else None
        elif error is None and not stopped:
            error = exits.passing_exception()
        self._end(endings.ending_for(error, stopped), timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._end(endings.ending_for(error))

    def __repr__(self) -> str:
        return f"<Run {self.name!r} of project {self.project!r}, {self.status}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles end up in checkpoints, so they hold no options and no credentials.
        config = decode(ConfigSnapshot(self._config).payload)
        progress = Progress(self._next_step, config, notes=self._notes, resumed=self.resumed)
        attempt = self._attempt._replace(run_name=self.name, tags=self.tags)
        return type(self), (Location(self.data_dir, self.project), attempt, progress)

    # What features and the subclass fill in.

    def _rich_encoder(self, cls: type, step: int, is_metric: bool) -> Callable[[Any], Any] | None:
        return None

    def _earlier_summary(self) -> Mapping[str, Any]:
        return {}

    def _send_to(self, remote: Remote) -> None:
        pass

    def _before_end(self, timeout: float) -> None:
        pass

    def _after_fork(self) -> None:
        recorder, self._recorder = self._recorder, None
        self._lock = threading.RLock()
        self._append = _no_journal
        self._held = None
        if recorder:
            recorder.writer.journal.abandon()

    # Its journal.

    def _prepare(self, plugins: list[Plugin], on_start: Callable[[], None]) -> None:
        """Hold back what only sets the run up, until `_start` or something worth keeping."""
        self._plugins, self._on_start, self._held = plugins, on_start, []

    def _start(self) -> None:
        with self._lock:
            held, self._held = self._held or [], None
            recorder = self._open(self._plugins)
            self._report()  # with this first record, the run outlives a kill
            for kind, payload in held:
                recorder.append(kind.encode(), 0, payload)
        recorder.announce()
        self._on_start()

    def _open(self, plugins: list[Plugin] | None) -> Recorder:
        recorder = self._recorder = Recorder(self._inner, plugins)
        self._append = recorder.append
        endings.watch(self._inner)
        return recorder

    def _record(self, kind: str, payload: bytes, step: int = 0, is_set_up: bool = False) -> None:
        with self._lock:
            if self._held is not None:
                if is_set_up:
                    self._held.append((kind, payload))
                    return
                self._start()
            try:
                self._append(kind.encode(), step, payload)
            except ClosedJournalError:
                self._open(None).append(kind.encode(), step, payload)

    def _change(
        self,
        section: str,
        values: bytes,
        remove: Collection[Any] = (),
        project_wide: bool = False,
        at: int | None = None,
    ) -> None:
        unset = [storable_text(str(key)) for key in remove]
        fragment: Any = orjson.Fragment(values)
        with self._lock:
            self._clock = max(self._clock, clock.now() + self._attempt.clock_shift)
            stamp = self._clock if at is None else at
            change = Change(section=section, set=fragment, unset=unset, clock=stamp)
            change["project_wide"] = project_wide
            self._record(CHANGE, orjson.dumps(change), is_set_up=section != sections.SUMMARY)

    def _report(self, **news: Any) -> None:
        self._record(ATTEMPT, orjson.dumps({"id": self._attempt.id, **news}), is_set_up=True)

    def _report_ending(self, ending: Ending, finished_at: str) -> None:
        self.status = ending.status
        self._report(status=ending.status, error=ending.reason, finished_at=finished_at)

    def _end(self, ending: Ending, timeout: float | None = None) -> None:
        recorder = self._recorder
        if recorder is None and self._held is not None:  # it had nothing to keep
            self.status = ending.status
        if recorder is None or not recorder.begin_closing():
            return
        try:
            if not recorder.is_guest:
                self._report_ending(ending, now := timestamp())
                endings.note_ended(self._inner, now)
            self.status = self.status if self.status is not Status.RUNNING else ending.status
            limit = FINISH_TIMEOUT if timeout is None else timeout
            self._before_end(limit / 30)
            recorder.close(limit, may_overrun=timeout is None)
        finally:
            with self._lock:
                if self._recorder is recorder:
                    self._recorder = None
                    endings.forget(self._inner)

    def _inherit_config(self, config: Mapping[str, Any]) -> None:
        """Store a config that may have come from a server, where this copy lacks its keys."""
        start = microseconds(self._attempt.started_at) + self._attempt.clock_shift
        payload = self._encoder.settings(config).payload
        self._change(sections.CONFIG, payload, at=sections.first_value_clock(start))

    def _store_config(self, changed: Mapping[Any, Any], removed: Collection[Any]) -> None:
        if changed or removed:
            self._change(sections.CONFIG, self._encoder.settings(changed).payload, removed)

    def _store_summary(self, changed: Mapping[str, Any], removed: Collection[str]) -> bytes:
        payload = self._encoder.metrics(changed).payload
        self._change(sections.SUMMARY, payload, removed)
        return payload

    def _load_encoders(self) -> dict[Any, Any]:
        return provided(self._plugins or installed_plugins(), "encoders", run=self)


def _no_journal(kind: bytes, step: int, payload: bytes) -> None:
    raise ClosedJournalError
