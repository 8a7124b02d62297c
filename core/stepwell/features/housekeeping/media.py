"""Which media files the database still names.

No path in a row is ever followed: the files on disk are listed, and compared with the rows by key.
"""

import os
import re
import sqlite3
from collections.abc import Collection, Iterable
from contextlib import suppress

from stepwell.features.housekeeping.activity import open_attempts
from stepwell.features.housekeeping.project_files import files_in, remove_files
from stepwell.features.media.folder import SAVED_FILES, media_folder, run_folder_name
from stepwell.kernel.records.decoding import parse
from stepwell.kernel.storage.location import Location, folded_name, list_folder
from stepwell.kernel.storage.schema import JSON_COLUMNS, columns_of

_PATH = re.compile(rb'"file_path"\s*:\s*("(?:[^"\\]|\\.)*")')
_STEP = re.compile(r"-?[0-9]+")


def logged_files(location: Location) -> list[str]:
    """List the files in steps' folders. No row names saved files or Trackio's console logs."""
    root = media_folder(location)
    runs = [root / name for name in list_folder(root) if name != SAVED_FILES]
    files = files_in(*(folder for folder in runs if not folder.is_symlink()))
    return [
        path
        for path in files
        if os.sep in (folder := os.path.dirname(path)[len(str(root)) + 1 :])
        and _STEP.fullmatch(os.path.basename(folder))
    ]


def keys_by_owner(
    db: sqlite3.Connection, run_ids: Collection[str] = ()
) -> tuple[set[str], set[str]]:
    """Find the keys of the files that these runs name, and of those that anything else does."""
    theirs: set[str] = set()
    others: set[str] = set()
    for table, columns in JSON_COLUMNS.items():
        present = columns_of(db, table)
        owner = "NULL" if table == "artifact_versions" else "run_id"
        for column in filter(present.__contains__, columns):
            query = f"""SELECT {owner}, CAST({column} AS BLOB) FROM {table}
                WHERE CAST({column} AS TEXT) GLOB '*file_path*'"""
            for run_id, payload in db.execute(query):
                keys = (key_of(parse(path)) for path in _PATH.findall(payload))
                (theirs if run_id in run_ids else others).update(keys)
    for run_id, path in db.execute("SELECT run_id, file_path FROM pending_uploads"):
        (theirs if run_id in run_ids else others).add(key_of(path))
    return theirs, others


def busy_folders(location: Location) -> tuple[str, ...]:
    """List the folders of runs whose journals may name files that the database does not yet."""
    names = {run_folder_name(attempt.run_name) for attempt in open_attempts(location)}
    return tuple(f"{media_folder(location) / name}{os.sep}" for name in names)


def remove(location: Location, paths: Iterable[str]) -> None:
    """Remove files, and the folders that this empties unless a run may be about to use them."""
    paths = list(paths)
    remove_files(paths)
    busy, steps = busy_folders(location), set(map(os.path.dirname, paths))
    root = f"{media_folder(location)}{os.sep}"
    for folder in (*steps, *set(map(os.path.dirname, steps))):
        if folder.startswith(root) and not f"{folder}{os.sep}".startswith(busy):
            with suppress(OSError):
                os.rmdir(folder)


def key_of(path: str) -> str:
    """Reduce a path to its run's folder, step and name, however a system spells them."""
    return folded_name("/".join(path.replace("\\", "/").split("/")[-3:]))
