"""The runs of a project, from its small tables."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from stepwell.kernel.errors import not_found
from stepwell.kernel.records.decoding import decode, parse
from stepwell.kernel.records.model import Status, timestamp
from stepwell.kernel.state import succession
from stepwell.kernel.state.attempts import DELETED, ENDINGS
from stepwell.kernel.state.sections import DEFINITIONS, SUMMARY, Stamps, in_order, read_stamps
from stepwell.kernel.state.succession import Outlook, StoredAttempt
from stepwell.kernel.storage.schema import columns_of, quoted

SILENCE = 120.0  # seconds without a word, after which a run elsewhere counts as crashed
# What Trackio adds to a config.
_INTERNAL_KEYS = {"_Code", "_Command", "_Created", "_Environment", "_Group", "_Job", "_Username"}
BIN = "bin"  # the section that says when a run was put in the bin, and how far it had got
# SQL for the ids of the runs in the bin. One that is heard from again is out of it.
BINNED = f"""SELECT run_id FROM stepwell_sections AS mark
    WHERE section = '{BIN}' AND json_type(content, '$.at') = 'text' AND NOT EXISTS (
        SELECT 1 FROM stepwell_attempts WHERE run_id = mark.run_id AND status != '{DELETED}'
        AND NOT EXISTS (SELECT 1 FROM json_each(mark.content, '$.heard')
            WHERE key = attempt_id AND value >= heartbeat_at)
    ) AND NOT EXISTS (  -- Trackio's runs have no attempts
        SELECT 1 FROM configs JOIN metrics USING (run_name, run_id) WHERE run_id = mark.run_id
        AND timestamp > json_extract(mark.content, '$.last_row'))"""
_STATUSES = {status.value: status for status in Status}  # quicker than calling the class


class StoredRun(NamedTuple):
    id: str
    name: str
    created_at: str
    group: str | None
    tags: tuple[str, ...]
    parent_id: str | None
    config: dict[str, Any]
    chosen_summary: dict[str, Any]
    attempts: list[StoredAttempt]  # oldest first; none if only Trackio wrote the run
    summary_stamps: Mapping[str, tuple[int, str]] = {}  # by key: the run's clock, and a log id
    fork_step: int | None = None  # the last step that it inherits from its parent
    definitions: Mapping[str, Mapping[str, Any]] = {}  # from `define_metric`, oldest first
    notes: str | None = None
    binned_at: str | None = None
    is_partial: bool = False  # whether earlier attempts ran in another data folder

    @property
    def status(self) -> Status:
        attempt = succession.deciding(self.attempts)
        return attempt.status if attempt else Status.FINISHED

    @property
    def error(self) -> str | None:
        """Why it failed or was stopped."""
        attempt = succession.deciding(self.attempts)
        return attempt.error if attempt else None

    def inherited_step(self, left_out: Collection[str] = ()) -> int | None:
        """The last step that it shows of its parent, but for these attempts' `from_step`."""
        if self.fork_step is None:
            return None
        cut = succession.hidden_from([a for a in self.attempts if a.id not in left_out]).get(None)
        return self.fork_step if cut is None else min(self.fork_step, cut - 1)


def stored_runs(db: sqlite3.Connection, live_writers: set[str]) -> list[StoredRun]:
    """Oldest first."""
    runs = configured_runs(db, live_writers)
    return sorted([*runs.values(), *unconfigured_runs(db)], key=lambda run: run.created_at)


def run_by_id(db: sqlite3.Connection, live_writers: set[str], run_id: str) -> StoredRun | None:
    found = configured_runs(db, live_writers, [run_id]).get(run_id)
    return found or next((run for run in unconfigured_runs(db) if run.id == run_id), None)


def unconfigured_runs(db: sqlite3.Connection) -> list[StoredRun]:
    """The runs that another program has stored without a row in `configs`."""
    known = dict(db.execute("SELECT run_id, run_name FROM configs"))
    runs = []
    for find in (_runs_with_rows, _runs_with_artifacts):
        for run_id, name, created_at in find(db, known):
            known[run_id] = name
            runs.append(StoredRun(run_id, name, created_at, None, (), None, {}, {}, []))
    return runs


