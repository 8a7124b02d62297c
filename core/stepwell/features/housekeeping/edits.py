"""Changes that someone makes to a stored run, such as a new name."""

import os
import sqlite3
from collections.abc import Collection, Mapping
from typing import Any

from stepwell.features.housekeeping.records import DELETION
from stepwell.kernel.errors import NotFoundError
from stepwell.kernel.journal.format import Header
from stepwell.kernel.records.stream import CHANGE, Change, Records
from stepwell.kernel.state import attempts, clock, sections
from stepwell.kernel.state.apply import apply, destination_of
from stepwell.kernel.state.registry import Target
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.storage.location import Location


def change(
    db: sqlite3.Connection,
    location: Location,
    run: StoredRun,
    live: Collection[Header],
    section: str,
    values: Mapping[str, Any],
    unset: Collection[str] = (),
) -> None:
    """Set and remove keys as of now. `live` are the headers of the project's live journals."""
    if run.attempts and attempts.status_of(db, run.attempts[0].id) == attempts.DELETED:
        raise NotFoundError(f"The run {run.name!r} has just been deleted. Nothing was changed.")
    sections.create_run(db, run.id, run.name, run.created_at)  # Trackio's may have no config
    own = [header for header in live if header.attempt.run_id == run.id]
    now = clock.read_clock(db, location, run, own).shift + clock.now()
    edit = Change(section=section, set=values, unset=list(unset), clock=now)
    apply(target_of(db, location, run), Records.one(CHANGE, edit, os.urandom(8).hex()))


def delete(db: sqlite3.Connection, location: Location, run: StoredRun) -> None:
    apply(target_of(db, location, run), Records.one(DELETION, {}))


def target_of(db: sqlite3.Connection, location: Location, run: StoredRun) -> Target:
    """Address the run by the name that it has now, which may not be the one it was listed with."""
    query = "SELECT run_name FROM configs WHERE run_id = ?"
    (name,) = db.execute(query, [run.id]).fetchone() or [run.name]
    return Target(db, location, run.id, name, destination_of(db, run.id))
