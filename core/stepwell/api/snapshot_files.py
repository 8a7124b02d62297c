"""Finds the files that a project's rows refer to.

Rows may come from anyone, so a path that leads out of the project's own folder is never followed.
"""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from stepwell.features.media.folder import file_within, media_folder, media_values
from stepwell.features.media.saving import saved_files
from stepwell.kernel.notices import notify
from stepwell.kernel.storage.location import Location
from stepwell.kernel.storage.schema import JSON_COLUMNS
from stepwell.reading.choice import Choice

ReadRows = Callable[[str, str], Iterable[dict[str, Any]]]

_TABLES_WITH_MEDIA = [name for name in JSON_COLUMNS if name != "artifact_versions"]


def saved(location: Location, choice: Choice) -> list[Path]:
    if choice.keys is not None:
        return []
    if choice.run_ids is None:
        return saved_files(location)
    return [file for run_id in choice.run_ids for file in saved_files(location, run_id)]


def media(location: Location, read: ReadRows, saved: list[Path]) -> dict[str, Path]:
    root = media_folder(location)
    if not root.is_dir():
        return {}
    rows = (row for table in _TABLES_WITH_MEDIA for row in read(table, '"file_path"'))
    paths = (value["file_path"] for row in rows for value in media_values(row))
    names = [path.replace("\\", "/").partition("/")[2] for path in paths]  # Trackio on Windows
    return _existing(root, names + [path.relative_to(root).as_posix() for path in saved])


def blobs(location: Location, read: ReadRows) -> dict[str, Path]:
    root = location.artifacts / "blobs" / "sha256"
    entries = (entry for version in read("artifact_versions", "") for entry in version["manifest"])
    digests = (entry["digest"] for entry in entries if not entry.get("ref"))
    found = _existing(root, [f"{digest[:2]}/{digest}" for digest in digests])
    return {path.name: path for path in found.values()}


def _existing(root: Path, names: list[str]) -> dict[str, Path]:
    found = {name: path for name in dict.fromkeys(names) if (path := file_within(root, name))}
    if absent := [name for name in dict.fromkeys(names) if name not in found]:
        notify(f"Left out {len(absent):,} file(s) that are not in {root}, such as {absent[0]!r}.")
    return found
