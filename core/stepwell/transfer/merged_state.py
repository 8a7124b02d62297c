"""Works out in memory what records from several places add up to, for a place with no database."""

import sqlite3
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from stepwell.features.artifacts.lookup import find_version
from stepwell.features.artifacts.records import ARTIFACT
from stepwell.kernel.records.decoding import spell_floats
from stepwell.kernel.records.model import timestamp
from stepwell.kernel.records.stream import ATTEMPT, CHANGE, Records
from stepwell.kernel.state import clock, runs, sections, succession
from stepwell.kernel.state.apply import apply
from stepwell.kernel.state.registry import NO_RUN, Target
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.storage import schema
from stepwell.kernel.storage.location import Location
from stepwell.kernel.tracking import resuming
from stepwell.transfer.contents import artifact_links, own_state

_emptied: list[sqlite3.Connection] = []  # making the tables takes longer than most merges


class MergedState:
    """Attempts, changes and artifacts, under the rules of a project. Use it in a `with` block."""

    def __init__(self, project: str) -> None:
        self._location = Location(Path(), project)
        try:
            self._db = _emptied.pop()
        except IndexError:
            self._db = sqlite3.connect(":memory:", check_same_thread=False)
            self._db.executescript(schema.creation_script(self._db))
        self._db.execute("BEGIN")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.rollback()
        _emptied.append(self._db)

    def add(self, run_id: str, name: str, created_at: str, stream: Iterable[Records]) -> None:
        """Apply a run's attempts and changes. An empty id stands for the project."""
        if run_id != NO_RUN:
            sections.create_run(self._db, run_id, name, created_at)
        found = self._db.execute("SELECT run_name FROM configs WHERE run_id = ?", [run_id])
        target = Target(self._db, self._location, run_id, (found.fetchone() or [name])[0])
        for records in stream:
            if records.kind in (ATTEMPT, CHANGE):
                apply(target, records)

    def hear(self, attempt_id: str, seconds: float) -> None:
        """Note when an attempt was alive. One that stays silent for long counts as crashed."""
        query = """UPDATE stepwell_attempts SET heard_at = max(coalesce(heard_at, ''), ?)
            WHERE attempt_id = ?"""
        self._db.execute(query, [timestamp(seconds), attempt_id])

    def runs(self) -> dict[str, StoredRun]:
        return runs.configured_runs(self._db, set())

    def writers(self) -> dict[str, dict[str, str]]:
        """By run, the attempt of each writer."""
        found: dict[str, dict[str, str]] = {}
        for run_id, writer_id, attempt_id in self._db.execute(
            """SELECT run_id, writer_id, attempt_id
            FROM stepwell_writers JOIN stepwell_attempts USING (attempt_id)"""
        ):
            found.setdefault(run_id, {})[writer_id] = attempt_id
        return found

    def records(self, run_id: str) -> list[Records]:
        """The fewest records that make a run's state again."""
        return own_state(self._db, run_id)

    @staticmethod
    def hidden_from(run: StoredRun) -> Mapping[str | None, int]:
        """For each attempt, the step from which a later `from_step` hides its rows."""
        return succession.hidden_from(run.attempts)

    def find_run(self, run: StoredRun, rows: Iterable[tuple[Any, int, str]]) -> dict[str, Any]:
        """Answer `Remote.find_run`, from the log id, step and time of rows that may be its last."""
        self._db.executemany(
            """INSERT OR IGNORE INTO metrics (run_id, run_name, log_id, step, timestamp, metrics)
            VALUES (?, ?, ?, ?, ?, '{}')""",
            ((run.id, run.name, *row) for row in rows),
        )
        last_step = runs.row_count_and_last_step(self._db, run)[1]
        reading = clock.read_clock(self._db, self._location, run, ())
        return resuming.as_answer(resuming.described(run, last_step, (), reading))

    def add_artifact_record(
        self, run_id: str, run_name: str, id: str, time: str, record: Mapping[str, Any]
    ) -> None:
        target = Target(self._db, self._location, run_id, run_name)
        apply(target, Records.one(ARTIFACT, record, id, time))

    def find_artifact(self, spec: str) -> dict[str, Any]:
        """Answer `Remote.find_artifact`."""
        return dict(spell_floats(find_version(self._db, spec)))

    def artifact_links(self) -> list[dict[str, Any]]:
        """A row for each version that a run made or used."""
        return artifact_links(self._db)
