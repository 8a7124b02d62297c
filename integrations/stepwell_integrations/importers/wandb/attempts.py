"""Reads one `.wandb` file, which is one attempt at a run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson
from google.protobuf.message import DecodeError

import stepwell
from stepwell_integrations.importers.clock import LATEST, iso_times
from stepwell_integrations.importers.skipping import Skipped
from stepwell_integrations.importers.wandb import values
from stepwell_integrations.importers.wandb.framing import read_records
from stepwell_integrations.importers.wandb.media import Media
from stepwell_integrations.importers.wandb.messages import Record
from stepwell_integrations.importers.wandb.output import Output
from stepwell_integrations.importers.wandb.sections import Sections, Stamp

_BATCH_BYTES = 4 << 20  # of the file
_INTERRUPTED = 255  # the exit code of a run that W&B shows as killed
_LEVELS = {"INFO": "info", "ERROR": "error"}
_DAMAGE = (DecodeError, ValueError, TypeError, KeyError, OverflowError, RecursionError)
# Before each row, the client writes two summaries of its own, which are most of a file: one with
# the row's values, and one with the time so far. JSON cannot hold these bytes.
_COPY_OF_A_ROW = b"\x12\x05_step\x18\x01"
_RUNTIME, _RUNTIME_BYTES = b"\x12\x06_wandb\x12\x07runtime", 72

Row = tuple[int, float, str, str]  # its step, time, JSON and log id


def seconds(time: Any) -> float:
    return float(time.seconds + time.nanos / 1e9)


class Attempt:
    def __init__(
        self,
        file: Path,
        opening: Any,
        run: stepwell.IncomingRun,
        intake: stepwell.Intake,
        skipped: Skipped,
    ) -> None:
        """`opening` is the file's first run record."""
        self._file, self._opening = file, opening
        self._run, self._intake, self._skipped = run, intake, skipped
        start = (opening.start.seconds, opening.start.nanos)
        self._writer = intake.stable_id("wandb", opening.project, run.id, opening.host, start)[:16]
        self._media = Media(file, intake, run.id, skipped)
        self._sections = Sections(run, self._media)
        self._output = Output(run)
        self._started = self._time = min(max(seconds(opening.start), 0), LATEST)
        self._end = 0  # of the record that is being read
        self._step = -1
        self._first_step: int | None = None
        self._logged: dict[str, Any] = {}  # each key's latest value, as the file has it
        self._rows: list[Row] = []
        self._extra = 0  # bytes that those may have beyond their records', such as tables
        self._samples: list[Row] = []
        self._exit_code: int | None = None
        self._is_preempted = False
        self._provenance: dict[str, Any] = {}

    def read(self, follows_another: bool) -> None:
        size, flushed_at = self._file.stat().st_size, 0
        handlers: dict[str, Callable[[Any], None]] = {
            name: getattr(self, f"_on_{name}")
            for name in Record.DESCRIPTOR.fields_by_name
            if name != "row"
        }
        for data, end in read_records(self._file, self._skip):
            if _COPY_OF_A_ROW in data or (len(data) < _RUNTIME_BYTES and _RUNTIME in data):
                continue
            self._end = end
            try:
                for field, message in Record.FromString(data).ListFields():
                    if field.name == "row":
                        self._on_row(message, data)
                    else:
                        handlers[field.name](message)
            except _DAMAGE:
                self._skip("record(s) that cannot be read", self._end)
            if self._end - flushed_at + self._extra > _BATCH_BYTES:
                self._flush()
                flushed_at = self._end
                self._intake.progress(self._file.name, min(flushed_at / size, 1))
        self._flush()
        self._media.add_saved_files(replace=follows_another)
        self._finish(follows_another)

    def _on_row(self, message: Any, data: bytes) -> None:
        row = values.flat_row(message.columns)
        is_flat = row is not None and "_step" in row
        if row is None or not is_flat:
            row = values.any_row(data)
        step, time = row.pop("_step", None), row.pop("_timestamp", None)
        row.pop("_runtime", None)
        if type(step) is not int or abs(step) >= 1 << 62:
            self._skipped.explain("rows without a step were counted")
            step = self._step + 1
        time = self._passed(time) if type(time) in (int, float) else self._time
        self._logged |= row
        self._step = step
        if self._first_step is None:
            self._first_step = step
        if is_flat:
            payload = orjson.dumps(row, option=orjson.OPT_SORT_KEYS).decode()
        else:
            payload = self._intake.encode(self._media.converted(row, step))
            self._extra += len(payload)
        if payload != "{}":
            self._rows.append((step, time, payload, self._log_id()))

    def _on_sample(self, sample: Any) -> None:
        if row := values.system_row(sample.items):
            time = self._passed(seconds(sample.time))
            self._samples.append((0, time, self._intake.encode(row), self._log_id()))

    def _on_summary(self, changes: Any) -> None:
        self._sections.change_summary(changes, self._logged, max(self._step, 0), self._stamp())

    def _on_config(self, changes: Any) -> None:
        self._sections.change_config(changes, self._stamp())

    def _on_definition(self, definition: Any) -> None:
        self._sections.declare(definition, self._stamp())

    def _on_run(self, run: Any) -> None:
        self._sections.describe(run, self._stamp())
        names = ("entity", "project", "job_type", "sweep")
        origin = {name: getattr(run, name) for name in names if getattr(run, name)}
        self._add_provenance(run.git, host=run.host, wandb=origin)

    def _on_machine(self, machine: Any) -> None:
        self._add_provenance(machine.git, platform=machine.platform, python=machine.python)

    def _on_alert(self, alert: Any) -> None:
        level, step = _LEVELS.get(alert.level, "warn"), self._step if self._step >= 0 else None
        self._run.add_alert(alert.title, alert.text, level, step, self._time, self._log_id())

    def _on_artifact(self, artifact: Any) -> None:
        if artifact.type not in ("run_table", "wandb-run-incremental-table", "job"):
            self._skipped.add("artifact(s)", artifact.name)
        elif any(entry.path.startswith("media/") for entry in artifact.manifest.entries):
            self._skipped.add("set(s) of media inside a table", artifact.name)

    def _on_output(self, output: Any) -> None:
        self._passed(seconds(output.time))
        stream = "stdout" if output.is_stdout else "stderr"
        self._output.write(stream, output.text, self._time, self._log_id())

    _on_line = _on_output

    def _on_logged(self, logged: Any) -> None:
        line = logged.text.removesuffix("\n")
        self._output.write("logging", f"{line}\n", self._time, self._log_id())

    def _on_preempting(self, nothing: Any) -> None:
        self._is_preempted = True

    def _on_exit(self, exit: Any) -> None:
        self._exit_code = exit.code
        lasted = exit.milliseconds / 1000 or exit.seconds
        self._passed(max(self._started + lasted, self._time + 0.001))
        self._output.end(self._time, self._log_id())

    def _flush(self) -> None:
        if self._rows:
            steps, times, payloads, log_ids = zip(*self._rows, strict=True)
            self._run.add_rows(steps, iso_times(times), payloads, log_ids, trusted=True)
        if self._samples:
            _, times, payloads, log_ids = zip(*self._samples, strict=True)
            self._run.add_system_rows(iso_times(times), payloads, log_ids, trusted=True)
        self._rows, self._samples, self._extra = [], [], 0
        self._output.flush()

    def _finish(self, follows_another: bool) -> None:
        start, end = iso_times([self._started, self._time])
        self._sections.store(end)
        # Offline, the client cannot know where the run had got to, so these are not the same steps.
        counts_anew = (follows_another or self._opening.resumes) and self._first_step == 0
        if counts_anew and follows_another:  # `resume="allow"` marks a first attempt too
            self._skipped.explain(
                f"the steps of {self._run.id} start again at 0 where it was resumed, "
                "and its curves keep the points of both attempts"
            )
        status, error = self._ending()
        is_rewound = self._opening.branch.run == self._opening.id
        self._run.add_attempt(
            self._writer,
            status,
            start,
            heartbeat_at=end,
            finished_at=None if status == "running" else end,
            from_step=branch_step(self._opening) + 1 if is_rewound else None,
            error=error,
            provenance=self._provenance,
            writers=[self._writer],
            **({"keeps_points": True} if counts_anew else {}),
        )

    def _ending(self) -> tuple[str, str | None]:
        if self._exit_code == 0:
            return "finished", None
        if self._is_preempted:
            return "stopped", "pre-empted"
        if self._exit_code == _INTERRUPTED:
            return "stopped", "killed"
        if self._exit_code is None:
            return "running", None  # which shows as crashed, until an import brings its end
        return "failed", f"Exit code {self._exit_code}"

    def _add_provenance(self, git: Any, **facts: Any) -> None:
        facts["git"] = git.commit and {"commit": git.commit}
        self._provenance |= {name: fact for name, fact in facts.items() if fact}

    def _passed(self, time: float) -> float:
        """Move the clock on to a record's time. One that makes no sense is the latest known."""
        if not 0 < time < LATEST:
            return self._time
        if time > self._time:
            self._time = time
        return time

    def _log_id(self) -> str:
        return f"{self._writer}-{self._end:012d}"

    def _stamp(self) -> Stamp:
        return Stamp(round(self._time * 1e6), self._log_id())

    def _skip(self, what: str, offset: int) -> None:
        self._skipped.add(what, f"at byte {offset:,} of {self._file.name}")


def branch_step(opening: Any) -> int:
    """Give the step at which a run was forked or rewound."""
    return int(opening.branch.step) if abs(opening.branch.step) < 1 << 62 else 0
