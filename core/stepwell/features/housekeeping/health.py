"""Examines a project's files."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stepwell.kernel.errors import BusyError, FormatError, StoreError
from stepwell.kernel.journal.found import find_journals
from stepwell.kernel.journal.ownership import Liveness
from stepwell.kernel.state import replay
from stepwell.kernel.storage import database, schema
from stepwell.kernel.storage.location import Location

_LOW_SPACE = 100 << 20


class Finding(NamedTuple):
    check: str
    found: str
    advice: str | None = None  # given only if something is wrong


def examine(location: Location) -> Iterator[Finding]:
    """Stores abandoned journals, as any reader does, and changes nothing else."""
    yield _file_system(location)
    yield _disk(location)
    integrity = _integrity(location)
    yield integrity
    yield _journals(location, database_is_sound=integrity.advice is None)
    if damaged := sorted(location.journals.glob(f"*{replay.DAMAGED_SUFFIX}")):
        yield Finding(
            "garbled journals",
            ", ".join(map(str, damaged)),
            "Their sound records are stored. They are text: take what you can, and delete them.",
        )


def _file_system(location: Location) -> Finding:
    mode = "network: rollback journal and lease" if location.on_network else "local: WAL"
    access = "" if location.writable else ", read-only"
    return Finding("file system", f"{location.file_system} ({mode}){access}")


def _disk(location: Location) -> Finding:
    files = [location.database, Path(f"{location.database}-wal"), *location.journals.glob("*")]
    free = shutil.disk_usage(location.folder).free
    advice = "Free some space. Until then, live runs keep new rows in memory."
    found = f"{_megabytes(_size(files))} used, {_megabytes(free)} free"
    return Finding("disk", found, advice if free < _LOW_SPACE and location.writable else None)


def _integrity(location: Location) -> Finding:
    try:
        with database.reading(location, as_stored=True) as db:
            version = schema.stored_format(db)
            faults = [fault for (fault,) in db.execute("PRAGMA main.integrity_check(5)")]
    except FormatError as error:
        return Finding("database", "newer format", str(error))
    except BusyError as error:
        return Finding("database", "locked", str(error))
    except StoreError as error:
        faults = [str(error.__cause__ or error)]
    if faults == ["ok"]:
        return Finding("database", f"sound, format {version}" if version else "sound")
    return Finding(
        "database",
        f"damaged: {'; '.join(faults)}",
        f"Move {location.database} and its -wal and -shm files aside. Rebuild it with "
        "`sqlite3 OLD .recover | sqlite3 NEW`, or restore a backup. Waiting rows are then stored.",
    )


def _journals(location: Location, database_is_sound: bool) -> Finding:
    obstacle = "Mend the database first."
    if database_is_sound:
        try:
            replay.replay(location)
            obstacle = "A newer Stepwell, or their owner, can store them."
        except (StoreError, OSError) as error:
            obstacle = str(error)
    journals = find_journals(location)
    live, silent, waiting = (
        [journal for journal in journals if journal.liveness is state] for state in Liveness
    )
    size = _size(path for journal in waiting for path in journal.segments.values())
    found = f"{len(live)} live, {len(silent)} from silent hosts, {len(waiting)} waiting"
    if waiting:
        return Finding("journals", f"{found} ({_megabytes(size)})", f"Keep them. {obstacle}")
    return Finding("journals", found)


def _size(files: Iterable[Path]) -> int:
    total = 0
    for file in files:
        with suppress(OSError):
            total += file.stat().st_size
    return total


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
