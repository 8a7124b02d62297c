"""Deletes runs."""

import sqlite3
from collections.abc import Callable, Collection, Iterable
from typing import Any

from stepwell.features.console.trackio_files import console_files
from stepwell.features.housekeeping import edits, inheritance, media
from stepwell.features.housekeeping.activity import live_runs, refuse_live, refuse_recent
from stepwell.features.housekeeping.project_files import make_room, remove_folder
from stepwell.features.housekeeping.records import stored_bytes
from stepwell.features.housekeeping.removals import Approve, Removal, counted, of_files
from stepwell.kernel.errors import UsageError
from stepwell.kernel.state import replay
from stepwell.kernel.state.runs import StoredRun, row_count_and_last_step
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location
from stepwell.reading.source import Reading, Source


def find_exactly(reading: Reading, wanted: Iterable[Any]) -> list[StoredRun]:
    """Find runs for a change, which must not fall on the latest of several by a guess."""
    given = [str(getattr(each, "id", each)) for each in wanted]
    runs = reading.find_all(given)
    for name in set(given) - {run.id for run in runs}:
        if len(twins := [each.id for each in reading.runs if each.name == name]) > 1:
            ids = ", ".join(twins[-5:])
            raise UsageError(f"{len(twins)} runs are called {name!r}. Give an id, such as {ids}.")
    return runs


def delete_runs(
    source: Source, wanted: Iterable[Any], approve: Approve, are_named: bool = True
) -> list[Removal]:
    """Remove runs. A filter may have taken one of Trackio's for finished, so that needs a name."""

    def choose(reading: Reading) -> list[StoredRun]:
        runs = find_exactly(reading, wanted)
        refuse_recent(reading.db, [] if are_named else runs)
        return runs

    return remove_runs(source, choose, approve)


def remove_runs(
    source: Source,
    choose: Callable[[Reading], list[StoredRun]],
    approve: Approve,
    confirm: Callable[[sqlite3.Connection, Collection[str]], None] = lambda db, run_ids: None,
) -> list[Removal]:
    """Remove runs for good. `confirm` can refuse, from inside the transaction."""
    location = source.location
    with source.open() as reading:
        if not (runs := {run.id: run for run in choose(reading)}):
            return []
        refuse_live(live_runs(location, runs.values()), runs)
        removals = [_describe(reading.db, location.project, run) for run in runs.values()]
        heirs = inheritance.heirs_of(reading, runs)
        files = _media_of(location, reading.db, runs) + _trackios_files(location, runs)
    removals += of_files("media", files)
    if not approve(removals):
        return removals
    make_room(location)
    with database.writing(location) as target:
        replay.replay_into(target, replay.abandoned_journals(location))
        refuse_live(live_runs(location), runs)  # it may have resumed while the user was asked
        target.expect_large_statements()
        with target.transaction() as db:
            confirm(db, runs)
            inheritance.hand_over(db, location, heirs, runs)
            if heirs:  # their copies may name some of the files
                files = _media_of(location, db, runs) + _trackios_files(location, runs)
            for run in runs.values():
                edits.delete(db, location, run)
    media.remove(location, files)
    remove_folder(location.cache)  # it holds the rows too
    return removals


def _describe(db: sqlite3.Connection, project: str, run: StoredRun) -> Removal:
    rows, _ = row_count_and_last_step(db, run)
    (traces,) = db.execute("SELECT count(*) FROM traces WHERE run_id = ?", [run.id]).fetchone()
    held = counted(rows, "row") + (f" and {counted(traces, 'trace')}" if traces else "")
    what = f"the {run.status} run {run.name!r} with {held}"
    return Removal("run", what, stored_bytes(db, project, run))


def _media_of(location: Location, db: sqlite3.Connection, run_ids: Collection[str]) -> list[str]:
    if not (files := media.logged_files(location)):
        return []
    theirs, others = media.keys_by_owner(db, run_ids)
    keys = theirs - others
    return [path for path in files if media.key_of(path) in keys]


def _trackios_files(location: Location, run_ids: Collection[str]) -> list[str]:
    """Console logs, and copies of traces."""
    copies = (location.folder / "traces" / location.project).glob("*/*.jsonl")
    found = console_files(location, run_ids)
    found += [path for path in copies if path.name.partition("-")[0] in run_ids]
    return [str(path) for path in found if not path.parent.is_symlink()]
