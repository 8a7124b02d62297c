"""Finds the run that `init` is asked to continue or fork, and where it stands."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple

from stepwell.kernel.errors import StoreError
from stepwell.kernel.journal.format import Header
from stepwell.kernel.journal.found import FoundJournal, live_headers, readable_journals
from stepwell.kernel.journal.ownership import Liveness, is_lock_visible
from stepwell.kernel.records.decoding import restore_floats, spell_floats
from stepwell.kernel.records.stream import ATTEMPT, CHANGE, METRICS, Records
from stepwell.kernel.state import attempts, clock, commit, replay, runs, sections, succession
from stepwell.kernel.state.apply import apply
from stepwell.kernel.state.clock import ClockReading
from stepwell.kernel.state.registry import Target
from stepwell.kernel.state.runs import StoredRun
from stepwell.kernel.state.stored_state import stored_state
from stepwell.kernel.storage import database, schema
from stepwell.kernel.storage.location import Location

Journals = list[tuple[FoundJournal, Header]]


class EarlierRun(NamedTuple):
    id: str
    name: str
    group: str | None
    tags: Sequence[str]
    config: Mapping[str, Any]
    last_step: int | None
    summary: Mapping[str, Any] = {}  # what was set on it
    notes: str | None = None
    attempts: Sequence[str] | None = None  # their ids, if the place keeps attempts
    latest: Sequence[str] | None = None  # those that none has taken over from
    alive: Sequence[str] = ()  # those that certainly are
    clock: ClockReading = ClockReading()
    definitions: Mapping[str, Mapping[str, Any]] = {}


def find_run(location: Location, id: str | None, name: str | None) -> EarlierRun | None:
    """Find the run with this id, or else the latest of this name, if only in a journal."""
    with suppress(StoreError, OSError):
        replay.replay(location)
    journals = readable_journals(location)
    with database.reading(location) as db, closing(sqlite3.connect(":memory:")) as scratch:
        run_id = id or _latest_called(db, journals, name)
        own = [(j, header) for j, header in journals if header.attempt.run_id == run_id]
        live = [h for j, h in own if j.liveness is Liveness.ALIVE and not h.is_guest]
        run = run_id and runs.run_by_id(db, {header.writer_id for header in live}, run_id)
        places = [db]
        if own:
            _rehearse(db, scratch, location, run or None, own)
            run = runs.run_by_id(scratch, {header.writer_id for header in live}, str(run_id))
            places.append(scratch)
        if not run:
            return None
        steps = [runs.row_count_and_last_step(each, _as_named(each, run))[1] for each in places]
        readings = [clock.read_clock(each, location, run, live) for each in places]
    last_step = max((step for step in steps if step is not None), default=None)
    alive = [header.writer_id for header in live if is_lock_visible(location, header)]
    return described(run, last_step, alive, clock.combined(readings))


def described(
    run: StoredRun, last_step: int | None, alive: Sequence[str], reading: ClockReading
) -> EarlierRun:
    return EarlierRun(
        *(run.id, run.name, run.group, run.tags, run.config, last_step),
        *(run.chosen_summary, run.notes, [attempt.id for attempt in run.attempts]),
        [attempt.id for attempt in succession.latest_of(run.attempts)],
        *(alive, reading, run.definitions),
    )


def as_answer(found: EarlierRun) -> dict[str, Any]:
    """Put a run in the form that `Remote.find_run` returns, in JSON's types."""
    fields = {**found._asdict(), "clock": list(found.clock), "time": clock.now()}
    return dict(spell_floats(fields))


def make_known(location: Location, attempt_ids: Sequence[str]) -> None:
    """Store live attempts that have yet to commit, or a short one beside them would end the run."""
    with suppress(StoreError, OSError):
        with database.reading(location) as db:
            unknown = {each for each in attempt_ids if not attempts.status_of(db, each)}
        for header in (h for h in live_headers(location) if h.writer_id in unknown):
            with database.writing(location, 1.0) as target, target.transaction() as db:
                commit.apply_batches(db, location, header, [])


def _latest_called(db: sqlite3.Connection, journals: Journals, name: str | None) -> str | None:
    query = f"""SELECT created_at, run_id FROM configs
        WHERE run_name = ? AND run_id NOT IN ({runs.BINNED})"""
    found = db.execute(query, [name]).fetchall()
    if not found:  # another program's run may have rows and no config
        found = [(run.created_at, run.id) for run in runs.unconfigured_runs(db) if run.name == name]
    for _, (_, attempt, *_) in journals:
        query = "SELECT 1 FROM stepwell_attempts WHERE run_id = ?"
        if attempt.run_name == name and not db.execute(query, [attempt.run_id]).fetchone():
            found.append((attempt.started_at, attempt.run_id))
    return str(max(found)[1]) if found else None


def _rehearse(
    db: sqlite3.Connection,
    scratch: sqlite3.Connection,
    location: Location,
    run: StoredRun | None,
    journals: Journals,
) -> None:
    """Apply what the run's journals hold to a copy of its state: the database may be locked."""
    scratch.executescript(schema.creation_script(scratch))
    if run:
        sections.create_run(scratch, run.id, run.name, run.created_at)
        for records in stored_state(db, run.id):
            apply(Target(scratch, location, run.id, run.name), records)
    for journal, header in journals:
        if attempts.status_of(db, header.attempt.id) != attempts.DELETED:
            local = header._replace(attempt=header.attempt._replace(destination=None))
            batches = journal.batches(commit.stored_position(db, journal.writer_id))
            commit.apply_batches(scratch, location, local, batches, _state_and_steps)


def _state_and_steps(records: Records) -> Records | None:
    if records.kind == METRICS:
        return records._replace(payloads=["{}"] * len(records.ids))
    return records if records.kind in (ATTEMPT, CHANGE) else None


def _as_named(db: sqlite3.Connection, run: StoredRun) -> StoredRun:
    """Rows are found by their run's name, and a new one may still be in a journal."""
    row = db.execute("SELECT run_name FROM configs WHERE run_id = ?", [run.id]).fetchone()
    return run._replace(name=row[0]) if row else run


def furthest(here: EarlierRun | None, answer: Mapping[str, Any] | None) -> EarlierRun | None:
    """Combine what is here with a server's answer: the job may have moved between machines."""
    if not answer:
        return here
    there = EarlierRun(**{name: answer[name] for name in EarlierRun._fields if name in answer})
    reading = clock.from_server(ClockReading(*there.clock), answer.get("time", clock.now()))
    there = there._replace(config=restore_floats(there.config), clock=reading, alive=())
    if not here:
        return there._replace(summary=restore_floats(there.summary))
    here_only = set(here.attempts or ()) - set(there.attempts or ())
    if (
        there.attempts is not None
        and not here_only
        and set(there.attempts) != set(here.attempts or ())
    ):
        ahead = there  # which may be at a lower step, after a `from_step`
    else:
        is_further = (there.last_step or 0) > (here.last_step or 0)
        knows_more = there.attempts is None or set(there.attempts) - set(here.attempts or ())
        ahead = there if is_further and knows_more else here
    return ahead._replace(
        summary=here.summary,
        latest=None if there.latest is None else [*{*(here.latest or ()), *there.latest}],
        alive=here.alive,
        clock=clock.combined([here.clock, reading]),
    )
