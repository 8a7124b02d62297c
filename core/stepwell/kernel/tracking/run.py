"""A run, as the training script sees it."""

import json
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple, Self

import orjson

from stepwell.api import wandb_stubs
from stepwell.features.artifacts.artifact import Artifact, FilePath
from stepwell.features.artifacts.logging import RunArtifacts
from stepwell.features.artifacts.sources import as_artifact
from stepwell.features.media.folder import media_folder
from stepwell.features.media.saving import PathLike, own_folder, save_files
from stepwell.kernel.errors import StepwellError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.hooks.host import Plugin, installed_plugins, provided
from stepwell.kernel.journal.live import ClosedJournalError
from stepwell.kernel.records.configs import ConfigSnapshot
from stepwell.kernel.records.decoding import decode
from stepwell.kernel.records.encoding import Snapshot, encode_quickly, storable_text
from stepwell.kernel.records.labels import checked_label, checked_tags
from stepwell.kernel.records.model import AlertLevel, Attempt, Kind, Status
from stepwell.kernel.records.secrets import redact_text
from stepwell.kernel.storage.location import Location
from stepwell.kernel.tracking import endings
from stepwell.kernel.tracking.config import Config
from stepwell.kernel.tracking.names import new_writer_id
from stepwell.kernel.tracking.recorder import Recorder
from stepwell.kernel.tracking.summary import LastValues, Summary
from stepwell.kernel.tracking.values import MAX_STEP, ValueEncoder

FINISH_TIMEOUT = 30.0
MAX_TEXT = 100_000  # characters of an alert or a traceback
_ROW = Kind.ROW.encode()


class Progress(NamedTuple):
    """Where a run stands when this process takes it up."""

    next_step: int = 0
    config: Mapping[str, Any] = {}
    summary: Mapping[str, Any] = {}
    resumed: bool = False


