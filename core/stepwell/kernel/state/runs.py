"""The runs of a project, from its small tables."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from stepwell.kernel.errors import not_found
from stepwell.kernel.records.decoding import decode
from stepwell.kernel.records.model import Status
from stepwell.kernel.state.commit import DELETED
from stepwell.kernel.storage.schema import columns_of, quoted
from stepwell.transfer.contacts import heard_lately

# What Trackio adds to a config.
_INTERNAL_KEYS = ("_Code", "_Command", "_Created", "_Environment", "_Group", "_Job", "_Username")


class StoredAttempt(NamedTuple):
    id: str
    status: Status
    started_at: str
    heartbeat_at: str
    finished_at: str | None
    from_step: int | None
    error: str | None
    clock_shift: int = 0  # microseconds from its machine's clock to the run's
    resumed_from: tuple[str, ...] = ()  # the attempts that it directly took over from
    replaces: bool = True  # whether its points replace those that they have at the same step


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

    @property
    def status(self) -> Status:
        return self.attempts[-1].status if self.attempts else Status.FINISHED


def stored_runs(db: sqlite3.Connection, live_writers: set[str]) -> list[StoredRun]:
    """Oldest first."""
    runs = configured_runs(db, live_writers)
    for find in (_runs_with_rows, _runs_with_artifacts):
        for run_id, name, created_at in find(db, runs):
            runs[run_id] = StoredRun(run_id, name, created_at, None, (), None, {}, {}, [])
    return sorted(runs.values(), key=lambda run: run.created_at)


def configured_runs(
    db: sqlite3.Connection, live_writers: set[str], ids: Sequence[str] | None = None
) -> dict[str, StoredRun]:
    """By id. An attempt that has not ended and has no live writer, here or elsewhere, has
    crashed."""
    chosen = "1" if ids is None else "run_id IN (SELECT value FROM json_each(:ids))"
    arguments = {"ids": json.dumps(ids), "deleted": DELETED}
    attempts: dict[str, list[StoredAttempt]] = defaultdict(list)
    for run_id, attempt_id, status, *rest in db.execute(
        f"""SELECT run_id, attempt_id, status, started_at, heartbeat_at, finished_at, from_step,
        error FROM stepwell_attempts WHERE status != :deleted AND {chosen} ORDER BY started_at""",
        arguments,
    ):
        if status == Status.RUNNING and attempt_id not in live_writers:
            status = Status.RUNNING if heard_lately(db, attempt_id) else Status.CRASHED
        attempt = StoredAttempt(attempt_id, Status(status), *rest)
        earlier = tuple(each.id for each in attempts[run_id][-1:])
        attempts[run_id].append(attempt._replace(resumed_from=earlier))
    runs: dict[str, StoredRun] = {}
    for run_id, name, created_at, group, tags, parent_id, config, summary in db.execute(
        f"""SELECT run_id, run_name, created_at, run_group, nullif(tags, '[]'), parent_id, config,
        nullif(summary, '{{}}') FROM configs LEFT JOIN stepwell_runs USING (run_id)
        WHERE {chosen}""",
        arguments,
    ):
        settings = decode(config)
        internal = {key: settings.pop(key, None) for key in _INTERNAL_KEYS}
        group = group or internal["_Group"]
        labels, values = tuple(decode(tags)) if tags else (), decode(summary) if summary else {}
        runs[run_id] = StoredRun(
            run_id, name, created_at, group, labels, parent_id, settings, values, attempts[run_id]
        )
    return runs


def _runs_with_rows(db: sqlite3.Connection, known: dict[str, StoredRun]) -> Iterator[Any]:
    """Runs that another program logged without a config, found by skipping along an index."""
    indexed = {
        db.execute(f"PRAGMA main.index_info({quoted(index[1])})").fetchone()[2]
        for index in db.execute("PRAGMA main.index_list(metrics)").fetchall()
        if not index[4]  # a partial one
    }
    by_id = "run_id" in indexed or ("run_name" not in indexed and columns_of(db, "metrics"))
    column = "run_id" if by_id else "run_name"
    seen = set(known) if by_id else {run.name for run in known.values()}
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


def _runs_with_artifacts(db: sqlite3.Connection, known: dict[str, StoredRun]) -> Iterator[Any]:
    """Of a run that made an artifact and logged no row, Trackio keeps only the link."""
    names = {run.name for run in known.values()}
    for run_id, name, created_at in db.execute(
        """SELECT coalesce(run_id, run_name), run_name, min(created_at) FROM run_artifact_links
        WHERE direction = 'output' AND run_name IS NOT NULL GROUP BY 1"""
    ).fetchall():
        if run_id not in known and name not in names:
            yield run_id, name, created_at


def find_run(runs: Sequence[StoredRun], wanted: str, project: str) -> StoredRun:
    """The run with this id, or else the latest with this name."""
    matches = [run for run in runs if run.id == wanted] or [r for r in runs if r.name == wanted]
    if not matches:
        raise not_found("run", wanted, (run.name for run in runs), f"project {project!r}")
    return matches[-1]


def run_condition(run: StoredRun | None) -> tuple[str, list[str]]:
    """SQL for a run's rows. It names both columns: we index the name, and Trackio the id."""
    return ("run_name = ? AND run_id = ?", [run.name, run.id]) if run else ("1", [])


def row_count_and_last_step(db: sqlite3.Connection, run: StoredRun) -> tuple[int, int | None]:
    condition, arguments = run_condition(run)
    query = f"SELECT count(*), max(step) FROM metrics WHERE {condition}"
    count, last_step = db.execute(query, arguments).fetchone()
    return count, last_step
