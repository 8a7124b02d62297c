"""Lists and removes a project's files. Links are never followed."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stepwell.kernel.errors import BusyError
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location, list_folder

_DOOMED = ".deleted-"  # no project's name starts with a dot
_READER_WAIT = 3.0


def files_in(*folders: Path) -> Iterator[str]:
    for folder in folders:
        for place, _, names in os.walk(folder):
            yield from (os.path.join(place, name) for name in names)


def remove_files(paths: Iterable[str | Path]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            os.unlink(path)


def make_room(location: Location) -> None:
    """Drop the cache if the disk may be too full for a deletion, which writes before it frees."""
    import shutil

    if shutil.disk_usage(location.folder).free < database.size_on_disk(location):
        remove_folder(location.cache)


def remove_folder(folder: Path) -> None:
    import shutil

    if folder.is_symlink():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)


def project_folders(location: Location) -> list[Path]:
    """All but the journals, with the cache last. Only Trackio writes to `traces`."""
    shared = [location.folder / kind / location.project for kind in ("media", "traces")]
    return [*shared, location.artifacts, location.cache]


def refuse_if_open(paths: list[Path]) -> None:
    """On Windows, which removes nothing that is open, wait a little for readers to leave."""
    deadline = time.monotonic() + _READER_WAIT
    while os.name == "nt" and (path := next(filter(_is_open, paths), None)):
        if time.monotonic() > deadline:
            raise BusyError(f"Another program has {path} open. Close it, and try again.")
        time.sleep(0.05)


def _is_open(path: Path) -> bool:
    try:
        path.rename(path)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def doom(folder: Path) -> None:
    """Free a folder's name at once. Its contents can then go at leisure, or after a kill."""
    with suppress(FileNotFoundError):
        folder.rename(folder.with_name(_DOOMED + os.urandom(8).hex()))


def doomed_folders(data_folder: Path) -> list[Path]:
    parents = [folder.parent for folder in project_folders(Location(data_folder, "any"))]
    names = ((parent, name) for parent in parents for name in list_folder(parent))
    return [parent / name for parent, name in names if name.startswith(_DOOMED)]
