"""What is still being written to a project."""

import sqlite3
import time
from collections.abc import Collection

from stepwell.features.artifacts import reservations
from stepwell.kernel.errors import UsageError
from stepwell.kernel.journal.found import find_journals
from stepwell.kernel.journal.ownership import Liveness
from stepwell.kernel.records.model import Attempt, Status, timestamp
from stepwell.kernel.state import replay
from stepwell.kernel.state.runs import SILENCE, StoredRun
from stepwell.kernel.storage.location import Location


def open_attempts(location: Location, only_alive: bool = False) -> list[Attempt]:
    """List the attempts with a journal, which may hold rows that the database lacks."""
    journals = find_journals(location)
    headers = (j.header() for j in journals if j.liveness is Liveness.ALIVE or not only_alive)
    return [header.attempt for header in headers if header]


def live_runs(location: Location, stored: Collection[StoredRun] = ()) -> dict[str, str]:
    """Name the live runs, by id. A forked child counts, as does a run with nothing committed."""
    live = {each.run_id: each.run_name for each in open_attempts(location, only_alive=True)}
    running = (run for run in stored if any(a.status is Status.RUNNING for a in run.attempts))
    return live | {run.id: run.name for run in running}


def refuse_recent(db: sqlite3.Connection, runs: Collection[StoredRun]) -> None:
    """Refuse a run of Trackio's that has just logged, since it leaves no other sign of life."""
    query = """SELECT 1 FROM metrics WHERE run_name = :name AND run_id = :id AND NOT EXISTS (
            -- An imported run has a config without Trackio's mark.
            SELECT 1 FROM configs WHERE run_id = :id
            AND NOT instr(CAST(config AS TEXT), '"_Created"')
        ) AND timestamp BETWEEN :low AND :high LIMIT 1"""
    lately = {"low": timestamp(time.time() - SILENCE), "high": timestamp(time.time() + SILENCE)}
    for run in (each for each in runs if not each.attempts):
        if db.execute(query, {"name": run.name, "id": run.id, **lately}).fetchone():
            raise UsageError(
                f"The run {run.name!r} may still be running: it has logged in the last "
                f"{SILENCE:g} seconds. To delete it anyway, name it with --run."
            )


def refuse_live(live: dict[str, str], run_ids: Collection[str | None]) -> None:
    if names := [name for run_id, name in live.items() if run_id in run_ids]:
        raise UsageError(f"The run {names[0]!r} is still running. Stop it first.")


def drop_dead_claims(location: Location) -> None:
    """Remove dead processes' claims, once the versions in their journals are stored."""
    if dead := reservations.abandoned(location):
        open_attempts(location)  # raises if a journal cannot be read, which a replay would skip
        replay.replay(location)
        for folder in dead:
            reservations.remove(folder)