def configured_runs(
    db: sqlite3.Connection, live_writers: set[str], ids: Sequence[str] | None = None
) -> dict[str, StoredRun]:
    """The runs that have a row in `configs`, by id."""
    chosen = "1" if ids is None else "run_id IN (SELECT value FROM json_each(:ids))"
    arguments = {"ids": json.dumps(ids), "deleted": DELETED}
    attempts = _attempts(db, live_writers, chosen, arguments)
    stamps, definitions = _extras(db, chosen, arguments)
    query = f"""SELECT run_id, json_extract(content, '$.at') FROM stepwell_sections
        WHERE section = '{BIN}' AND run_id IN ({BINNED} AND {chosen})"""
    binned = dict(db.execute(query, arguments))
    runs: dict[str, StoredRun] = {}
    for run_id, name, created_at, group, tags, parent_id, config, summary, *more in db.execute(
        f"""SELECT run_id, run_name, created_at, run_group, nullif(tags, '[]'), parent_id, config,
        nullif(summary, '{{}}'), fork_step, notes
        FROM configs LEFT JOIN stepwell_runs USING (run_id) WHERE {chosen}""",
        arguments,
    ):
        settings = decode(config)
        internal = {key: settings.pop(key) for key in _INTERNAL_KEYS.intersection(settings)}
        runs[run_id] = StoredRun(
            run_id,
            name,
            created_at,
            group or internal.get("_Group"),
            tuple(parse(tags)) if tags else (),
            parent_id,
            settings,
            decode(summary) if summary else {},
            succession.in_succession(attempts[run_id]),
            stamps.get(run_id, {}),
            more[0],
            definitions.get(run_id, {}),
            more[1],
            binned.get(run_id),
            succession.has_gaps(attempts[run_id]),
        )
    return runs


def _attempts(
    db: sqlite3.Connection, live_writers: set[str], chosen: str, arguments: Mapping[str, str]
) -> dict[str, list[tuple[StoredAttempt, Outlook]]]:
    """By run. One that has not ended and has no live writer, here or elsewhere, has crashed."""
    found = defaultdict(list)
    lately = timestamp(time.time() - SILENCE)
    for run_id, attempt_id, status, heard_at, known, alive, keeps, *rest in db.execute(
        f"""SELECT run_id, attempt_id, status, heard_at, resumed_from, beside, keeps_points,
        started_at, heartbeat_at, finished_at, from_step, error, coalesce(clock_shift, 0)
        FROM stepwell_attempts WHERE status != :deleted AND {chosen}""",
        arguments,
    ):
        if (status := _STATUSES[status]) not in ENDINGS:
            is_heard = status == Status.RUNNING and (heard_at or "") > lately
            status = Status.RUNNING if is_heard or attempt_id in live_writers else Status.CRASHED
        attempt = StoredAttempt._make((attempt_id, status, *rest, (), not keeps))
        outlook = Outlook(known and orjson.loads(known), alive and orjson.loads(alive))
        found[run_id].append((attempt, outlook))
    return found


def _extras(
    db: sqlite3.Connection, chosen: str, arguments: Mapping[str, str]
) -> tuple[dict[str, Stamps], dict[str, dict[str, Any]]]:
    """By run: the stamps of its summary, and its metrics' definitions, oldest first."""
    stamps, definitions = {}, {}
    for run_id, section, content, text in db.execute(
        f"""SELECT run_id, section, content, stamps FROM stepwell_sections
        WHERE section IN ('{SUMMARY}', '{DEFINITIONS}') AND {chosen}""",
        arguments,
    ):
        if section == SUMMARY:
            stamps[run_id] = read_stamps(text)
        else:
            definitions[run_id] = in_order(parse(content), read_stamps(text))
    return stamps, definitions


