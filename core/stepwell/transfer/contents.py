"""Reads what a run holds, whether or not it waits, for a place that works out what it lacks."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import groupby
from typing import Any, NamedTuple

import orjson

from stepwell.features.artifacts import alias_moves
from stepwell.features.artifacts.descriptions import kept_descriptions
from stepwell.features.artifacts.records import ARTIFACT
from stepwell.features.traces.records import TRACES
from stepwell.kernel.errors import BusyError
from stepwell.kernel.journal.found import live_writers
from stepwell.kernel.records.decoding import dump, parse
from stepwell.kernel.records.labels import fingerprint
from stepwell.kernel.records.model import Status
from stepwell.kernel.records.stream import ATTEMPT, CHANGE, Records
from stepwell.kernel.state import attempts, rows, runs, sections
from stepwell.kernel.state.registry import NO_RUN
from stepwell.kernel.storage import database
from stepwell.kernel.storage.dict_rows import named_rows
from stepwell.kernel.storage.fork_safety import PrivateFile
from stepwell.kernel.storage.location import Location
from stepwell.kernel.storage.locks import try_lock
from stepwell.transfer.waiting import RECORDS

_PATIENCE = 10.0
_OUTBOX = "outbox"
_SEPARATOR = "\x1e"  # JSON cannot hold it unescaped
_TRACE = """printf('{"key":%s,"index":%s,"log_id":%s,', json_quote(key), json_quote(trace_index),
    json_quote(log_id)) || '"messages":' || CAST(messages AS TEXT)
    || ',"metadata":' || coalesce(CAST(metadata AS TEXT), '{}')
    || ',"spans":' || coalesce(CAST(spans AS TEXT), '[]') || '}'"""
_LINKS = """SELECT coalesce(l.run_id, l.run_name) AS run_id, l.run_name, direction, l.created_at,
    name, type, description, manifest_digest, version, size_bytes, producer_run_id,
    producer_run_name, v.created_at AS version_created_at, CAST(manifest AS TEXT) AS manifest,
    coalesce(CAST(metadata AS TEXT), '{}') AS metadata,
    (SELECT json_group_array(alias) FROM artifact_aliases WHERE artifact_version_id = v.id) aliases
    FROM artifact_versions v JOIN artifacts a ON a.id = v.artifact_id
    JOIN run_artifact_links l ON l.artifact_version_id = v.id
    WHERE :run IS NULL OR coalesce(l.run_id, l.run_name) = :run ORDER BY name, version, l.id"""


class _Source(NamedTuple):
    """SQL for the parts of a table's records."""

    table: str
    kind: str
    id: str
    step: str
    payload: str


_SOURCES = {
    **{n: _Source(n, f"'{n}'", t.id, t.step, t.payload) for n, t in rows.TABLES.items()},
    TRACES: _Source(TRACES, f"'{TRACES}'", "id", "step", _TRACE),
    RECORDS: _Source("stepwell_records", "kind", "log_id", "step", "CAST(payload AS TEXT)"),
    _OUTBOX: _Source("stepwell_outbox", "kind", "log_id", "step", "payload"),
}


class LocalState(NamedTuple):
    name: str
    created_at: str
    records: list[Records]  # its attempts and sections
    alive: list[str]  # the attempts that are running
    of_project: list[Records]  # the project's own sections
    place: int  # the outbox's records up to this one are in it


class RowIndex(NamedTuple):
    """Some rows of a table, without what they hold."""

    places: Sequence[int]
    ids: Sequence[str | None]
    steps: Sequence[Any]
    timestamps: Sequence[str]
    sizes: Sequence[int]


