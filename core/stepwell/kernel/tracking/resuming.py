"""Finds the run that `init` is asked to continue, and where it stands."""

import sqlite3
from contextlib import suppress
from typing import Any, NamedTuple

from stepwell.kernel.errors import FormatError, StepwellError, StoreError
from stepwell.kernel.hooks.hookspecs import Remote
from stepwell.kernel.journal.found import FoundJournal, find_journals
from stepwell.kernel.notices import notify
from stepwell.kernel.records.decoding import restore_floats
from stepwell.kernel.records.model import Attempt, Kind
from stepwell.kernel.state import commit, replay
from stepwell.kernel.state.runs import row_count_and_last_step, stored_runs
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location


class EarlierRun(NamedTuple):
    id: str
    name: str
    group: str | None
    tags: tuple[str, ...]
    config: dict[str, Any]
    summary: dict[str, Any]
    last_step: int | None


def refuse_newer_format(location: Location) -> None:
    try:
        if location.database.exists():
            with database.reading(location, timeout=0.1, as_stored=True):
                pass
    except FormatError:
        raise
    except (StoreError, OSError):
        pass  # the writer thread waits for a locked database and reports a damaged one


def find_run(location: Location, id: str | None, name: str | None) -> EarlierRun | None:
    """The run with this id, or else the latest of this name, even if it is only in a journal."""
    with suppress(StoreError, OSError):
        replay.replay(location)
    with database.reading(location) as db:
        unstored = _journals_by_attempt(location, db)
        runs = {run.id: run for run in stored_runs(db, set())}
        known = [(run.created_at, run.id, run.name) for run in runs.values()]
        known += [(a.started_at, a.run_id, a.run_name) for a, _ in unstored if a.run_id not in runs]
        matches = [each for each in known if (each[1] == id if id else each[2] == name)]
        if not matches:
            return None
        _, run_id, run_name = max(matches)
        earlier = EarlierRun(run_id, run_name, None, (), {}, {}, None)
        if run := runs.get(run_id):
            _, last_step = row_count_and_last_step(db, run)
            earlier = EarlierRun(
                run.id, run.name, run.group, run.tags, run.config, run.chosen_summary, last_step
            )
        for attempt, journal in unstored:
            if attempt.run_id == run_id:
                earlier = _advanced(earlier, db, journal)
                if not run:
                    earlier = earlier._replace(group=attempt.group, tags=attempt.tags)
        return earlier


def furthest(
    here: EarlierRun | None,
    remote: Remote,
    project: str,
    id: str | None,
    name: str | None,
    is_required: bool,
) -> EarlierRun | None:
    """A job that was moved to another machine finds its run on the server."""
    try:
        found = remote.find_run(project, here.id if here else id, name)
    except StepwellError as error:
        if is_required and not here:
            raise
        if not here:
            notify(f"Cannot ask for a run to resume, so steps count from the start. {error}")
        return here
    if not found:
        return here
    there = EarlierRun(**found, summary=here.summary if here else {})
    is_ahead = not here or (there.last_step or 0) > (here.last_step or 0)
    return there._replace(config=restore_floats(there.config)) if is_ahead else here


def _journals_by_attempt(
    location: Location, db: sqlite3.Connection
) -> list[tuple[Attempt, FoundJournal]]:
    query = "SELECT attempt_id FROM stepwell_attempts WHERE status = ?"
    deleted = {attempt_id for (attempt_id,) in db.execute(query, [commit.DELETED])}
    found = []
    for journal in find_journals(location):
        with suppress(OSError, FormatError):
            if (header := journal.header()) and header.attempt.id not in deleted:
                found.append((header.attempt, journal))
    return sorted(found, key=lambda pair: pair[0].started_at)


def _advanced(run: EarlierRun, db: sqlite3.Connection, journal: FoundJournal) -> EarlierRun:
    for batch in journal.batches(commit.stored_position(db, journal.writer_id)):
        records = batch.records
        steps = [*map(int, records.of_kind(Kind.ROW).steps), run.last_step]
        run = run._replace(
            config=restore_floats(commit.patched(run.config, records.of_kind(Kind.CONFIG))),
            summary=restore_floats(commit.patched(run.summary, records.of_kind(Kind.SUMMARY))),
            last_step=max((step for step in steps if step is not None), default=None),
        )
    return run
