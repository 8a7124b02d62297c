"""Shuts out a writer that lost its lease.

It may only be suspended, in the middle of a commit, and go on writing when it wakes. So the next
holder replaces the database with a copy, which leaves that writer with a file that nobody reads.
This also sheds any lock of SQLite's that a dead host left on the file server.
"""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from stepwell.kernel.errors import BusyError
from stepwell.kernel.storage.flushing import flush_file

_SIDE_FILES = ("-journal", "-wal")


def replace_with_copy(database: Path, recover: Callable[[Path], None]) -> None:
    """`recover` opens the copy, so that SQLite undoes a half-made commit, and checks the lease."""
    copy = database.with_name(f".{database.name}.{os.urandom(4).hex()}")
    before = _state(database)
    try:
        for suffix in before:
            shutil.copy(f"{database}{suffix}", f"{copy}{suffix}")
        if _state(database) != before:
            raise BusyError(f"A writer that had stopped is changing {database}. Try again.")
        if "" in before:
            recover(copy)
            flush_file(copy)
            copy.replace(database)
        for suffix in _SIDE_FILES:
            Path(f"{database}{suffix}").unlink(missing_ok=True)
    finally:
        for suffix in ("", *_SIDE_FILES):
            Path(f"{copy}{suffix}").unlink(missing_ok=True)


def _state(database: Path) -> dict[str, tuple[int, int]]:
    state = {}
    for suffix in ("", *_SIDE_FILES):
        with suppress(FileNotFoundError), open(f"{database}{suffix}", "rb") as file:
            status = os.fstat(file.fileno())
            state[suffix] = (status.st_size, status.st_mtime_ns)
    return state
