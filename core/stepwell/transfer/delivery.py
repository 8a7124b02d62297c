"""Stores parcels so that no run is ever left in part, and no live writer waits for long.

Parcels that fit one short transaction get one. A longer series is first written to a file and
synced, then stored in turns. If that is cut short, whoever next opens the project finishes it.
"""

import os
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from stepwell.features.artifacts import tables
from stepwell.features.artifacts.merging import merge_artifact
from stepwell.kernel.errors import StoreError
from stepwell.kernel.records.decoding import parse
from stepwell.kernel.storage import database
from stepwell.kernel.storage.fork_safety import PrivateFile
from stepwell.kernel.storage.location import Location, list_folder
from stepwell.kernel.storage.locks import try_lock
from stepwell.transfer import contacts, merge_runs
from stepwell.transfer.merge_rows import RowMerger

# Its kind and its content, in JSON types. The kind is "run", which starts a run; the name of a
# table, for rows of that run; "record", for what that run did with an artifact; or "artifact".
Parcel = tuple[str, Any]

_READ_BUFFER = 4 << 20  # a parcel is a line of megabytes
_SUFFIX = ".import"
_DRAFT_SUFFIX = ".draft"
_DRAFT_LIFE = 3600
_LONGEST_TURN = 1.0
_GROWTH = 3  # from parcels to rows with their indexes, and the log that they pass through


@dataclass
class Receipt:
    """What an import did."""

    runs: list[str] = field(default_factory=list)  # the ids of the runs that it holds
    added: Counter[str] = field(default_factory=Counter)  # by table, and "runs" and "files"
    notes: list[str] = field(default_factory=list)  # what was skipped or changed, and why


class _Unpacker:
    def __init__(self, receipt: Receipt) -> None:
        self._receipt = receipt
        self._run_id = ""
        self._rows = RowMerger("")

    def store(self, db: sqlite3.Connection, kind: str, content: Any) -> None:
        added = self._receipt.added
        if kind == "run":
            self._start_run(db, content)
        elif kind == "artifact":
            added["artifact_versions"] += merge_artifact(db, content, self._receipt.notes)
        elif (name := merge_runs.stored_name(db, self._run_id)) is None:
            pass  # the run is deleted
        elif kind == "record":
            time, record, log_id = content
            if contacts.is_first_arrival(db, self._run_id, log_id):
                tables.apply_record(db, self._run_id, name, time, parse(record.encode()))
        else:
            added[kind] += self._rows.add(db, name, kind, content)

    def _start_run(self, db: sqlite3.Connection, run: dict[str, Any]) -> None:
        self._run_id, self._rows = run["id"], RowMerger(run["id"])
        if not run["restore"] and merge_runs.was_deleted(db, run):
            self._run_id = ""
            self._receipt.notes.append(
                f"Skipped the run {run['name']!r}, deleted here earlier. --restore brings it back."
            )
        else:
            self._receipt.added["runs"] += merge_runs.merge_run(db, run)
            self._receipt.runs.append(run["id"])


def deliver_at_once(location: Location, parcels: Iterable[Parcel], receipt: Receipt) -> None:
    unpacker = _Unpacker(receipt)
    with database.writing(location) as target, target.transaction() as db:
        for parcel in parcels:
            unpacker.store(db, *parcel)


def deliver_in_turns(
    location: Location, lines: Iterable[bytes], receipt: Receipt, report: Callable[[float], None]
) -> None:
    """`lines` are the parcels as JSON."""
    path = location.journals / f"{os.urandom(8).hex()}{_SUFFIX}"
    draft = path.with_suffix(_DRAFT_SUFFIX)
    try:
        with draft.open("xb") as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        _check_room(location, draft.stat().st_size)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    with closing(PrivateFile(path, os.O_RDONLY)) as claim:
        _claim(claim)
        _store_file(location, path, receipt, report)
    path.unlink(missing_ok=True)


def _check_room(location: Location, size: int) -> None:
    """Once the first turn is stored, a full disk would leave the run in part."""
    import shutil

    needed, free = int(size * _GROWTH), shutil.disk_usage(location.folder).free
    if free < needed:
        raise StoreError(
            f"Storing this run needs {(needed - free >> 20) + 1:,} MB more free space in "
            f"{location.folder}. None of it was imported."
        )


def resume_deliveries(location: Location) -> None:
    """Where locks cannot be seen this may help a live import, which does no harm."""
    for name in list_folder(location.journals):
        path = location.journals / name
        with suppress(FileNotFoundError):
            if name.endswith(_DRAFT_SUFFIX) and time.time() - path.stat().st_mtime > _DRAFT_LIFE:
                path.unlink()
            elif name.endswith(_SUFFIX):
                with closing(PrivateFile(path, os.O_RDONLY)) as claim:
                    if not _claim(claim):
                        continue
                    _store_file(location, path, Receipt(), lambda share: None)
                path.unlink()


def is_under_way(location: Location) -> bool:
    return any(name.endswith(_SUFFIX) for name in list_folder(location.journals))


def _claim(file: PrivateFile) -> bool:
    with suppress(OSError):
        return os.name == "nt" or try_lock(file.descriptor)  # on Windows a lock bars reading
    return True


def _store_file(
    location: Location, path: Path, receipt: Receipt, report: Callable[[float], None]
) -> None:
    unpacker = _Unpacker(receipt)
    with path.open("rb", _READ_BUFFER) as file:
        size = os.fstat(file.fileno()).st_size
        while file.tell() < size:
            with database.writing(location) as target, target.transaction() as db:
                for line in _for_one_turn(file):
                    unpacker.store(db, *orjson.loads(line))
            report(file.tell() / size)
            time.sleep(0.025)  # others poll for the lock more often than this


def _for_one_turn(lines: Iterable[bytes]) -> Iterator[bytes]:
    deadline = time.monotonic() + _LONGEST_TURN
    for line in lines:
        yield line
        if time.monotonic() > deadline:
            return
