"""Applies a journal's records, exactly once: each commit stores how far it has got."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator

from stepwell.kernel.journal.format import JOURNAL_VERSION, Batch, Header, Position
from stepwell.kernel.records.model import Attempt, Status, microseconds
from stepwell.kernel.records.stream import ATTEMPT, CHANGE, AttemptNews, Change, Records
from stepwell.kernel.state import attempts, sections
from stepwell.kernel.state.apply import apply, direct_to_server
from stepwell.kernel.state.registry import Target
from stepwell.kernel.storage.location import Location


def stored_position(db: sqlite3.Connection, writer_id: str) -> Position:
    """The writer's high-water mark."""
    query = "SELECT segment, line, byte FROM stepwell_writers WHERE writer_id = ?"
    return Position(*db.execute(query, [writer_id]).fetchone() or ())


def apply_batches(
    db: sqlite3.Connection,
    location: Location,
    header: Header,
    batches: Iterable[Batch],
    choose: Callable[[Records], Records | None] = lambda records: records,
) -> None:
    """Apply the records beyond the writer's mark, and move the mark, in the open transaction."""
    mark = stored_position(db, header.writer_id)
    target = _target(db, location, header, is_first=mark == Position())
    latest = ""
    for lines, end, *_ in batches:
        if end <= mark or not lines.kinds:
            continue
        if lines.sequences[0] < mark.sequence:
            lines = lines.where([sequence >= mark.sequence for sequence in lines.sequences])
        for records in _current(header, lines.by_kind(header.writer_id)):
            if target and (chosen := choose(records)):
                apply(target, chosen)
        mark, latest = end, max([latest, *lines.timestamps[-1:]])
    if not header.is_guest:
        record_heartbeat(db, header.attempt.id, latest)
    db.execute(
        "REPLACE INTO stepwell_writers VALUES (?, ?, ?, ?, ?)",
        [header.writer_id, header.attempt.id, *mark],
    )


def record_heartbeat(db: sqlite3.Connection, attempt_id: str, time: str) -> None:
    query = "UPDATE stepwell_attempts SET heartbeat_at = max(heartbeat_at, ?) WHERE attempt_id = ?"
    db.execute(query, [time, attempt_id])


def record_crash(db: sqlite3.Connection, location: Location, header: Header) -> None:
    target = _target(
        db, location, header, is_first=stored_position(db, header.writer_id) == Position()
    )
    query = "SELECT heartbeat_at FROM stepwell_attempts WHERE attempt_id = ? AND status = 'running'"
    if target and (row := db.execute(query, [header.attempt.id]).fetchone()):
        news = AttemptNews(id=header.attempt.id, status=Status.CRASHED)
        apply(target, Records.one(ATTEMPT, news, time=row[0]))


def _target(
    db: sqlite3.Connection, location: Location, header: Header, is_first: bool
) -> Target | None:
    """The journal's run, which a writer's first commit makes known. None if it was deleted."""
    attempt = header.attempt
    if attempts.status_of(db, attempt.id) == attempts.DELETED:
        return None
    if is_first:
        sections.create_run(db, attempt.run_id, attempt.run_name, attempt.started_at)
    query = "SELECT run_name FROM configs WHERE run_id = ?"
    if not (row := db.execute(query, [attempt.run_id]).fetchone()):  # Trackio has deleted it
        return None
    target = Target(db, location, attempt.run_id, row[0], attempt.destination)
    if is_first:
        if target.destination:
            direct_to_server(target)
        for records in _opening(attempt, header.writer_id):
            apply(target, records)
    return target


def _opening(attempt: Attempt, writer_id: str) -> Iterator[Records]:
    """The records that a journal's header stands for."""
    news: AttemptNews = {**attempts.start_of(attempt), "writers": {writer_id: Position()}}
    yield Records.one(ATTEMPT, news, time=attempt.started_at)
    labels = {"name": attempt.run_name, "created_at": attempt.started_at, "group": attempt.group}
    labels |= {"parent_id": attempt.parent_id}
    clock = sections.first_value_clock(microseconds(attempt.started_at) + attempt.clock_shift)
    for section, values in (
        (sections.LABELS, {**labels, "fork_step": attempt.fork_step}),
        (sections.TAGS, dict.fromkeys(attempt.tags, True)),
    ):
        if given := {key: value for key, value in values.items() if value is not None}:
            yield Records.one(CHANGE, Change(section=section, set=given, clock=clock), attempt.id)


def _current(header: Header, stream: Iterator[Records]) -> Iterator[Records]:
    if header.version == JOURNAL_VERSION:
        return stream
    from stepwell.kernel.state import format1

    return (format1.upgrade_journal(header.attempt, records) for records in stream)
