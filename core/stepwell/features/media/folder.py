"""A project's media files: `media/{project}/{run name}/{step}/`, and `files/` beside the runs."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from stepwell.kernel.storage.location import Location, make_folder, name_fault

SAVED_FILES = "files"
_NOT_IN_PATHS = r"[\0\\:]" if os.name == "nt" else r"\0"

_unsynced: dict[Path, list[Path]] = {}  # with the folders that each file changed


def media_folder(location: Location) -> Path:
    return location.folder / "media" / location.project


def run_folder_name(run_name: str) -> str:
    """The name itself, as Trackio has it, unless that is unsafe as a folder on some system."""
    if run_name and not name_fault(run_name) and run_name.casefold() != SAVED_FILES:
        return run_name
    return "_" + re.sub(r"[^\w-]", "_", run_name)[:45]


def store_media(
    location: Location, run_name: str, step: int, content: bytes | Path, extension: str
) -> str:
    """Write a new file, which `sync_new_media` then syncs. Returns its path below `media/`."""
    ending = extension.lower() if re.fullmatch(r"[A-Za-z0-9]{1,10}", extension) else "bin"
    name = f"{run_folder_name(run_name)}/{step}/{os.urandom(16).hex()}.{ending}"
    path = media_folder(location) / name
    folders = _make_folder(path.parent)
    _write(content, path)
    _unsynced[path] = folders
    return f"{location.project}/{name}"


def sync_new_media() -> None:
    """Called before a commit, so that a power cut leaves no row without its file."""
    waiting = _unsynced.copy()
    _sync([*waiting, *{folder for folders in waiting.values() for folder in folders}])
    for path in waiting:
        _unsynced.pop(path, None)


def store_saved_file(location: Location, source: Path, name: Path) -> Path:
    """Copy a file to `files/{name}`."""
    return store_file(location, source, Path(SAVED_FILES, name))


def store_file(location: Location, content: bytes | Path, name: Path | str) -> Path:
    """Write a file below the media folder. An earlier one stays until the new one is whole."""
    path = media_folder(location) / name
    partial = media_folder(location) / f".{os.urandom(8).hex()}.partial"
    folders = _make_folder(path.parent)
    _write(content, partial)
    try:
        _sync([partial])
        if isinstance(content, Path):  # a private file stays private
            partial.chmod(content.stat().st_mode & 0o777)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync(folders)
    return path


def media_values(value: Any) -> Iterator[dict[str, Any]]:
    """The media in a stored value, at any depth."""
    if type(value) is dict:
        if "_type" in value and type(value.get("file_path")) is str:
            yield value
        value = list(value.values())
    if type(value) is list:
        for item in value:
            yield from media_values(item)


def is_plain_path(name: str) -> bool:
    return not ({"", ".", ".."} & set(name.split("/")) or re.search(_NOT_IN_PATHS, name))


def file_within(root: Path, name: str) -> Path | None:
    """The file `name` of the folder `root`, unless it is missing or leads out of that folder."""
    if not is_plain_path(name):
        return None
    inside = os.path.realpath(root / name).startswith(os.path.join(os.path.realpath(root), ""))
    return root / name if inside and os.path.isfile(root / name) else None


def _write(content: bytes | Path, path: Path) -> None:
    try:
        with path.open("xb") as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                import shutil

                with content.open("rb") as source:
                    shutil.copyfileobj(source, file, 1 << 20)
    except BaseException:
        path.unlink(missing_ok=True)
        raise


def _make_folder(folder: Path) -> list[Path]:
    """Returns the folders to sync: a file outlives a power cut only if their entries do."""
    return [folder, *(each.parent for each in make_folder(folder))]


def _sync(paths: list[Path]) -> None:
    for path in paths:
        flush_to_disk(path)


def flush_to_disk(path: Path, flush: Callable[[int], object] | None = None) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot flush a folder
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            (flush or os.fsync)(descriptor)
        finally:
            os.close(descriptor)
