"""Stores a run's source as one zip file, named after its content, so that equal trees share it."""

import hashlib
import io
import os
import stat
import sys
import zipfile
from typing import NamedTuple, TypedDict

from stepwell.features.code.choosing import Sources
from stepwell.features.code.plugin import Start
from stepwell.features.code.records import (
    CODE,
    FOLDER,
    LARGEST_FILE,
    LARGEST_TREE,
    MOST_FILES,
)
from stepwell.features.code.redaction import redact_source
from stepwell.features.media.folder import is_plain_path, media_folder, store_file
from stepwell.features.media.incoming import is_kept
from stepwell.kernel.records.encoding import storable_text
from stepwell.kernel.records.secrets import redact_arguments, redact_text, secret_variables
from stepwell.kernel.tracking.live_run import LiveRun

_MOST_LISTED = 100
REDACTED_MARK = b"redacted"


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


class _File(NamedTuple):
    content: bytes
    is_executable: bool


class Saver:
    def __init__(self, run: LiveRun, start: Start) -> None:
        self._run = run
        self._started = start.time
        self._cwd = os.path.realpath(start.cwd)
        self._sources = Sources(start.cwd, start.arguments, start.modules)
        self.add_imports = self._sources.add_imports
        self._files: dict[str, _File] = {}
        self._size = 0
        self._changed: list[str] = []

    def save(self) -> None:
        """Read the files that have not been read, store the tree if it is new, and record it."""
        left_out = self._sources.left_out
        for path in self._sources.paths:
            if path not in self._files and path not in left_out and (reason := self._read(path)):
                left_out[path] = reason
        if not self._files and all(map(os.path.isabs, left_out)):  # as in a notebook
            return
        location, name = self._run._location, f"{FOLDER}/{self._digest()}.zip"
        if not is_kept(media_folder(location) / name):
            store_file(location, self._archive(), name)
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
        self._run.record(CODE, record)

    def _read(self, path: str) -> str | None:
        """Read a file, or return why not. One that was deleted is simply not in the tree."""
        file = os.path.join(self._sources.root, path)
        try:
            status = os.lstat(file)
            if reason := self._reason_against(path, status):
                return reason
            with open(file, "rb", buffering=0) as source:
                content = source.read(status.st_size)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return "unreadable"
        if b"\0" in content:
            return "binary"
        if status.st_mtime > self._started:
            self._changed.append(path)
        self._files[path] = _File(content, bool(status.st_mode & stat.S_IXUSR))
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

    def _digest(self) -> str:
        """Hash the tree as it is, since redacting it takes far longer, and is needed only once."""
        files = sorted(self._files.items())
        listing = [(path, len(file.content), file.is_executable) for path, file in files]
        whole = b"".join(file.content for _, file in files)
        known = sorted(n for value, n in secret_variables().items() if os.fsencode(value) in whole)
        return hashlib.sha256(ascii([listing, known]).encode() + whole).hexdigest()

    def _archive(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for path, file in sorted(self._files.items()):
                text = redact_source(path, file.content.decode(errors="surrogateescape"))
                content = text.encode(errors="surrogateescape")
                member = zipfile.ZipInfo(path)
                member.external_attr = (0o100755 if file.is_executable else 0o100644) << 16
                member.comment = b"" if content == file.content else REDACTED_MARK
                archive.writestr(member, content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()
