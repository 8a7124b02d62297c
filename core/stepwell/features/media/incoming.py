"""Brings in media files from outside, and makes records name this project's copies."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from stepwell.features.media import folder
from stepwell.features.media.folder import is_plain_path
from stepwell.kernel.errors import UsageError
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.labels import fingerprint
from stepwell.kernel.state.registry import Receipt
from stepwell.kernel.storage.location import Location


class Sources(Protocol):
    """Remembers what a project has taken in, as an `Intake` does."""

    def add_sources(self, ids: Iterable[str]) -> None: ...
    def new_sources(self, ids: Iterable[str]) -> set[str]: ...


class IncomingMedia:
    def __init__(self, location: Location, receipt: Receipt, sources: Sources) -> None:
        self._sources = sources
        self._location = location
        self._receipt = receipt
        self.absent: list[str] = []
        self.refused: list[str] = []
        self.differing: list[str] = []

    def add_media(self, name: str, source: bytes | Path, replace: bool = False) -> str:
        if not is_plain_path(name):
            raise UsageError(f"A media path is relative, with no empty or '..' part, not {name!r}.")
        path = folder.media_folder(self._location) / name
        if name.startswith(f"{folder.SAVED_FILES}/") and not replace:
            self._add_saved(name, source, path)
        elif replace or not is_kept(path):  # these have names that are never used twice
            self._store(name, source)
        return f"{self._location.project}/{name}"

    def _add_saved(self, name: str, source: bytes | Path, path: Path) -> None:
        """Follow a file that its source has overwritten, unless it was also written here."""
        if path.is_file():
            if _is_same(source, path):
                return
            is_newer = isinstance(source, Path) and source.stat().st_mtime > path.stat().st_mtime
            if not is_newer or self._sources.new_sources([_state_of(name, path)]):
                self.differing.append(name)
                return
        self._store(name, source)
        self._sources.add_sources([_state_of(name, path)])

    def _store(self, name: str, source: bytes | Path) -> None:
        folder.store_file(self._location, source, name)
        self._receipt.added["files"] += 1

    def rehomed(self, payload: str, sources: Mapping[str, Path] | None) -> str:
        """JSON whose media are this project's. Those in `sources` are copied."""
        if '"file_path"' not in payload:
            return payload
        value = parse(payload)
        changed = [self._rehome(each, sources) for each in folder.media_values(value)]
        return dump(value) if any(changed) else payload

    def _rehome(self, value: dict[str, Any], sources: Mapping[str, Path] | None) -> bool:
        given = value["file_path"]
        project, _, name = given.replace("\\", "/").partition("/")
        if not (project and is_plain_path(name)):
            self.refused.append(given)
            value["file_path"] = None
            return True
        if sources and name in sources:
            self.add_media(name, sources[name])
        elif sources is not None and not is_kept(folder.media_folder(self._location) / name):
            self.absent.append(name)
        value["file_path"] = f"{self._location.project}/{name}"
        return bool(value["file_path"] != given)

    def close(self) -> None:
        for names, fate in (
            (self.absent, "that rows refer to are not in the source"),
            (self.refused, "have paths that lead out of the source, and were dropped"),
            (self.differing, "differ from the files of those names here, which were kept"),
        ):
            if names:
                count = len(set(names))
                self._receipt.notes.append(f"{count:,} file(s) {fate}, such as {names[0]!r}.")


def is_kept(path: str | Path) -> bool:
    """Whether the file is here. It is touched, since gc takes old files that nothing names yet."""
    with suppress(OSError):
        os.utime(path)
    return os.path.isfile(path)


def _state_of(name: str, path: Path) -> str:
    status = path.stat()
    return fingerprint(name, status.st_size, status.st_mtime_ns)


def _is_same(source: bytes | Path, path: Path) -> bool:
    if isinstance(source, bytes):
        return source == path.read_bytes()
    import filecmp

    return filecmp.cmp(source, path, shallow=False)
