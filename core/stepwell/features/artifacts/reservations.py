"""Folders in which a process gathers blobs, and names those that it is about to store."""

import os
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from stepwell.kernel.journal.ownership import lock_scope
from stepwell.kernel.storage.fork_safety import PrivateFile
from stepwell.kernel.storage.location import Location, list_folder, make_folder
from stepwell.kernel.storage.locks import try_lock

_OWNER = "owner"
_DIGESTS = "claims"
_ABANDONED_AFTER = 7 * 24 * 3600  # for an owner whose lock cannot be seen from here


class Claim:
    def __init__(self, location: Location) -> None:
        for folder in abandoned(location):
            if not (folder / _DIGESTS).exists():  # else a journal may hold the version
                remove(folder)
        self.folder = _staging(location) / os.urandom(8).hex()
        make_folder(self.folder)
        self._owner = PrivateFile(self.folder / _OWNER, os.O_RDWR | os.O_CREAT)
        with suppress(OSError):
            if try_lock(self._owner.descriptor):
                os.write(self._owner.descriptor, _mark(location))

    def name(self, digests: Iterable[str]) -> None:
        (self.folder / _DIGESTS).write_text(" ".join(digests))

    def release(self) -> None:
        self._owner.close()
        remove(self.folder)


def claimed(location: Location, ignoring: Iterable[Path] = ()) -> set[str]:
    digests: set[str] = set()
    for folder in set(_folders(location)).difference(ignoring):
        with suppress(FileNotFoundError, NotADirectoryError):
            digests.update((folder / _DIGESTS).read_text().split())
    return digests


def abandoned(location: Location) -> list[Path]:
    """List the folders of processes that have died."""
    return [folder for folder in _folders(location) if _is_abandoned(location, folder)]


def remove(folder: Path) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(location: Location, folder: Path) -> bool:
    with suppress(OSError), closing(PrivateFile(folder / _OWNER, os.O_RDONLY)) as owner:
        if (folder / _OWNER).read_bytes() == _mark(location):
            return try_lock(owner.descriptor, shared=True)
    with suppress(OSError):
        return time.time() - folder.stat().st_mtime > _ABANDONED_AFTER
    return False


def _mark(location: Location) -> bytes:
    return f"locked {lock_scope(location)}".encode()


def _staging(location: Location) -> Path:
    return location.artifacts / "staging"


def _folders(location: Location) -> list[Path]:
    return [_staging(location) / name for name in list_folder(_staging(location))]
