"""Each folder of event files is a run, and each of its files an attempt."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

import stepwell
from stepwell_integrations.importers import finding
from stepwell_integrations.importers.clock import iso_times
from stepwell_integrations.importers.hparams import hparams_in
from stepwell_integrations.importers.skipping import Skipped
from stepwell_integrations.importers.tensorboard import values
from stepwell_integrations.importers.tensorboard.events import read_events, text
from stepwell_integrations.importers.tensorboard.records import read_records

Row = tuple[int, float, dict[str, Any], int]  # its step, time, values and end in the file

# Each value has an event of its own. Those of one step and about one time make one row.
_ROW_SECONDS = 0.05
_SESSION_START = 1
_TIMED = re.compile(r"\d{10}\.\d+")


def read(source: Path, intake: stepwell.Intake, name: str | None = None) -> None:
    folders = defaultdict(list)
    for file in finding.chosen_files("tensorboard", source):
        folders[file.parent].append(file)
    skipped = Skipped()
    for folder, files in folders.items():
        # A name starts with the file's time. A lone file belongs to the run of its whole folder.
        siblings = sorted(path for path in folder.glob("*tfevents*") if path.is_file())
        ids = {file: _file_id(file, intake) for file in siblings if file <= max(files)}
        ids |= {file: _file_id(file, intake) for file in files if file not in ids}
        if not any(ids[file] for file in files):
            skipped.add("file(s) without events", str(files[0]))
            continue
        run_id, label = next(filter(None, ids.values())), finding.run_name(folder, source, name)
        with intake.run(run_id, label, config=_hparams_below(folder, folders)) as run:
            for file in files:
                _EventFile(file, run, skipped).add_to_run(ids[file], intake)
            run.add_config(hparams_in(folder, intake))  # it has the types that events lack
    skipped.report(intake, source)


def _file_id(file: Path, intake: stepwell.Intake) -> str:
    """The same wherever the file is and however it grows. Empty until it holds an event."""
    first = list(islice(read_records(file, lambda fault, offset: None), 2))
    return intake.stable_id(file.name, first) if len(first) == 2 else ""


def _hparams_below(folder: Path, folders: dict[Path, list[Path]]) -> dict[str, Any]:
    """PyTorch's `add_hparams` writes to a folder named by the time. Several make a sweep."""
    below = [each for each in folder.iterdir() if each in folders and _TIMED.fullmatch(each.name)]
    settings: dict[str, Any] = {}
    for file in folders[below[0]] if len(below) == 1 else ():
        for *_, event in read_events(file, lambda fault, offset: None):
            for value in event.summary.values if event else ():
                if (plugin := value.metadata.plugin).name == b"hparams":
                    with suppress(DecodeError):  # its own run reports it
                        settings |= values.hyperparameters(plugin.content)
    return settings


class _EventFile:
    def __init__(self, file: Path, run: stepwell.IncomingRun, skipped: Skipped) -> None:
        self._file = file
        self._run = run
        self._skipped = skipped
        self._plugins: dict[str, str] = {}  # only a tag's first value need name its plugin
        self._started = self._ended = 0.0
        self._from_step: int | None = None

    def add_to_run(self, file_id: str, intake: stepwell.Intake) -> None:
        writer = intake.stable_id(self._run.id, file_id)[:16]
        stored = intake.highest_log_id(f"{writer}-")
        rows, size = self._rows(int(stored[17:]) if stored else 0), self._file.stat().st_size
        while batch := list(islice(rows, 4000)):
            steps, times, metrics, ends = zip(*batch, strict=True)
            log_ids = [f"{writer}-{end:013d}" for end in ends]
            self._run.add_rows(steps, iso_times(times), metrics, log_ids)
            intake.progress(self._file.parent.name, ends[-1] / size)
        if file_id:
            start, end = iso_times([self._started, self._ended])
            ending: dict[str, Any] = {"finished_at": end, "from_step": self._from_step}
            self._run.add_attempt(writer, "finished", start, writers=[writer], **ending)

    def _rows(self, stored_to: int) -> Iterator[Row]:
        """Those after the offset `stored_to`, since a file's last row can gain values."""
        row: dict[str, Any] = {}
        row_step, row_time, row_end, time, has_values = 0, 0.0, 0, 0.0, False
        for step, time, end, floats, event in read_events(self._file, self._skip):
            if not has_values:
                self._started = self._started or time
            tags, others = floats, {}
            if event is not None:
                self._note(event, has_values)
                found = event.summary.values
                others = {text(each.tag): each for each in found if not each.HasField("number")}
                if not (tags := floats | others):
                    continue
            has_values = True
            if (
                step != row_step
                or abs(time - row_time) > _ROW_SECONDS
                or not row.keys().isdisjoint(tags)
            ):
                if row:
                    yield row_step, row_time, row, row_end
                row, row_step, row_time = {}, step, time
            if end > stored_to:
                row |= floats
            for tag in others:
                self._add_other(row if end > stored_to else None, tag, others[tag], step)
            row_end = end
        self._ended = time
        if row:
            yield row_step, row_time, row, row_end

    def _note(self, event: Any, has_values: bool) -> None:
        if event.session.status == _SESSION_START and not has_values:
            self._from_step = event.step  # a writer's purge_step
        if event.HasField("graph"):
            self._skipped.add("graph(s)", f"that of {self._file.parent}")

    def _add_other(self, row: dict[str, Any] | None, tag: str, value: Any, step: int) -> None:
        if (plugin := self._plugins.get(tag)) is None:
            plugin = self._plugins[tag] = text(value.metadata.plugin.name)
        try:
            if plugin == "hparams":
                self._run.add_config(values.hyperparameters(value.metadata.plugin.content))
            elif row is not None:
                key = tag.removesuffix("/text_summary") if plugin == "text" else tag
                while key in row:
                    key += "_"
                row[key] = values.decoded(value, plugin, step, self._run)
        except values.UnsupportedError as kind:
            self._skipped.add(f"{kind} value(s)", repr(tag))
        except (DecodeError, struct.error):
            self._skipped.add("damaged value(s)", repr(tag))

    def _skip(self, what: str, offset: int) -> None:
        self._skipped.add(what, f"at byte {offset:,} of {self._file.name}")
