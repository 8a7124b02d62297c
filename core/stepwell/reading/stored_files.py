"""Finds the files that a project's rows refer to.

Rows may come from anyone, so a path that leads out of the project's own folder is never followed.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from stepwell.notices import notify
from stepwell.store.location import Location
from stepwell.store.media import SAVED_FILES, media_folder

ReadRows = Callable[[str, str], Iterable[dict[str, Any]]]

_TABLES_WITH_MEDIA = ("metrics", "system_metrics", "configs", "traces", "stepwell_runs")


def media(location: Location, read: ReadRows, saved: bool) -> dict[str, Path]:
    root = media_folder(location)
    if not root.is_dir():
        return {}
    rows = (row for table in _TABLES_WITH_MEDIA for row in read(table, '"file_path"'))
    names = [path.partition("/")[2] for row in rows for path in _media_paths(row)]
    if saved:
        files = (path for path in (root / SAVED_FILES).rglob("*") if path.is_file())
        names += [path.relative_to(root).as_posix() for path in files]
    return _existing(root, names)


def blobs(location: Location, read: ReadRows) -> dict[str, Path]:
    root = location.artifacts / "blobs" / "sha256"
    entries = (entry for version in read("artifact_versions", "") for entry in version["manifest"])
    digests = (entry["digest"] for entry in entries if not entry.get("ref"))
    found = _existing(root, [f"{digest[:2]}/{digest}" for digest in digests])
    return {path.name: path for path in found.values()}


def _media_paths(value: Any) -> Iterator[str]:
    if type(value) is dict:
        if "_type" in value and type(path := value.get("file_path")) is str:
            yield path.replace("\\", "/")  # Trackio on Windows
        value = list(value.values())
    if type(value) is list:
        for item in value:
            yield from _media_paths(item)


def _existing(root: Path, names: list[str]) -> dict[str, Path]:
    real_root = os.path.realpath(root) + os.sep
    found = {
        name: root / name
        for name in dict.fromkeys(names)
        if not {"", ".."} & set(name.split("/"))
        and os.path.isfile(root / name)
        and os.path.realpath(root / name).startswith(real_root)
    }
    if absent := [name for name in dict.fromkeys(names) if name not in found]:
        notify(f"Left out {len(absent):,} file(s) that are not in {root}, such as {absent[0]!r}.")
    return found