class Contents:
    """Its tables are `metrics`, `system_metrics`, `alerts`, `traces`, and `records` for the rest.

    `outbox` has those of the rest that wait. Each call reads the database anew, from any thread.
    """

    def __init__(self, location: Location, run_id: str) -> None:
        self._location = location
        self.run_id = run_id

    def state(self) -> LocalState | None:
        """None if the run is not stored, or no longer."""
        with self._reading() as db:
            if not (run := runs.run_by_id(db, live_writers(self._location), self.run_id)):
                return None
            alive = [each.id for each in run.attempts if each.status is Status.RUNNING]
            (place,) = db.execute("SELECT coalesce(max(id), 0) FROM stepwell_outbox").fetchone()
            own, shared = own_state(db, run.id), own_state(db, NO_RUN)
            return LocalState(run.name, run.created_at, own, alive, shared, place)

    def has_destination(self) -> bool:
        with self._reading() as db:
            query = "SELECT 1 FROM stepwell_destinations WHERE run_id = ?"
            return bool(db.execute(query, [self.run_id]).fetchone())

    def places(self, tables: Iterable[str], waiting_for: str | None = None) -> dict[str, list[int]]:
        """Where the run's rows are in each table, in order: all, or those that wait for a place."""
        found = {}
        with self._reading() as db:
            run = None if waiting_for else runs.run_by_id(db, set(), self.run_id)
            keys = {"id": self.run_id, "place": waiting_for, "name": run and run.name}
            for table in tables:
                chosen = "run_id = :id" + " AND space_id = :place" * bool(waiting_for)
                if table == _OUTBOX:
                    chosen += f" AND kind NOT IN ('{ATTEMPT}', '{CHANGE}', '{ARTIFACT}')"
                elif run and table in rows.TABLES:
                    chosen += " AND run_name = :name"  # for the index
                query = (
                    f"SELECT json_group_array(rowid) FROM {_SOURCES[table].table} WHERE {chosen}"
                )
                found[table] = sorted(orjson.loads(db.execute(query, keys).fetchone()[0]))
        return found

    def index(self, table: str, places: Sequence[int]) -> RowIndex:
        source = _SOURCES[table]
        size = f"length(CAST({source.payload} AS BLOB))"
        listed = _arrays("own.rowid", f"own.{source.id}", source.step, "timestamp", size)
        return RowIndex._make(map(orjson.loads, self._select(source, listed, places)))

    def records(self, table: str, places: Sequence[int]) -> Iterator[tuple[list[int], Records]]:
        """Read the rows at these places as they are stored, in stretches of one kind."""
        source = _SOURCES[table]
        listed = _arrays(source.kind, "own.rowid", f"own.{source.id}", source.step, "timestamp")
        selected = f"{listed}, group_concat({source.payload}, '{_SEPARATOR}')"
        *columns, payloads = self._select(source, selected, places)
        kinds, found, *rest = map(orjson.loads, columns)
        whole, start = Records._make([table, *rest, (payloads or "").split(_SEPARATOR), ""]), 0
        for kind, stretch in groupby(kinds):
            part = slice(start, start := start + len(list(stretch)))
            yield found[part], whole.part(part)._replace(kind=kind)

    def artifact_links(self) -> list[dict[str, Any]]:
        """The versions that the run made or used; or, with an empty id, that any run did."""
        with self._reading() as db:
            return artifact_links(db, self.run_id or None)

    def alias_times(self) -> dict[tuple[str, str], str]:
        """When each alias last moved, by artifact and alias."""
        with self._reading() as db:
            moves = sections.load(db, NO_RUN, alias_moves.SECTION)[0].values()
        return {(name, alias): at for at, name, alias, *_ in sorted(moves, key=lambda m: m[0])}

    @contextmanager
    def turn(self, destination: str, sender: str, timeout: float) -> Iterator[bool]:
        """Keep out this folder's other senders of the run. Tells if `sender` had the last turn."""
        path = self._location.cache / "turns" / fingerprint(destination, self.run_id)
        with ExitStack() as stack:
            was_last = False
            with suppress(OSError):  # the folder is read-only, or has no locks
                path.parent.mkdir(parents=True, exist_ok=True)
                file = stack.enter_context(closing(PrivateFile(path, os.O_RDWR | os.O_CREAT)))
                deadline = time.monotonic() + timeout
                while not try_lock(file.descriptor):
                    if time.monotonic() > deadline:
                        raise BusyError(f"Another process is sending to {destination}.")
                    time.sleep(0.05)
                was_last = os.read(file.descriptor, len(sender)) == sender.encode()
                os.lseek(file.descriptor, 0, os.SEEK_SET)
                os.write(file.descriptor, sender.encode())
            yield was_last

    def _select(self, source: _Source, columns: str, places: Sequence[int]) -> Any:
        """One statement reads them all, since each call into SQLite waits for the GIL."""
        query = f"""SELECT {columns} FROM (SELECT value AS place FROM json_each(?))
            CROSS JOIN {source.table} own ON own.rowid = place AND run_id = ?"""
        with self._reading() as db:
            return db.execute(query, [dump(list(places)), self.run_id]).fetchone()

    def _reading(self) -> Any:
        return database.reading(self._location, _PATIENCE)


def _arrays(*columns: str) -> str:
    return ", ".join(f"json_group_array({column})" for column in columns)


def own_state(db: sqlite3.Connection, run_id: str) -> list[Records]:
    """Read a run's attempts and sections, or the project's sections, as records."""
    news = [] if run_id == NO_RUN else attempts.news_of(db, run_id)
    found = [Records.one(ATTEMPT, each) for each in news]
    for name in sections.names(db, run_id):
        found += sections.as_records(name, *sections.load(db, run_id, name), run_id == NO_RUN)
    return found


def artifact_links(db: sqlite3.Connection, run_id: str | None = None) -> list[dict[str, Any]]:
    links, kept = named_rows(db, _LINKS, {"run": run_id}), kept_descriptions(db)
    for link in links:
        link["aliases"] = sorted(parse(link["aliases"]))
        own = f"{link['name']}:{link['manifest_digest']}"
        link["description"] = kept.get(own, link["description"])
    return links
