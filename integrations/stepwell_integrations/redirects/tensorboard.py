"""Stores the events that a `SummaryWriter` writes, as it writes them."""

import os
import threading
from functools import wraps
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

import stepwell
from stepwell_integrations.adapters import guarded
from stepwell_integrations.frameworks.callers import caller
from stepwell_integrations.frameworks.side_runs import start_side_run
from stepwell_integrations.redirects import imports, summaries
from stepwell_integrations.redirects.stand_ins import warn_once

_RUNNING = stepwell.Status.RUNNING
_SESSION_START = 1

_lock = threading.RLock()
_synced: list["_SyncedRun"] = []
_own_runs: dict[Path, stepwell.Run] = {}  # by the writers' folder
_described: set[Path] = set()  # the folders that `add_hparams` was called for
_writers: "WeakKeyDictionary[Any, _Writer]" = WeakKeyDictionary()


class _SyncedRun:
    """A run with `sync_tensorboard`. It takes the events of every writer in the process."""

    def __init__(self, run: stepwell.Run) -> None:
        self.run = run
        self._keys: dict[tuple[Path, str], str] = {}
        self._taken: set[str] = set()

    def key(self, folder: Path, tag: str) -> str:
        """Keep apart the curves of writers that share a tag, such as `train` and `val`."""
        if (key := self._keys.get((folder, tag))) is None:
            key = tag
            for part in reversed(folder.parts):
                if key in self._taken:
                    key = f"{part}/{key}"
            if key != tag:
                warn_once(f"Two writers have the tag {tag!r}. That of {folder} is {key!r}.")
            self._keys[folder, tag] = key
            self._taken.add(key)
        return key


class _Writer:
    """What is known of one event file."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plugins: dict[str, str] = {}  # only a tag's first value need name its plugin
        self.from_step: int | None = None
        self.owner, self.key = _callers_writer(folder)


def sync_to(run: stepwell.Run) -> None:
    _synced[:] = [*(each for each in _synced if each.run.status is _RUNNING), _SyncedRun(run)]


def listen(writer_class: Any) -> None:
    """Make a class of event writers hand over each event. Its files are written as before."""
    add_event, close = writer_class.add_event, writer_class.close

    @wraps(add_event)
    def add_and_store(writer: Any, event: Any) -> None:
        add_event(writer, event)
        _store(writer, event)

    @wraps(close)
    def close_and_end(writer: Any) -> None:
        close(writer)
        _end(writer)

    writer_class.add_event, writer_class.close = add_and_store, close_and_end


@guarded
def _store(event_writer: Any, event: Any) -> None:
    synced = next((each for each in reversed(_synced) if each.run.status is _RUNNING), None)
    if synced is None and "tensorboard" not in imports.redirected:
        return
    if (writer := _writers.get(event_writer)) is None:
        writer = _writers[event_writer] = _Writer(_folder_of(event_writer))
    if event.session_log.status == _SESSION_START:  # a writer's purge_step
        writer.from_step = event.step
    row, settings = _read(event, writer)
    if not (row or settings):
        return
    if synced:
        run, row = synced.run, {synced.key(writer.owner, tag): row[tag] for tag in row}
    else:
        run = _own_run(writer)
    if settings:
        run.config.update(settings)
    if row:
        run.log(row, event.step, commit=False)  # a `log()` without a step then shares this one


def _read(event: Any, writer: _Writer) -> tuple[dict[str, Any], dict[str, Any]]:
    row: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    for value in event.summary.value:
        if value.HasField("simple_value"):
            row[writer.key or value.tag] = float(str(np.float32(value.simple_value)))
            continue
        plugin = writer.plugins.setdefault(value.tag, value.metadata.plugin_data.plugin_name)
        if plugin == "hparams":
            settings |= summaries.hyperparameters(value)
        elif (rich := summaries.rich_value(value, plugin)) is not None:
            row[value.tag.removesuffix("/text_summary")] = rich
        else:
            warn_once(f"TensorBoard's {plugin or 'tensor'} values are not stored.")
    return row, settings


def _callers_writer(folder: Path) -> tuple[Path, str | None]:
    """Find whose values these are, and their key: two calls write to folders of their own."""
    if frame := caller("add_scalars", within=10):
        names = frame.f_locals
        return _folder_of(names["self"]._get_file_writer()), f"{names['main_tag']}/{names['tag']}"
    if frame := caller("add_hparams", within=12):
        parent = _folder_of(frame.f_locals["self"]._get_file_writer())
        if parent not in _described:  # further ones are a sweep's trials
            _described.add(parent)
            return parent, None
    return folder, None


def _folder_of(writer: Any) -> Path:
    return Path(os.path.abspath(writer.get_logdir()))


def _own_run(writer: _Writer) -> stepwell.Run:
    """Find the run of a writer's folder. As in TensorBoard, a later process adds to it."""
    folder = writer.owner
    with _lock:
        if (run := _own_runs.get(folder)) is None or run.status is not _RUNNING:
            here = Path.cwd()
            run = _own_runs[folder] = start_side_run(
                name=(folder.relative_to(here) if here in folder.parents else folder).as_posix(),
                id=_run_id(folder),
                resume="allow",
                from_step=writer.from_step,
                keep_points=run is not None,  # such as a test after training
            )
        return run


@guarded
def _end(event_writer: Any) -> None:
    """End a folder's run when its last writer closes."""
    if not threading.main_thread().is_alive():  # at exit, where the cause is found later
        return
    folder = _folder_of(event_writer)
    _writers.pop(event_writer, None)
    if (run := _own_runs.get(folder)) and folder not in [w.folder for w in [*_writers.values()]]:
        run.finish()


def _run_id(folder: Path) -> str:
    """Name a run after its folder's first event file: an emptied folder starts a new run."""
    import hashlib

    first = min((file.name for file in folder.glob("*tfevents*")), default="")
    return hashlib.sha256(os.fsencode(folder / first)).hexdigest()[:32]
