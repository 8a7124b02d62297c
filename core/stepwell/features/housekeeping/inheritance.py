"""Gives forks their own copy of the rows that they inherit, before an ancestor is deleted."""

import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from stepwell.features.housekeeping import edits
from stepwell.kernel.errors import BusyError
from stepwell.kernel.journal.found import live_headers
from stepwell.kernel.records.decoding import dump, parse, without_addresses
from stepwell.kernel.records.labels import fingerprint
from stepwell.kernel.records.stream import ATTEMPT, METRICS, AttemptNews, Records
from stepwell.kernel.state.apply import apply
from stepwell.kernel.state.runs import StoredRun, configured_runs, run_condition
from stepwell.kernel.state.sections import LABELS
from stepwell.kernel.storage import database
from stepwell.kernel.storage.location import Location
from stepwell.reading.forks import ORIGIN, Layer
from stepwell.reading.reader import Reader
from stepwell.reading.source import Reading, Source

_BATCH_ROWS = 1000


class _Share(NamedTuple):
    """An ancestor's rows, and what the fork does not show of them."""

    layer: Layer
    hidden_rows: set[int]
    hidden_keys: dict[int, set[str]]  # by row


class Heir(NamedTuple):
    run: StoredRun
    shares: list[_Share]
    began_at: str


def heirs_of(reading: Reading, doomed: Collection[str]) -> list[Heir]:
    """Find the forks that stay while their parents go, and what they inherit."""
    runs = reading.all_runs
    forks = [run for run in runs if _is_heir(run.id, run.parent_id, run.fork_step, doomed)]
    return [_heir(reading, run) for run in forks]


def stand_alone(location: Location, run_id: str) -> None:
    """Give one fork its own copy of what it inherits."""
    with Source(location).open() as reading:
        heir = _heir(reading, reading.by_id(run_id) or reading.find(run_id))
    with database.writing(location) as target:
        target.expect_large_statements()
        with target.transaction() as db:
            hand_over(db, location, [heir], ())


def _heir(reading: Reading, run: StoredRun) -> Heir:
    # As it was before any `from_step`: a fork of it may still show what that has hidden.
    shares = _shares(
        Reader(reading, reading.metrics().table), run._replace(attempts=run.attempts[:1])
    )
    return Heir(run, list(shares), reading.metrics().began(run))


def _is_heir(run_id: str, parent: str | None, step: int | None, doomed: Collection[str]) -> bool:
    return step is not None and parent in doomed and run_id not in doomed


def _shares(reader: Reader, run: StoredRun) -> Iterator[_Share]:
    curves = reader.curves([run])
    for layer in reader.layers(run)[:-1]:
        rows, values = curves.hidden(layer)
        keys = defaultdict(set)
        for row_id, key in values:
            keys[row_id].add(key)
        yield _Share(layer, set(rows), keys)


def hand_over(
    db: sqlite3.Connection, location: Location, heirs: list[Heir], doomed: Collection[str]
) -> None:
    """Make the heirs ordinary runs with the same curves, in the open transaction."""
    live = live_headers(location)
    _refuse_new_forks(db, location, {heir.run.id for heir in heirs}, doomed)
    for run, shares, began_at in heirs:
        target = edits.target_of(db, location, run)
        for share in shares:
            for records in _copies(db, run, share):
                apply(target, records)
        for first in run.attempts[:1]:  # it never replaced what it inherited
            news = AttemptNews(id=first.id, keeps_points=True)
            apply(target, Records.one(ATTEMPT, news, time=first.started_at))
        edits.change(db, location, run, live, ORIGIN, {"began_at": began_at})
        edits.change(db, location, run, live, LABELS, {}, ["fork_step"])


def _refuse_new_forks(
    db: sqlite3.Connection, location: Location, known: set[str], doomed: Collection[str]
) -> None:
    stored = configured_runs(db, set())
    forks = [(run.id, run.parent_id, run.fork_step) for run in stored.values()]
    starting = (header.attempt for header in live_headers(location))
    forks += [(a.run_id, a.parent_id, a.fork_step) for a in starting if a.run_id not in stored]
    if any(_is_heir(*fork, doomed) and fork[0] not in known for fork in forks):
        raise BusyError("A fork of that run is just starting. Try again in a moment.")


def _copies(db: sqlite3.Connection, heir: StoredRun, share: _Share) -> Iterator[Records]:
    """Each has the same id wherever it is made, so a server that does likewise doubles none."""
    condition, arguments = run_condition(share.layer.run)
    query = f"SELECT id FROM metrics WHERE {condition} AND step <= ? ORDER BY timestamp, id"
    found = db.execute(query, [*arguments, share.layer.last_step])
    ids = [row_id for (row_id,) in found if row_id not in share.hidden_rows]
    query = """SELECT stored.id, log_id, step, timestamp, CAST(metrics AS TEXT)
        FROM json_each(?) each CROSS JOIN metrics stored ON stored.id = each.value"""
    for start in range(0, len(ids), _BATCH_ROWS):
        rows = []
        for row_id, log_id, step, time, text in db.execute(
            query, [dump(ids[start : start + _BATCH_ROWS])]
        ):
            if keys := share.hidden_keys.get(row_id):
                text = dump(without_addresses(parse(text), keys))
            rows.append((log_id and fingerprint(heir.id, log_id), step, time, text))
        yield Records._make([METRICS, *map(list, zip(*rows, strict=True)), ""])
