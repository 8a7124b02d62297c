"""Reads a run's source files, and records their snapshot."""

import os
import stat
import sys
import time
from typing import TypedDict

from stepwell.features.code.archive import SourceFile, store_archive
from stepwell.features.code.choosing import Sources
from stepwell.features.code.plugin import Start
from stepwell.features.code.records import CODE, LARGEST_FILE, LARGEST_TREE, MOST_FILES
from stepwell.features.media.folder import is_plain_path, media_folder
from stepwell.features.media.incoming import is_kept
from stepwell.kernel.records.encoding import storable_text
from stepwell.kernel.records.secrets import (
    redact_arguments,
    redact_text,
    secret_variables,
)
from stepwell.kernel.tracking.live_run import LiveRun

_MOST_LISTED = 100
_COARSEST_CLOCK = 2.0  # seconds within which a file system may give two changes one time
_LONGEST_REUSE = 5.0  # after which git is asked again


class CodeRecord(TypedDict):
    _type: str
    file_path: str  # of a zip file, in which a redacted member has a comment
    root: str
    cwd: str
    command: list[str]
    left_out: dict[str, str]  # the first of such paths, each with the reason
    left_out_count: int
    changed: list[str]  # between `init` and their copy
    is_whole: bool  # it has what git tracks, and not only what the run has used


class Saver:
    """Holds one reading of the tree. The process's next run can take it over, if it still holds."""

    def __init__(self, start: Start) -> None:
        self._start = start
        self._cwd = os.path.realpath(start.cwd)
        self._sources = Sources(start.cwd, start.arguments, start.modules)
        self.add_imports = self._sources.add_imports
        self._files: dict[str, SourceFile] = {}
        self._size = 0
        self._changed: list[str] = []
        self._git = os.path.join(self._sources.root, ".git")
        self._change_times = {self._git: _change_time(self._git)}
        self._stored: tuple[object, str] = (None, "")  # what was archived, and as which file

    def holds_for(self, start: Start) -> bool:
        """Whether reading the tree again would give the same."""
        first = self._start
        settled = (first.time - _COARSEST_CLOCK) * 1e9
        return (
            (start.cwd, start.arguments) == (first.cwd, first.arguments)
            and 0 <= time.time() - first.time < _LONGEST_REUSE
            and all(
                then < settled and _change_time(file) == then
                for file, then in self._change_times.items()
            )
        )

    def save(self, run: LiveRun) -> None:
        """Read the files that have not been read, store the tree if it is new, and record it."""
        left_out = self._sources.left_out
        for path in self._sources.paths:
            if path not in self._files and path not in left_out and (reason := self._read(path)):
                left_out[path] = reason
        if not self._files and all(map(os.path.isabs, left_out)):  # as in a notebook
            return
        location, (archived, name) = run._location, self._stored
        state = len(self._files), dict(secret_variables())
        if state != archived or not is_kept(media_folder(location) / name):
            self._stored = state, (name := store_archive(location, self._files))
        record = CodeRecord(
            _type="stepwell.code",
            file_path=f"{location.project}/{name}",
            root=self._sources.root,
            cwd=self._cwd,
            command=[redact_text(each) for each in redact_arguments(sys.orig_argv)],
            left_out=dict(list(left_out.items())[:_MOST_LISTED]),
            left_out_count=len(left_out),
            changed=self._changed[:_MOST_LISTED],
            is_whole=self._sources.is_whole,
        )
        run.record(CODE, record)

    def _read(self, path: str) -> str | None:
        """Read a file, or return why not. One that was deleted is simply not in the tree."""
        file = os.path.join(self._sources.root, path)
        try:
            status = os.lstat(file)
            self._change_times[file] = _time_in(status)
            if reason := self._reason_against(path, status):
                return reason
            with open(file, "rb", buffering=0) as source:
                content = source.read(status.st_size)
        except (FileNotFoundError, NotADirectoryError):
            self._change_times[file] = 0
            return None
        except OSError:
            return "unreadable"
        if b"\0" in content:
            return "binary"
        if status.st_mtime > self._start.time:
            self._changed.append(path)
        self._files[path] = SourceFile(content, bool(status.st_mode & stat.S_IXUSR))
        self._size += len(content)
        return None

    def _reason_against(self, path: str, status: os.stat_result) -> str | None:
        if not stat.S_ISREG(status.st_mode):
            return "a link, or no ordinary file"
        if storable_text(path) != path or not is_plain_path(path):
            return "an unusable name"
        if status.st_size > LARGEST_FILE:
            return f"over {LARGEST_FILE >> 20} MB"
        if len(self._files) >= MOST_FILES or self._size + status.st_size > LARGEST_TREE:
            return f"past {MOST_FILES:,} files or {LARGEST_TREE >> 20} MB in all"
        return None


def _change_time(file: str) -> int:
    try:
        return _time_in(os.lstat(file))
    except OSError:
        return 0


def _time_in(status: os.stat_result) -> int:
    return max(status.st_ctime_ns, status.st_mtime_ns)  # on Windows the first is its creation