class Run(wandb_stubs.RunCalls):
    """Made by `stepwell.init()`. Safe to use from any thread and from signal handlers.

    A forked child, an unpickled copy and a call after `finish()` can all still log. Such a guest
    gets a journal of its own, and its `finish()` does not end the run.
    """

    def __init__(
        self,
        location: Location,
        attempt: Attempt,
        progress: Progress,
        options: Mapping[str, Any] | None = None,
        remote: Remote | None = None,
    ) -> None:
        self.id = attempt.run_id
        self._name = attempt.run_name
        self.group = attempt.group
        self._tags = attempt.tags
        self.project = location.project
        self.data_dir: Path = location.folder
        self.resumed = progress.resumed
        self.status = Status.RUNNING
        self.options: Mapping[str, Any] = options or {}
        self._location = location
        self._attempt = attempt
        self._remote = remote
        self._webhooks: dict[str, str] = {}  # of alerts on their way to the sinks
        self._next_step = progress.next_step
        self._lock = threading.RLock()
        self._recorder: Recorder | None = None
        self._append: Callable[[bytes, int, bytes], None] = _no_journal
        self._plugins: list[Plugin] | None = None
        self._encoder = ValueEncoder(location, self.name, self._load_encoders)
        self._artifacts = RunArtifacts(self)
        self._non_finite_keys: set[str] = set()
        self._config = Config(progress.config, self._store_config)
        self._alert_times: dict[str, float] = {}
        self._last_values = LastValues(self._earlier_summary)
        self._summary = Summary(self._store_summary, progress.summary, self._last_values)

    def _start(self, plugins: list[Plugin], config: Mapping[Any, Any]) -> None:
        self._plugins = plugins
        recorder = self._open(plugins)
        if self._remote and self.resumed:  # the config may have come from the server
            self._store_config(self._config, ())
        self._config.update(config)
        if self.group is not None:  # where Trackio looks for it
            self._store_config({"_Group": self.group}, ())
        recorder.announce()

    def _open(self, plugins: list[Plugin] | None) -> Recorder:
        recorder = self._recorder = Recorder(self, plugins)
        self._append = recorder.append
        endings.watch(self)
        return recorder

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        if (label := checked_label(name)) and label != self._name:
            self._name = label
            self._record(Kind.NAME, orjson.dumps(label))

    @property
    def tags(self) -> tuple[str, ...]:
        return self._tags

    @tags.setter
    def tags(self, tags: Iterable[str]) -> None:
        earlier, self._tags = self._tags, checked_tags(tags)
        self._record(Kind.TAGS, orjson.dumps([self._tags, [*set(earlier) - set(self._tags)]]))

    @property
    def dir(self) -> str:
        """A folder for this run's own files, as in W&B. They count as saved files."""
        return str(own_folder(self._location, self.id))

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

    def log(self, metrics: Mapping[Any, Any], step: Any = None, commit: bool | None = None) -> None:
        """Record a row. Once this returns, the row survives the death of the process.

        Without `step`, it is the highest so far plus one. With `commit=False` the next row shares
        this row's step.
        """
        snapshot = None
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
                self._append(_ROW, step, payload)
            except ClosedJournalError:
                self._record(Kind.ROW, payload, step)
            self._last_values.note_row(tuple(metrics), payload)
        if snapshot is not None and snapshot.non_finite:
            self._alert_on_first(snapshot.non_finite, step)

    def log_system(self, metrics: Mapping[Any, Any]) -> None:
        """Record a row of system metrics. It has a time and no step."""
        payload = encode_quickly(metrics) or self._encoder.metrics(metrics).payload
        self._record(Kind.SYSTEM, payload)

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
        if wait_duration and self._is_too_soon(str(title), wait_duration):
            return
        name = str(getattr(level, "value", level)).lower().replace("warning", "warn")
        if name not in list(AlertLevel):
            message = f"An alert's level is info, warn or error. {level!r} is stored as warn."
            self._encoder.warnings.once("level", message)
            name = AlertLevel.WARN
        step = None if step is None else self._encoder.step(step)
        if step is None and self._next_step > 0:
            step = self._next_step - 1
        text = None if text is None else _bounded(text)
        fields = {"title": _bounded(title), "text": text, "level": name, "step": step}
        if webhook_url:  # a credential, so the journal gets only a ticket for it
            fields["webhook"] = ticket = new_writer_id()
            self._webhooks[ticket] = str(webhook_url).strip()
        self._record(Kind.ALERT, orjson.dumps(fields))

    def log_artifact(
        self,
        artifact_or_path: Artifact | FilePath,
        name: str | None = None,
        type: str | None = None,
        aliases: Iterable[str] | None = None,
        overwrite: bool = False,
    ) -> Artifact:
        """Store files as a version that this run made. `overwrite` removes the earlier versions."""
        artifact = as_artifact(artifact_or_path, name, type)
        return self._artifacts.log(artifact, aliases or (), overwrite)

    def use_artifact(self, artifact_or_name: Artifact | str, type: str | None = None) -> Artifact:
        """Find `[project/]name[:version or alias]`, and record it as an input of this run."""
        return self._artifacts.use(artifact_or_name, type)

    def alias_artifact(self, artifact_or_name: Artifact | str, alias: str) -> None:
        """Give a stored version an alias, taking it from the version that has it."""
        self._artifacts.alias(artifact_or_name, alias)

    def discard_artifact(self, artifact_or_name: Artifact | str) -> None:
        """Remove a version that this run alone made, unless it has an alias or a run used it."""
        self._artifacts.discard(artifact_or_name)

    def save(
        self, glob_str: PathLike, base_path: PathLike | None = None, policy: str = "now"
    ) -> list[str]:
        """Copy the matching files, as they are now, into the project. Returns the copies."""
        copies = save_files(self._location, glob_str, base_path)
        if self._attempt.destination:
            root = media_folder(self._location)
            names = [Path(copy).relative_to(root).as_posix() for copy in copies]
            self._record(Kind.SAVED, json.dumps(names).encode())
        return copies

    def record_provenance(self, facts: Mapping[str, Any]) -> None:
        """Add to what is known of how this attempt was launched. Credentials are left out."""
        self._patch(Kind.PROVENANCE, self._encoder.settings(facts), ())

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
        timeout: float = FINISH_TIMEOUT,
    ) -> None:
        """End the run, as failed if there is an `error` or an `exit_code` other than 0."""
        recorder = self._recorder
        if recorder is None or not recorder.begin_closing():
            return
        if error is None and exit_code:
            error = f"Exit code {exit_code}"
        self.status = Status.FINISHED if error is None else Status.FAILED
        try:
            self._artifacts.settle(timeout / 30)
            recorder.close(self.status, None if error is None else _describe(error), timeout)
        finally:
            with self._lock:
                if self._recorder is recorder:
                    self._recorder = None
                    endings.forget(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.finish(error=endings.failure_of(error))

    def __repr__(self) -> str:
        return f"<Run {self.name!r} of project {self.project!r}, {self.status}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles end up in checkpoints, so they hold no options and no credentials.
        config = decode(ConfigSnapshot(self._config).payload)
        progress = Progress(self._next_step, config, resumed=self.resumed)
        attempt = self._attempt._replace(run_name=self.name, tags=self.tags)
        return Run, (Location(self.data_dir, self.project), attempt, progress)

    def _record(self, kind: str, payload: bytes, step: int = 0) -> None:
        with self._lock:
            try:
                self._append(kind.encode(), step, payload)
            except ClosedJournalError:
                self._open(None).append(kind.encode(), step, payload)

    def _detach_from_parent(self) -> None:
        recorder, self._recorder = self._recorder, None
        self._lock = threading.RLock()
        self._append = _no_journal
        self._artifacts = RunArtifacts(self)
        if recorder:
            recorder.writer.journal.abandon()

    def _is_too_soon(self, title: str, wait: float | timedelta) -> bool:
        now = time.monotonic()
        seconds = wait.total_seconds() if isinstance(wait, timedelta) else wait
        if title in self._alert_times and now - self._alert_times[title] < seconds:
            return True
        self._alert_times[title] = now
        return False

    def _alert_on_first(self, non_finite: Mapping[str, float], step: int) -> None:
        keys = [key for key in non_finite if key not in self._non_finite_keys]
        if keys:
            self._non_finite_keys.update(keys)
            others = f" Also: {', '.join(keys[1:])}." if keys[1:] else ""
            text = f"This is its first value that is not finite.{others}"
            self.alert(f"{keys[0]} is {non_finite[keys[0]]}", text, AlertLevel.WARN, step)

    def _store_config(self, changed: Mapping[Any, Any], removed: Collection[Any]) -> None:
        self._patch(Kind.CONFIG, self._encoder.settings(changed), removed)

    def _store_summary(self, changed: Mapping[str, Any], removed: Collection[str]) -> bytes:
        snapshot = self._encoder.metrics(changed)
        self._patch(Kind.SUMMARY, snapshot, removed)
        return snapshot.payload

    def _patch(self, kind: str, changed: Snapshot, removed: Collection[Any]) -> None:
        names = orjson.dumps([storable_text(str(key)) for key in removed])
        self._record(kind, b"[%b,%b]" % (changed.payload, names))

    def _load_encoders(self) -> dict[Any, Any]:
        return provided(self._plugins or installed_plugins(), "encoders", run=self)

    def _earlier_summary(self) -> Mapping[str, Any]:
        if not self.resumed:
            return {}
        from stepwell.api.project import Project

        try:
            return Project(self.project, self.data_dir).run(self.id).summary
        except (StepwellError, OSError) as error:
            self._encoder.warnings.once("summary", f"The summary lacks earlier attempts: {error}")
            return {}


def _no_journal(kind: bytes, step: int, payload: bytes) -> None:
    raise ClosedJournalError


def _bounded(text: object) -> str:
    whole = str(text)
    if len(whole) > MAX_TEXT:
        whole = f"{whole[: MAX_TEXT // 2]} [cut] {whole[-MAX_TEXT // 2 :]}"
    return storable_text(whole).replace("\0", "\\x00")


def _describe(error: BaseException | str) -> str:
    import traceback

    text = error if isinstance(error, str) else "".join(traceback.format_exception(error))
    return redact_text(_bounded(text))
