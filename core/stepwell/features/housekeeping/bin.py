"""The bin: runs that count as deleted, and can be brought back until `gc` removes them."""

import sqlite3
from collections.abc import Iterable
from typing import Any

from stepwell.features.housekeeping import edits
from stepwell.features.housekeeping.activity import live_runs, refuse_live
from stepwell.features.housekeeping.removals import Removal
from stepwell.features.housekeeping.runs import find_exactly, remove_runs
from stepwell.kernel.errors import BusyError, NotFoundError, not_found
from stepwell.kernel.journal.found import live_headers
from stepwell.kernel.records.model import timestamp
from stepwell.kernel.state.attempts import ENDINGS
from stepwell.kernel.state.runs import BIN, BINNED, StoredRun, run_condition
from stepwell.kernel.storage import database
from stepwell.reading.source import Reading, Source

_FOR_EVER = "9999"  # another copy of an ended attempt may have a later heartbeat, which is no news


def put_in(source: Source, wanted: Iterable[Any]) -> None:
    """Mark runs that are not live. The mark is a change like any other, so it merges and syncs."""
    location, now = source.location, timestamp()
    with source.open() as reading:
        runs = find_exactly(reading, wanted)
    refuse_live(live_runs(location, runs), {run.id for run in runs})
    with database.writing(location) as target, target.transaction() as db:
        for run in runs:
            heard = {
                a.id: _FOR_EVER if a.status in ENDINGS else a.heartbeat_at for a in run.attempts
            }
            condition, arguments = run_condition(run)
            query = f"SELECT coalesce(max(timestamp), '') FROM metrics WHERE {condition}"
            (last_row,) = db.execute(query, arguments).fetchone()
            mark = {"at": now, "heard": heard, "last_row": last_row}
            edits.change(db, location, run, (), BIN, mark)


def take_out(source: Source, wanted: Iterable[Any] | None) -> list[StoredRun]:
    """Bring back the runs with these ids or names, or with None all. Returns them."""
    location = source.location
    with source.open() as reading:
        runs = reading.binned if wanted is None else _found(reading, list(map(str, wanted)))
    live = live_headers(location)
    with database.writing(location) as target, target.transaction() as db:
        for run in runs:
            edits.change(db, location, run, live, BIN, {}, ["at", "heard", "last_row"])
    return runs


def _found(reading: Reading, wanted: list[str]) -> list[StoredRun]:
    """An id of a run that someone else has just brought back is no fault."""
    known = {run.id for run in reading.by_ids(wanted)}
    names = {run.name for run in reading.binned}
    for each in wanted:
        if each not in known and not names:
            raise NotFoundError(f"The bin of {reading.location.project!r} is empty.")
        if each not in known and each not in names:
            raise not_found("run", each, names, f"the bin of {reading.location.project!r}")
    by_name = set(wanted) - known
    return [run for run in reading.binned if run.id in known or run.name in by_name]


def empty(source: Source, dry_run: bool) -> list[Removal]:
    """Remove the runs in the bin for good. One whose process is just starting stays."""
    starting = live_runs(source.location)

    def confirm(db: sqlite3.Connection, run_ids: Iterable[str]) -> None:
        if set(run_ids) - {run_id for (run_id,) in db.execute(BINNED)}:
            raise BusyError("A run has just been taken out of the bin. Try again.")

    return remove_runs(
        source,
        lambda reading: [run for run in reading.binned if run.id not in starting],
        lambda removals: not dry_run,
        confirm,
    )
