"""Lists runs in a cache folder without their rows, quickly enough for thousands.

Nothing here is the truth: the lake is. So runs are written as they are, and not merged as records.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from stepwell.features.housekeeping import edits
from stepwell.kernel.records.decoding import dump, spell_floats
from stepwell.kernel.records.model import Status, timestamp
from stepwell.kernel.state.runs import BIN, StoredRun, configured_runs
from stepwell.kernel.state.sections import DEFINITIONS, SUMMARY
from stepwell.kernel.state.succession import StoredAttempt
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Folder, Location, check_project_name, data_folder
from stepwell.reading import absent

_CREATION = (
    f"CREATE TABLE IF NOT EXISTS {absent.TABLE} (run_id TEXT PRIMARY KEY, summaries TEXT)",
    "CREATE TABLE IF NOT EXISTS stepwell_listed (run_id TEXT PRIMARY KEY, version TEXT)",
)
_AMONG = "IN (SELECT value FROM json_each(?))"
_INSERTS = {
    "configs": """INSERT INTO configs (run_id, run_name, config, created_at) VALUES (?, ?, ?, ?)
        ON CONFLICT (run_id) DO UPDATE SET run_name = ?2, config = ?3, created_at = ?4""",
    "runs": "REPLACE INTO stepwell_runs VALUES (?, ?, ?, ?, ?, ?, ?)",
    "attempts": """REPLACE INTO stepwell_attempts (run_id, attempt_id, status, started_at,
        heartbeat_at, finished_at, from_step, error, clock_shift, keeps_points, beside, heard_at)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
    "sections": "REPLACE INTO stepwell_sections VALUES (?, ?, ?, ?)",
    "absent": f"REPLACE INTO {absent.TABLE} VALUES (?, ?)",
}


class Listed(NamedTuple):
    run: StoredRun
    version: str  # changes when the run's state does
    summaries: str | None  # from `portable`


class Listing:
    """A project in a cache folder. Runs' rows come through an `Intake`, if they are wanted."""

    def __init__(self, project: str, dir: Folder) -> None:
        check_project_name(project, folder := data_folder(dir))
        self._location = Location(folder, project)
        self._location.create_folders()
        with self._writing() as db:
            for statement in _CREATION:
                db.execute(statement)

    @property
    def exists(self) -> bool:
        return self._location.database.exists()

    def versions(self) -> dict[str, str]:
        with database.reading(self._location) as db:
            return dict(db.execute("SELECT run_id, version FROM stepwell_listed"))

    def absent(self) -> set[str]:
        with database.reading(self._location) as db:
            return absent.absent_runs(db)

    def put(self, entries: Sequence[Listed]) -> None:
        """Note the runs' versions, and describe those whose rows are not here."""
        with self._writing() as db:
            listed = {run_id for (run_id,) in db.execute("SELECT run_id FROM stepwell_listed")}
            elsewhere = absent.absent_runs(db)
            present, rows = listed - elsewhere, defaultdict(list)
            for entry in entries:
                for table, row in () if entry.run.id in present else _rows_of(entry):
                    rows[table].append(row)
            stale = dump([entry.run.id for entry in entries if entry.run.id in elsewhere])
            db.execute(f"DELETE FROM stepwell_sections WHERE run_id {_AMONG}", [stale])
            for table, each in rows.items():
                db.executemany(_INSERTS[table], each)
            versions = [(entry.run.id, entry.version) for entry in entries]
            db.executemany("REPLACE INTO stepwell_listed VALUES (?, ?)", versions)

    def mark_present(self, run_ids: Collection[str]) -> None:
        with self._writing() as db:
            db.execute(f"DELETE FROM {absent.TABLE} WHERE run_id {_AMONG}", [dump(list(run_ids))])

    def remove(self, run_ids: Iterable[str]) -> None:
        with self._writing() as db:
            for run in configured_runs(db, set(), list(run_ids)).values():
                edits.delete(db, self._location, run)

    def hear(self, attempt_ids: Iterable[str]) -> None:
        """Have these attempts, and no others, count as alive for a while."""
        with self._writing() as db:
            db.execute("UPDATE stepwell_attempts SET heard_at = NULL WHERE heard_at IS NOT NULL")
            query = f"UPDATE stepwell_attempts SET heard_at = ? WHERE attempt_id {_AMONG}"
            db.execute(query, [timestamp(), dump(list(attempt_ids))])

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with database.writing(self._location) as target, target.transaction() as db:
            yield db


def _rows_of(entry: Listed) -> Iterator[tuple[str, Sequence[Any]]]:
    run = entry.run
    yield "absent", (run.id, entry.summaries)
    yield "configs", (run.id, run.name, _json(run.config), run.created_at)
    labels = (run.group, _json(list(run.tags)), run.parent_id, _json(run.chosen_summary))
    yield "runs", (run.id, *labels, run.fork_step, run.notes)
    for place, attempt in enumerate(run.attempts):
        # Whether it has crashed is left open, for it may be heard from again.
        status = Status.RUNNING if attempt.status is Status.CRASHED else attempt.status
        heard = timestamp() if attempt.status is Status.RUNNING else None
        succession = (not attempt.replaces, _beside(attempt, run.attempts[:place]))
        yield "attempts", (run.id, attempt.id, str(status), *attempt[2:8], *succession, heard)
    if run.summary_stamps:
        stamps = [[*stamp, [key]] for key, stamp in run.summary_stamps.items()]
        yield "sections", (run.id, SUMMARY, None, dump(stamps))
    if run.binned_at:
        signs = {attempt.id: attempt.heartbeat_at for attempt in run.attempts}
        yield "sections", (run.id, BIN, dump({"at": run.binned_at, "heard": signs}), "[]")
    if run.definitions:
        stamps = [[place, "", [key]] for place, key in enumerate(run.definitions)]
        yield "sections", (run.id, DEFINITIONS, _json(run.definitions), dump(stamps))


def _beside(attempt: StoredAttempt, earlier: Sequence[StoredAttempt]) -> str | None:
    """Name the attempts that it did not take over from, so that the same succession results."""
    taken = {each for one in (*earlier, attempt) for each in one.resumed_from}
    left = [each.id for each in earlier if each.id not in taken]
    return json.dumps(left) if left else None


def _json(value: Any) -> str:
    return dump(spell_floats(value))
