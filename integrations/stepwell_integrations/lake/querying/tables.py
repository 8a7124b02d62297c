"""The tables that a query sees, described once for both engines."""

import re
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa

import stepwell
from stepwell.plugin_api.querying import Assigned, Share, assigned_values, json_text, shares_of
from stepwell_integrations.lake import artifacts, catalog, layout, old_exports
from stepwell_integrations.lake.catalog import LakeRun
from stepwell_integrations.lake.layout import DataFile
from stepwell_integrations.lake.querying import views
from stepwell_integrations.lake.querying.live_files import Found, fetch_live
from stepwell_integrations.lake.store import Store

Batches = Generator[pa.RecordBatch, None, None]

TABLES = f"The tables are last_values, curves, runs, artifacts, {', '.join(layout.ROW_TABLES)}."
REFUSAL = f"Queries are read-only. Only one SELECT or WITH statement can be run. {TABLES}"

_TEXT, _INTEGER = pa.string(), pa.int64()
_OWNER = pa.schema({"project": _TEXT, "run_id": _TEXT})
_RUNS = pa.schema(
    {
        **dict.fromkeys(("run_name", "status", "run_group", "parent_id"), _TEXT),
        "fork_step": _INTEGER,
        "error": _TEXT,
        "tags": pa.list_(_TEXT),
        "notes": _TEXT,
        "created_at": pa.timestamp("us", "UTC"),
        "attempts": _INTEGER,
        **dict.fromkeys(("config", "summary"), _TEXT),
    }
)
_TYPES = {"logged_by": _TEXT, "writer": _TEXT, "key": _TEXT, "json": _TEXT, "log_id": _TEXT}
_TYPES |= {"value": pa.float64()} | dict.fromkeys(
    ("replaced_by", "evaluated_by"), pa.list_(_INTEGER)
)
_SHARES, _ASSIGNED = (
    pa.schema({name: _TYPES.get(name, _INTEGER) for name in record._fields})
    for record in (Share, Assigned)
)


class Stored(NamedTuple):
    """Files for the engine to read. `project` and `run_id` are in their paths."""

    schema: pa.Schema
    files: list[DataFile]
    fetched: list[tuple[DataFile, bytes]]


class Tables(NamedTuple):
    small: dict[str, pa.Table]
    stored: dict[str, Stored]
    views: dict[str, str]  # each uses only those before it


def tables_for(store: Store, sql: str, projects: Sequence[str] | None, budget: int) -> Tables:
    """List the tables that the SQL names. `budget` is the bytes that may be fetched beforehand."""
    words, tables = set(re.findall(r"\w+", sql.lower())), Tables({}, {}, {})
    projects = _chosen(store, projects)
    every = [each for project in projects for each in catalog.runs(store, project)]
    runs = [each for each in every if not each.run.binned_at]
    binned = {_key(each) for each in every if each.run.binned_at}
    tables.small["runs"] = _table(_RUNS, ((*_key(each), *_facts(each)) for each in runs))
    if "artifacts" in words:
        links = [{"project": p, **row} for p in projects for row in artifacts.links(store, p)]
        links = [each for each in links if (each["project"], each["run_id"]) not in binned]
        tables.small["artifacts"] = pa.Table.from_pylist(links, _owned(layout.SCHEMAS["artifacts"]))
    resolves = not words.isdisjoint(("curves", "last_values"))
    live = {_key(each) for each in runs if each.run.status is stepwell.Status.RUNNING}
    for name in layout.ROW_TABLES:
        if name not in words and not (resolves and name == "metrics"):
            continue
        files = [file for p in projects for file in layout.data_files(store, name, p)]
        found = fetch_live(store, files, live, budget)
        if name in words:
            _add(tables, f"_{name}", name, [each for each in found if each.owner not in binned])
            tables.views[name] = views.with_current_names(f"_{name}", layout.SCHEMAS[name].names)
        if resolves and name == "metrics":
            _add_curves(tables, every, found)
    return tables


def _chosen(store: Store, wanted: Sequence[str] | None) -> list[str]:
    projects = catalog.required_projects(store)
    if missing := [name for name in wanted or () if name not in projects]:
        raise stepwell.NotFoundError(f"{store.shown} has no project {missing[0]!r}.")
    return projects if wanted is None else list(dict.fromkeys(wanted))


def _key(each: LakeRun) -> tuple[str, str]:
    return each.project, each.run.id


def _facts(each: LakeRun) -> tuple[Any, ...]:
    run = each.run
    labels = run.name, str(run.status), run.group, run.parent_id, run.fork_step, run.error
    began, texts = datetime.fromisoformat(run.created_at), (run.config, run.chosen_summary)
    return *labels, run.tags, run.notes, began, len(run.attempts), *map(json_text, texts)


def _owned(schema: pa.Schema) -> pa.Schema:
    return pa.schema([*_OWNER, *schema])


def _table(schema: pa.Schema, rows: Iterable[Sequence[Any]]) -> pa.Table:
    """Make a table of rows that start with their project and run."""
    columns = list(zip(*rows, strict=True))
    return pa.table(columns, _owned(schema)) if columns else _owned(schema).empty_table()


def _add(tables: Tables, name: str, table: str, found: Sequence[Found]) -> None:
    files = [file for file, content in found if content is None]
    fetched = [(file, content) for file, content in found if content is not None]
    tables.stored[name] = Stored(_owned(layout.SCHEMAS[table]), files, fetched)


def _add_curves(tables: Tables, every: list[LakeRun], found: list[Found]) -> None:
    """Keep the files of runs that were never resumed or forked away from the costly joins."""
    runs, shares = [each for each in every if not each.run.binned_at], list(_shares(every))
    tables.small["_shares"] = _table(_SHARES, ((*key, *share) for key, share in shares))
    assigned = ((*_key(each), *value) for each in runs for value in assigned_values(each.run))
    tables.small["_assigned"] = _table(_ASSIGNED, assigned)
    ruled, sources = {key for key, _ in shares}, {(key[0], s.logged_by) for key, s in shares}
    apart = ruled | {_key(each) for each in every if each.run.binned_at}
    _add(tables, "_plain_metrics", "metrics", [f for f in found if f.owner not in apart])
    _add(tables, "_ruled_metrics", "metrics", [f for f in found if f.owner in sources])
    tables.views.update(views.RESOLVING)
    if guessed := [each.run.name for each in runs if each.has_guessed_attempts]:
        stepwell.notify(old_exports.guess_about(guessed))


def _shares(runs: list[LakeRun]) -> Iterator[tuple[tuple[str, str], Share]]:
    stored: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    writers: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for each in runs:
        stored[each.project][each.run.id] = each.run
        writers[each.project][each.run.id] = each.writers
    for each in (each for each in runs if not each.run.binned_at):  # a fork may inherit from one
        found = shares_of(each.run, stored[each.project].get, writers[each.project].__getitem__)
        yield from ((_key(each), share) for share in found)