def _runs_with_rows(db: sqlite3.Connection, known: dict[str, str]) -> Iterator[Any]:
    """Runs that another program logged without a config, found by skipping along an index."""
    indexed = {
        db.execute(f"PRAGMA main.index_info({quoted(index[1])})").fetchone()[2]
        for index in db.execute("PRAGMA main.index_list(metrics)").fetchall()
        if not index[4]  # a partial one
    }
    by_id = "run_id" in indexed or ("run_name" not in indexed and columns_of(db, "metrics"))
    column = "run_id" if by_id else "run_name"
    seen = set(known) if by_id else set(known.values())
    for (value,) in db.execute(
        f"""WITH RECURSIVE each(value) AS (
            SELECT min({column}) FROM metrics UNION ALL
            SELECT (SELECT min({column}) FROM metrics WHERE {column} > value) FROM each
            WHERE value IS NOT NULL
        ) SELECT value FROM each WHERE value IS NOT NULL"""
    ).fetchall():
        if value not in seen:
            query = f"SELECT run_id, run_name, min(timestamp) FROM metrics WHERE {column} = ?"
            found = db.execute(query + " GROUP BY run_id", [value]).fetchall()
            yield from (row for row in found if row[0] not in known)


def _runs_with_artifacts(db: sqlite3.Connection, known: dict[str, str]) -> Iterator[Any]:
    """Of a run that made an artifact and logged no row, Trackio keeps only the link."""
    names = set(known.values())
    for run_id, name, created_at in db.execute(
        """SELECT coalesce(run_id, run_name), run_name, min(created_at) FROM run_artifact_links
        WHERE direction = 'output' AND run_name IS NOT NULL GROUP BY 1"""
    ).fetchall():
        if run_id not in known and name not in names:
            yield run_id, name, created_at


def with_ancestors(db: sqlite3.Connection, runs: Sequence[StoredRun]) -> list[StoredRun]:
    """The runs, after those that they inherit points from."""
    found = {run.id: run for run in runs}
    while runs:
        parents = {run.parent_id for run in runs if run.parent_id and run.fork_step is not None}
        runs = list(configured_runs(db, set(), sorted(parents - found.keys())).values())
        found = {run.id: run for run in runs} | found
    return list(found.values())


def find_run(runs: Sequence[StoredRun], wanted: str, project: str) -> StoredRun:
    """The run with this id, or else the latest with this name."""
    matches = [run for run in runs if run.id == wanted] or [r for r in runs if r.name == wanted]
    if not matches:
        raise not_found("run", wanted, (run.name for run in runs), f"project {project!r}")
    return matches[-1]


def run_condition(run: StoredRun | None) -> tuple[str, list[str]]:
    """SQL for a run's rows, or for those of all runs outside the bin."""
    if run is None:
        return f"run_id NOT IN ({BINNED})", []
    return "run_name = ? AND run_id = ?", [run.name, run.id]  # we index the name, Trackio the id


def row_count_and_last_step(db: sqlite3.Connection, run: StoredRun) -> tuple[int, int | None]:
    """How many rows a run has stored, and its highest step. Hidden rows set no step."""
    condition, arguments = run_condition(run)
    query = f"SELECT count(*), max(step) FROM metrics WHERE {condition}"
    count, last_step = db.execute(query, arguments).fetchone()
    if cuts := succession.hidden_from(run.attempts):
        last_step = _last_shown_step(db, run, cuts)
    steps = [step for step in (last_step, run.inherited_step()) if step is not None]
    return count, max(steps, default=None)


def _last_shown_step(
    db: sqlite3.Connection, run: StoredRun, cuts: Mapping[str | None, int]
) -> int | None:
    query = "SELECT writer_id FROM stepwell_writers WHERE attempt_id = ?"
    attempt_of = {w: each.id for each in run.attempts for (w,) in db.execute(query, [each.id])}
    condition, arguments = run_condition(run)
    query = f"""SELECT step, substr(log_id, 1, 16), timestamp FROM metrics WHERE {condition}
        ORDER BY step DESC"""
    for step, writer, at in db.execute(query, arguments):
        # Another program's row belongs to the attempt in whose time it falls.
        by_time = (each.id for each in reversed(run.attempts) if each.started_at <= at)
        if step < cuts.get(attempt_of.get(writer) or next(by_time, None), step + 1):
            return int(step)
    return None
